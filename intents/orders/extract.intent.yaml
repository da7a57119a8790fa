name: Orders.Extract
version: 1
description: Reads a purchase request out of an email.
input: {type: string}
instruction: Extract the purchase request from this email.
shape:
  kind: schema
  schema:
    type: object
    properties:
      contact: {type: string}
      sku: {type: string}
      quantity: {type: [integer, "null"]}
    required: [contact, sku, quantity]
rules:
  - {id: quantity, path: quantity, required: true, min: 1, message: Quantity must be a positive number.}
  - {id: sku, path: sku, pattern: '^[A-Z]-\d{4}$', message: Sku must look like A-1192.}
  - {path: quantity, grounded: true}
examples:
  - input: "Please send 3 of Z-0001. Thanks, Sam"
    output: {contact: Sam, sku: Z-0001, quantity: 3}
limits: {attempts: 3, output_tokens: 200}
