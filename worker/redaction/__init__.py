"""Swaps personal data for placeholders, and back. It knows no intent and no provider."""
