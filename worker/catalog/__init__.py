"""Intent definitions: their model, reading them from files, and snapshots of them."""
