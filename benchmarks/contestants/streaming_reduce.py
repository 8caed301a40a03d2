#!/usr/bin/env python3
"""Word count's reducer, for madoop."""

import sys
from itertools import groupby
from operator import itemgetter

for word, pairs in groupby((line.split("\t") for line in sys.stdin), itemgetter(0)):
    print(word, sum(int(count) for _, count in pairs), sep="\t")
