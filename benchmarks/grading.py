"""Time --grade on a made-up class:  python -m benchmarks.grading [SUBMISSIONS [CLONE]]"""

import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.measuring import ROOT

RIGHT = """\
from mapreduce import Mapper, Reducer

class Homework(Mapper, Reducer):
    def map(self, key, value):
        for word in value.split():
            yield word, 1

    def reduce(self, key, values):
        yield key, sum(values)

    combine = reduce
"""

# Of every ten submissions, four have one of these mistakes.
MISTAKES = {"sum(": "len(", "split()": "split('e')", "word, 1": "wrod, 1", "class ": "clas "}


def main(size: int, toolkit: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as name:
        folder = Path(name)
        (folder / "class").mkdir()
        sources = [RIGHT] * 6 + [RIGHT.replace(*mistake) for mistake in MISTAKES.items()]
        for number in range(size):
            (folder / "class" / f"student{number}.py").write_text(sources[number % 10])
        config = toolkit / "applications" / "WordCount" / "config.properties"
        command = [sys.executable, str(toolkit / "mapreduce.py"), str(config), "-q", "-N2"]
        model = "--application=class/student0.py", "--output=model"
        subprocess.run([*command, *model], cwd=folder, check=True)
        began = time.perf_counter()
        grade = "--grade=class", "--expect=model"
        book = subprocess.check_output([*command, *grade], cwd=folder, text=True)
        seconds = time.perf_counter() - began
    causes = Counter(row["cause"] or "passed" for row in csv.DictReader(book.splitlines()))
    print(f"{size} submissions in {seconds:.0f} s: {dict(causes)}")


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 200
    main(size, Path(sys.argv[2]).resolve() if sys.argv[2:] else ROOT)
