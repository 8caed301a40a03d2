"""What shows a job: the narration, the progress line and the report.  All read its state."""
