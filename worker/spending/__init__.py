"""What calls may cost, and what keeps one from being paid for twice."""
