"""Embeddings, nearest cases, the specialist and its bound. Nothing here knows of an intent."""
