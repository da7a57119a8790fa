name: Reports.Summary
version: 1
description: Sums up a short text, and names its topic. A step of Reports.Digest.
tags: {team: operations}
input: {type: string}
instruction: Sum up this report in one sentence, and name its topic.
shape:
  kind: schema
  schema:
    type: object
    properties:
      summary: {type: string, minLength: 1}
      topic: {enum: [damage, sales, hiring]}
    required: [summary, topic]
    additionalProperties: false
limits: {output_tokens: 200}
