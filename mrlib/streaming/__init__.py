"""Streaming: commands that read and write lines, as mappers and reducers.  You can skip this."""
