"""The top level has four ways of removing a folder at the end.  Print those that outlast a job."""

import atexit
import os
import shutil
import tempfile

from mapreduce import Mapper, MapReduce


class Folder:
    def __init__(self, path):
        self.path = path

    def __del__(self, remove=shutil.rmtree):
        remove(self.path, ignore_errors=True)


SCRATCH = tempfile.mkdtemp()
atexit.register(lambda: shutil.rmtree(SCRATCH))
OBJECT = Folder(tempfile.mkdtemp())

os.makedirs("fixed", exist_ok=True)
atexit.register(shutil.rmtree, "fixed")
os.makedirs("another", exist_ok=True)
EQUAL = Folder("another")


class Job(Mapper):
    def map(self, key, value):
        yield key, [SCRATCH, OBJECT.path, EQUAL.path, "fixed"]


if __name__ == "__main__":
    [(_, folders)] = MapReduce.run(Job, input=MapReduce.items([0]), N=1).pairs()
    assert folders[:2] == [SCRATCH, OBJECT.path]
    print(*map(os.path.isdir, folders))
