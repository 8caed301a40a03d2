"""Where a job's data waits between its tasks: in files, or in the store."""
