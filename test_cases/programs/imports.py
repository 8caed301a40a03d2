"""Print the files and the processes that importing the toolkit has opened and started."""

import importlib
import os
from pathlib import Path

before = set(os.listdir("/proc/self/fd"))
importlib.import_module("mapreduce")
opened = set(os.listdir("/proc/self/fd")) - before
print([*opened, *Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()])
