"""What a Hadoop course needs.  Running a command as a mapper is the engine's, in streaming/.

cluster.py         --hadoop FOLDER: the commands hadoop, hdfs, yarn and mapred
shell.py           what those do with their arguments
hdfs.py            where a path of HDFS is, on this disk
patterns.py        Hadoop's wildcards, braces and commas
file_commands.py   `hdfs dfs`: the table of its commands
calls.py           what each of those is given
looking.py         the commands that only read
changing.py        those that make, move and remove
copying.py         those that copy
command_line.py    the flags of a streaming job
job.py             making that job
counters.py        the end of its log
"""
