"""Jinja, fitted to JSON data. `formats/expressions.py` is the way in."""
