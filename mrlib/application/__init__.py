"""The user's application: finding it, importing it, and calling its methods."""
