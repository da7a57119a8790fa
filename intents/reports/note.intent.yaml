name: Reports.Note
version: 1
description: Says in one sentence what a part of a report is about. A step of Reports.Digest.
tags: {team: operations}
input: {type: string}
instruction: Sum up this part of a report in one short sentence.
prompt: "Part of a report:\n{{ input }}\n\nIn one short sentence:"
shape: {kind: text}
rules:
  - {id: length, max_length: 400, message: The sentence must be at most 400 characters.}
examples:
  - input: >-
      The team met on Monday to go through the spring plan. After a long discussion of the costs,
      they agreed to put off the new van until autumn and to repair the old one.
    output: The new van is put off until autumn.
limits: {output_tokens: 120}
