# Try it: intent-worker run Invoices.Extract --attach intents/invoices/pumps.pdf
name: Invoices.Extract
version: 1
description: Reads the number and the total of an invoice, and says where each stands.
tags: {team: finance}
instruction: Extract the invoice number and the total due from this invoice.
# The model gets the PDF's text, so any model will do. For scans, use `attach` and one that sees.
pdf: text
shape:
  kind: schema
  schema:
    type: object
    properties:
      invoice_number: {type: string}
      total_due: {type: number}
    required: [invoice_number, total_due]
    additionalProperties: false
rules:
  # Each must stand in the invoice, and the result's `citations` say where.
  - {path: invoice_number, grounded: true, cite: true, pattern: '\d'}
  - {path: total_due, grounded: true, cite: true}
limits: {attempts: 3, output_tokens: 100}
