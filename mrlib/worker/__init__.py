"""A task as its server sees it: loading the job, blaming a record, suffering a fault."""
