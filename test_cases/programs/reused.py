"""Two tasks on one server."""

import itertools

import helper

from mapreduce import Mapper, MapReduce

calls = itertools.count(1)
seen = []


class Job(Mapper):
    def map(self, key, value):
        self.records = getattr(self, "records", 0) + 1
        helper.tasks += 1
        yield key, (self.records, next(calls), helper.tasks, self.params["function"]())


def counted():
    seen.append(1)
    return len(seen)


if __name__ == "__main__":
    options = {"N": 1, "map_tasks": 2, "reducers": 0, "reuse_workers": True}
    items = MapReduce.items(["a", "b"])
    for _, found in MapReduce.run(
        Job, input=items, params={"function": counted}, **options
    ).pairs():
        print(found)
