"""Sends the failed requests of a route again, each once."""
