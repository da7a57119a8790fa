"""Data sources: lists of id and label that rules check against and agents may search."""
