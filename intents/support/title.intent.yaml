name: Support.Title
version: 1
description: Writes a one-line title for a support ticket.
tags: {team: support}
input: {type: string}
instruction: Name the problem in this ticket in a few words. Reply with those words only.
prompt: "Ticket: {{ input }}\nProblem:"
shape: {kind: text}
rules:
  - {id: length, max_length: 80, message: The title must be at most 80 characters.}
  - {id: one-line, pattern: '^[^\n]+$', message: The title must be one line.}
examples:
  - input: "Hello, I ordered two pumps last week and the box only had one in it. Can you help?"
    output: One of two pumps missing from delivery
  - input: "Since this morning your site shows error 500 whenever I open my basket. Regards, Kim"
    output: Error 500 when opening the basket
limits: {output_tokens: 60}
