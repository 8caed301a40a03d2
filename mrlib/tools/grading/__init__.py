"""--grade: checking a class's submissions."""
