"""Writing documents and committing offsets, at least once or exactly once."""
