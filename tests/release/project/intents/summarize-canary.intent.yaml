name: Summarize
version: 1.10
instruction: Be brief.
shape: {kind: text}
level: ephemeral
rollout: {canary: 30%}
