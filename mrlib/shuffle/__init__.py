"""The shuffle: pairs are copied, grouped, sorted, stored in batches and merged."""
