"""What happens in a job: its events, the log of them, and the state that they add up to."""
