"""Ways to see and check a job: listeners, wrappers and readers of a finished run."""
