"""Whether, and where, a string or a number of an answer stands in what the model was given."""

from worker.checks.grounding.evidence import Evidence, Place

__all__ = ["Evidence", "Place"]
