"""A task as its server sees it.  Begin with task.py: the other files add something to that."""
