"""Processes: launching them, calling them over XML-RPC, and surviving their faults."""
