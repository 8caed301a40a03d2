"""What every other folder shares: errors, options, records and names."""
