# Try it: intent-worker run Reports.Digest - < intents/reports/flood.txt
name: Reports.Digest
version: 1
description: Sums up a long text, by way of a note on each of its parts.
tags: {team: operations}
input: {type: string, minLength: 1}
steps:
  # The parts are this small for the starter's model. A large one takes ten times as much.
  - {id: notes, intent: Reports.Note, when: "input | length > 800", each: "input | chunks(800)"}
  - {id: digest, intent: Reports.Summary, input: "steps.notes | join(' ') if steps.notes else input"}
# Enough for about 20,000 characters. A longer text fails before any call.
limits: {model_calls: 40}
