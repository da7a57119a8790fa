name: Lines.Read
instruction: Extract the order line.
shape: {kind: python, type: Line}
