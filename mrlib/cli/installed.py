"""The `mapreduce` command that pip installs.  It is the same as `python -m mapreduce`."""

import runpy


def main() -> None:
    runpy.run_module("mapreduce", run_name="__main__")
