name: Urgent
instruction: Is it urgent?
shape: {kind: primitive, type: boolean}
enabled: false
