name: Total
instruction: Find the total.
shape: {kind: primitive, type: number}
