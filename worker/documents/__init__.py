"""Attachments that the worker reads itself: pointers into storage, and the text of PDFs."""
