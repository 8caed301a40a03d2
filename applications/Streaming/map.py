"""A streaming mapper: lines in, and a line of key<TAB>value out for each word."""

import sys

for line in sys.stdin:
    for word in line.split():
        print(word, 1, sep="\t")
