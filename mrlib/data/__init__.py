"""Records, keys and files: from input splits, through the shuffle, to output."""
