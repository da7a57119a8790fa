"""Consuming, ordering, checkpoints and publishing."""
