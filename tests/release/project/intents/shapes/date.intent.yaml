name: Due
instruction: When is it due?
shape: {kind: primitive, type: date}
