"""What every other folder shares: errors and their wording, options, kinds and records."""
