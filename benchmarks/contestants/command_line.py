"""The word count of ours.py, as `python -m mapreduce` runs it."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    _, source, output = sys.argv[1:]
    application = f"{Path(__file__).with_name('ours')}:Count"
    sys.argv[1:] = ["--application", application, "--input", source, "--output", output, "-qN2"]
    runpy.run_module("mapreduce", run_name="__main__", alter_sys=True)
