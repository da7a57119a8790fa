name: Orders.ClassifyUrgency
version: 1
description: Rates how urgent an order email is, from 1 (it can wait) to 5 (an emergency).
tags: {team: orders}
input: {type: string}
instruction: Rate how urgent this email is, from 1 (no rush) to 5 (emergency).
shape: {kind: primitive, type: integer}
rules:
  - {id: range, min: 1, max: 5, message: Urgency must be from 1 to 5.}
examples:
  - {input: "No rush, next month is fine.", output: 1}
  - {input: "Urgent! Our machine is down and we need the part today.", output: 5}
  - {input: "Please deliver by the end of next week.", output: 3}
  - {input: "Emergency: we cannot work until it arrives. Ship it immediately.", output: 5}
  - {input: "Send them whenever you like, we have plenty in stock.", output: 1}
limits: {output_tokens: 50}
