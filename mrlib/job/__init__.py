"""A run as a whole: its config, its folder, its journal, its log and its result."""
