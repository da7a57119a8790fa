"""Runs an intent that has `steps`."""
