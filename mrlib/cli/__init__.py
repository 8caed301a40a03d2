"""The command line: its flags, and which tool each one leads to."""
