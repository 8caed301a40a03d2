"""Streaming: commands that read and write lines, as mappers and reducers.  A reader can skip this.

commands.py     the application: what a task gives each command, and takes from it
command.py      one command, as the master reads and checks it
process.py      one command, as it runs in a worker
folders.py      where it runs
shown.py        its data, as people are shown it
habits.py       the ways in which madoop and Hadoop differ
hadoop.py       Hadoop's properties, made into habits
key_fields.py   Hadoop's hash, and its sorting and partitioning by the fields of a key
"""
