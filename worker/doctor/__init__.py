"""Tries the real surroundings of a project, and says how to cure what does not work."""
