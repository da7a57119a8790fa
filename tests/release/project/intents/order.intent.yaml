name: Orders.Read
version: 2
description: Liest Bestellungen, auch größere.
tags: {team: orders, region: NO}
level: Critical
priority: 5
mcp_visible: true
input: {type: object, properties: {text: {type: string}}, required: [text]}
system: You work in a warehouse.
instruction: |
  Extract the order.
  Invent nothing.
requirements: [Keep the SKU as written.]
prompt: "Email: {{ input.text }}"
shape:
  kind: schema
  schema:
    type: object
    properties:
      sku: {type: string}
      quantity: {type: [integer, "null"]}
      tier: {type: string}
      notes: {type: array, items: {type: string}}
    required: [sku, quantity]
rules:
  - {id: quantity, path: quantity, required: true, min: 1, max: 999.5, grounded: true}
  - {path: sku, pattern: '^[A-Z]-\d{4}$', min_length: 6, max_length: 6, not_one_of: [X-0000], retry: false}
  - {path: "notes[*]", unique: true, one_of: [gift, rush]}
  - {path: tier, in_source: Tiers}
  - {id: small, expr: result.quantity >= 10, severity: warn, message: "Only {{ result.quantity }}."}
validators: InStock
tools: [shop.Count]
data_sources: [Tiers]
judge: {criteria: [The SKU is the one that was asked for.], provider: default, model: careful}
examples:
  - {input: {text: "12 of B-2040"}, output: {sku: B-2040, quantity: 12}}
  - {input: {text: Hello}, abstain: There is no order.}
limits: {attempts: 2, model_calls: 8, output_tokens: 256, timeout: 2m, cost: 0.5}
provider: default
model: m
params: {temperature: 0.2}
escalate: {from_attempt: 2, provider: default, model: next}
abstain: true
repair: true
memory: false
