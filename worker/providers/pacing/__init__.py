"""How fast calls may start. No I/O: the caller brings the time."""
