"""The master's decisions: which attempt is due, and whether a retry can help."""
