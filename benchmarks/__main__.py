"""Run contests, compare the answers and print the medians."""

import argparse
import os
import platform
import sys
import tempfile
from importlib.util import find_spec
from operator import truediv
from pathlib import Path
from statistics import median

from benchmarks.contests import LIMIT, NEEDS, PEERS, SUITES, Contest
from benchmarks.inputs import Inputs
from benchmarks.measuring import Measurement, measure

EARLIER = "the earlier version"
CONTESTS = {contest.name: [contest] for suite in SUITES.values() for contest in suite}


def hold(
    contest: Contest, source: Path, folder: Path, runs: int, absent: list[str], earlier: Path | None
) -> None:
    commands = {
        label: text
        for label, text in contest.commands.items()
        if not any(map(label.__contains__, absent))
    }
    if not commands:
        return
    if earlier and "ours" in commands:
        commands[EARLIER] = commands["ours"]
    results: dict[str, list[Measurement]] = {label: [] for label in commands}
    for _ in range(runs):  # interleaved, so that a slow minute is slow for all
        for label, command in commands.items():
            how = contest.ordered, contest.watch_memory, earlier if label == EARLIER else None
            results[label].append(measure(command, source, folder / "run", *how))

    answers = {label: {run.answer for run in results[label]} for label in results if label != LIMIT}
    (lines, _), *others = set().union(*answers.values())
    if others or not lines:
        sys.exit(f"{contest.name}: the answers differ, or are empty: {answers}")

    size = sum(path.stat().st_size for path in (source.iterdir() if source.is_dir() else [source]))
    print(f"\n{contest.name}: {size / 1e6:.1f} MB in, {lines:,} equal lines out, runs: {runs}")
    seconds = {label: [run.seconds for run in results[label]] for label in results}
    for label, times in seconds.items():
        middle, ratio = median(times), median(map(truediv, times, next(iter(seconds.values()))))
        spread = f"({min(times):.3f} to {max(times):.3f})"
        peaks = "".join(f"  {role} {peak:.0f} MB" for role, peak in results[label][0].peaks.items())
        print(f"  {label:30}{middle:8.3f} s {ratio:6.2f} x  {spread}{peaks}")
    if EARLIER in seconds:
        print(
            f"  ours, to {EARLIER}: {median(map(truediv, seconds['ours'], seconds[EARLIER])):.2f} x"
        )
    sys.stdout.flush()


def main() -> None:
    choices = SUITES | CONTESTS
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Names: {', '.join(choices)}"
    )
    parser.add_argument(
        "names", nargs="*", default=["speed", "ordinary"], help="suites or contests"
    )
    parser.add_argument("--corpus", type=Path, help="a folder of 3.3 MB of text, else it is made")
    parser.add_argument("--runs", type=int, default=5, help="of each contestant (default: 5)")
    parser.add_argument("--no-peers", action="store_true", help="leave the four frameworks out")
    parser.add_argument("--without", action="append", default=[], help="labels that hold this text")
    parser.add_argument("--against", type=Path, help="a clone of an earlier version, to run too")
    parser.add_argument("--smoke", action="store_true", help="run everything once, on tiny inputs")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(choices):
        parser.error(f"there is no suite or contest named {', '.join(unknown)}")
    if arguments.corpus and not arguments.corpus.is_dir():
        parser.error(f"{arguments.corpus} is not a folder")

    absent = [label for label, name in NEEDS.items() if not find_spec(name)]
    absent += [label for label in PEERS if arguments.no_peers and label not in absent]
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    if absent:
        print(f"Left out: {', '.join(absent)}. They come with the benchmark extra.")
    absent += arguments.without
    with tempfile.TemporaryDirectory(prefix="benchmark-") as name:
        folder = Path(name)
        inputs = Inputs(folder, arguments.corpus, scale=0.002 if arguments.smoke else 1)
        for chosen in SUITES if arguments.smoke else arguments.names:
            for contest in choices[chosen]:
                runs = 1 if arguments.smoke else max(1, round(arguments.runs * contest.repeats))
                hold(contest, contest.source(inputs), folder, runs, absent, arguments.against)


if __name__ == "__main__":
    main()
