"""What `eval --backlog` does: it reads many records, runs a few, and projects the rest."""
