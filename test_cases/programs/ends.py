"""python ends.py CONFIG HOW: run a job that a signal will end in a way of the program's own."""

import signal
import sys

from mapreduce import MapReduce
from mrlib.job.run import JobRun

config, how = sys.argv[1:]
if how == "sys.exit":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
elif how == "a bug":
    signal.signal(signal.SIGTERM, lambda *_: 1 / 0)
else:  # The second comes just as the master begins to save its work.
    JobRun.fail = lambda *_, **__: signal.raise_signal(signal.SIGINT)
MapReduce.main([config])
