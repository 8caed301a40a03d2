"""A run as a whole: its config, its folder, its steps and its result."""
