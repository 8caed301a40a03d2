"""The input: files become documents, splits and records."""
