"""A helper of imports_late.py, whose top level sets all that it can."""

import decimal
import logging
import os
import random
import sys

logging.basicConfig(format="%(message)s")
logging.warning("imported")
decimal.getcontext().prec = 3
os.environ["MODE"] = "default"
random.seed(1)
OWN = random.Random(1)
if "empties" in sys.argv:
    open("report.txt", "w").close()
