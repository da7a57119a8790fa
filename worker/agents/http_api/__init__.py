"""`http_api`: intents for callers who wait for the answer."""
