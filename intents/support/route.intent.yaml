name: Support.Route
version: 1
description: Picks the team that should answer a support ticket.
tags: {team: support}
input: {type: string}
instruction: Pick the team that should answer this ticket.
requirements:
  - billing handles invoices, charges, payments and refunds.
  - shipping handles parcels, deliveries and tracking.
  - technical handles errors, logins, the website and the app.
shape: {kind: primitive, type: string, enum: [billing, shipping, technical]}
examples:
  - {input: "My parcel has not arrived.", output: shipping}
  - {input: "The amount on my invoice is wrong.", output: billing}
  - {input: "The website shows an error when I sign in.", output: technical}
  - {input: "Tracking shows no movement, and the delivery is late.", output: shipping}
limits: {output_tokens: 50}
