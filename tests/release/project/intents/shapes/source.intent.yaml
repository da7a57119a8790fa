name: Tier
instruction: Name the tier.
shape: {kind: primitive, type: string, enum_from: Tiers}
