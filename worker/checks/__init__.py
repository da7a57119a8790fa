"""Judging an answer: reading the reply, its shape, the rules and validators."""
