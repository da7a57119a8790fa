name: Count
instruction: Count the items.
shape: {kind: primitive, type: integer}
