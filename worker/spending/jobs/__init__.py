"""Batch jobs. The journal ties each call to one, so that any worker can collect it."""
