"""Runs versions of an intent on the same cases, and compares them."""
