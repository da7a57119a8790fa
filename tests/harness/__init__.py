"""Real worker processes, a provider on loopback, and topics to judge them by."""
