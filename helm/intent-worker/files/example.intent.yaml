name: Example.Summarize
description: Stands in until the chart is given intents, since a worker does not start with none.
input: {type: string}
instruction: Summarize this text in one sentence.
limits: {output_tokens: 200}
