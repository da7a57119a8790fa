"""Records as requests, and results as records. Nothing here knows of a broker."""
