"""Which records a route holds, how many it may take, and how far each partition is done."""
