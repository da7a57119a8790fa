"""What `learn` does: from cases to a .learned file, and a report on it."""
