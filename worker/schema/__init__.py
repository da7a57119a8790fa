"""Reading JSON Schemas: following references, comparing two, and embedding one in another."""
