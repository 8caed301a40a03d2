"""The user's code: its kinds, loading it, and sending it to workers."""
