"""Where servers run: in subprocesses, in the master itself, or through Dask."""
