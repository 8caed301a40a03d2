"""A reducer as students write it.  With the argument `forget`, it has their commonest mistake."""

import sys

current, total = None, 0
for line in sys.stdin:
    word, count = line.split("\t")
    if word != current:
        if current is not None:
            print(current, total, sep="\t")
        current, total = word, 0
    total += 1 if "lines" in sys.argv else int(count)
if current is not None and "forget" not in sys.argv:
    print(current, total, sep="\t")
