"""python logs.py FORM: log from a job, through handlers that only the main block sets up."""

import logging
import sys

from mapreduce import Mapper, MapReduce, mapreduce

LOG = logging.getLogger(__name__)
logging.basicConfig(filename="job.log", filemode="w", format="%(name)s %(levelname)s %(message)s")
LOG.warning("imported")


def hide_secrets(record):
    record.args = tuple("***" if each == "secret" else each for each in record.args)
    return True


def mapper(value, key):
    LOG.debug("hidden")
    LOG.info("password %s", "secret")
    logging.getLogger(__name__).info("item %d", value)
    LOG.getChild("detail").info("%s", "long " * 30_000)
    try:
        return [(key, 1 / value)]
    except ZeroDivisionError:
        LOG.exception("failed")


class Job(Mapper):
    def map(self, key, value):
        return mapper(value, key)


if __name__ == "__main__":
    LOG.setLevel(logging.INFO)
    LOG.addFilter(hide_secrets)
    detail = logging.getLogger("__main__.detail")
    detail.addHandler(logging.FileHandler("detail.log"))
    detail.propagate = False
    items = MapReduce.items([0, 1])
    if sys.argv[1] == "class":
        MapReduce.run(Job, input=items, N=2)
    else:
        mapreduce(2, 0, storage="files").run(items, mapper, None)
    LOG.info("done")
