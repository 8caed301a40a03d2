"""--check and --expect: running a job in many ways, and comparing the answers."""
