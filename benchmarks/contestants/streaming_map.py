#!/usr/bin/env python3
"""Word count's mapper, for madoop."""

import re
import sys

WORD = re.compile(r"[^\W\d_]+")

for line in sys.stdin:
    for word in WORD.findall(line):
        sys.stdout.write(f"{word}\t1\n")
