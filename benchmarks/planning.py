"""The master's pass over 85 MB of quoted CSV, beside the job:  python -m benchmarks.planning"""

import csv
import random
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.contestants.ours import Sales
from mapreduce import MapReduce

ROWS = 1_430_000
RUNS = 5


def write_table(path: Path) -> None:
    """Every field is quoted, and one row in ten has a line break and a quote inside one."""
    dice = random.Random(3)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(["order", "shop", "note", "cents"])
        for number in range(ROWS):
            note = "paid in cash, at the counter" if number % 10 else 'said "soon",\nand then left'
            writer.writerow([number, f"shop {dice.randrange(500)}", note, dice.randrange(10_000)])


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        table = Path(folder, "sales.csv")
        write_table(table)
        passes, wholes = [], []
        for _ in range(RUNS):
            attempts = MapReduce.run(Sales, input=table, input_format="csv", N=2).attempts
            passes.append(attempts[0].started)
            wholes.append(max(attempt.ended for attempt in attempts))
        size, before, whole = table.stat().st_size / 1e6, median(passes), median(wholes)
    print(
        f"{size:.0f} MB: {before:.2f} s of {whole:.2f} s before any mapper, or {before / whole:.0%}"
    )


if __name__ == "__main__":
    main()
