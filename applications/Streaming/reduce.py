"""A streaming reducer.  Its lines are sorted, so those of one key are neighbours."""

import sys
from itertools import groupby
from operator import itemgetter

for word, pairs in groupby((line.split("\t") for line in sys.stdin), itemgetter(0)):
    print(word, sum(int(count) for _, count in pairs), sep="\t")
