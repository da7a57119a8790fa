"""Record formats with schemas, in and out. `formats.py` is the way in."""
