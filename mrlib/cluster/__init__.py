"""Processes: scheduling attempts, running them elsewhere and surviving their faults."""
