"""Identical requests that are in flight together share one run."""
