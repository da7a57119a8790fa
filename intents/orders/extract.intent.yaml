name: Orders.Extract
version: 1
description: Reads a purchase request out of an email.
tags: {team: orders}
input: {type: string}
instruction: Extract the purchase request from this email.
requirements:
  - contact is the name of the sender.
  - quantity is null if the email gives none.
shape:
  kind: schema
  schema:
    type: object
    properties:
      contact: {type: string}
      sku: {type: string}
      # With null allowed, the model has an honest answer for an email that names no quantity.
      quantity: {type: [integer, "null"]}
    required: [contact, sku, quantity]
rules:
  - {id: quantity, path: quantity, required: true, min: 1, message: Quantity must be a positive number.}
  - {id: sku, path: sku, pattern: '^[A-Z]-\d{4}$', message: Sku must look like A-1192.}
  # A model that is asked again may make a number up. This one has to stand in the email.
  - {path: quantity, grounded: true}
examples:
  # A small model copies from examples, so this quantity is one that few emails hold by chance.
  - input: "Please send 37 of Z-0001. Thanks, Sam"
    output: {contact: Sam, sku: Z-0001, quantity: 37}
limits: {attempts: 3, output_tokens: 200}
