"""What each program here calls: run a job, and see that a plain loop gives the same answer.

Those in right/ must pass.  Those in refused/ must be refused, in words that their docstring has.
"""

from mapreduce import MapReduce, mapreduce

ITEMS = [0, 1]


def compare(job):
    """Take a class whose `map`, or a function that, gives one pair for an item."""
    items = MapReduce.items(ITEMS)
    if isinstance(job, type):
        result = MapReduce.run(job, input=items, N=2, reducers=0, output="Output")
        expected = [pair for item in ITEMS for pair in job().map(item, item)]
    else:
        result = mapreduce(2, 0, storage="files").run(items, job, None)
        expected = [pair for item in ITEMS for pair in job(item, item)]
    assert list(result.pairs()) == expected, (list(result.pairs()), expected)
    print("They agree.")
