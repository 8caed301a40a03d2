"""--resume: the journal of finished tasks, and the rule for keeping them.  You can skip this."""
