name: Support.Triage
description: Says what a support ticket is about, and whether it is urgent.
input: {type: string}
instruction: >-
  Label this support ticket. It is urgent only if the customer cannot work, or is losing money.
shape:
  kind: schema
  schema:
    type: object
    properties:
      label: {type: string, enum: [billing, bug, shipping, other]}
      urgent: {type: boolean}
    required: [label, urgent]
    additionalProperties: false
