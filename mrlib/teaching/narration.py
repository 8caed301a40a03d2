"""Listeners that tell a job's story on standard error."""

import os
import shlex
import sys

from mrlib.api import BUILT_IN_COUNTERS
from mrlib.data.text import name_lines
from mrlib.errors import plural, printable, warn
from mrlib.events import Event, Listener, notes_in
from mrlib.model import worker_name
from mrlib.teaching.progress import Progress

SKIPS_SHOWN = 10


def narrators(quiet: bool, verbose: bool) -> list[Listener]:
    if quiet:
        return [Warnings()]
    progress = Progress(sys.stderr)
    return [Narrator(progress, verbose), progress, Warnings()]


class Narrator:
    """Calls its method `_on_KIND`, if it has one, for each event."""

    def __init__(self, progress: Progress, verbose: bool) -> None:
        self._progress = progress
        self._verbose = verbose
        self._timeout = 0.0
        self._counters: dict[str, float] = {}
        self._started: dict[tuple[str, int, int], Event] = {}

    def __call__(self, event: Event) -> None:
        if handle := getattr(self, "_on_" + event["event"], None):
            handle(event)

    def _say(self, text: str) -> None:
        self._progress.print_above(printable(text))

    def _on_job_started(self, event: Event) -> None:
        self._timeout = event["options"]["task_timeout"]
        if event["repeat"]:
            self._say(f"Injecting faults. To repeat them: {shlex.join(event['repeat'])}")

    def _on_service_started(self, event: Event) -> None:
        self._say(f"The {event['name']} (pid {event['pid']}) listens at {event['address']}.")

    def _on_attempt_started(self, event: Event) -> None:
        self._started[event["phase"], event["task"], event["attempt"]] = dict(event)

    def _on_attempt_launched(self, event: Event) -> None:
        phase, task, number = event["phase"], event["task"], event["attempt"]
        start = self._started[phase, task, number]
        start["pid"] = event["pid"]
        port = f"port {event['port']}" if event["port"] else "inline"
        host = f", on {event['host']}" if "host" in event else ""
        who = f"{worker_name(phase, task)} (pid {event['pid']}, {port}{host})"
        before = self._started.get((phase, task, number - 1), {}).get("pid")
        earlier = f"pid {before}" if before else "the attempt before it"
        if number == 1:
            self._say(f"{who} has {start['input']}")
        elif start["backup"]:
            self._say(f"{who} is a backup: it races {earlier}, a straggler")
        else:
            self._say(f"{who} is relaunched to replace {earlier}: attempt {number}")
        if start["fault"] == "hang" and self._timeout:
            self._say(f"  It will hang on purpose. task_timeout ends that in {self._timeout:g} s.")
        elif start["fault"] and (self._verbose or start["fault"] != "kill"):
            self._say(f"  It will suffer an injected fault: {start['fault']}.")

    def _on_attempt_ended(self, event: Event) -> None:
        name, outcome = worker_name(event["phase"], event["task"]), event["outcome"]
        start = self._started[event["phase"], event["task"], event["attempt"]]
        if outcome in ("died", "hung", "error"):
            first_line = event["message"].partition("\n")[0]
            text = event["message"] if self._verbose else first_line
            self._say(text if text.startswith(name) else f"{name}: {text}")
        elif outcome == "superseded":
            self._say(f"{name}: attempt {event['attempt']} lost the race and was killed.")
        elif outcome == "won" and self._verbose:
            counters = ", ".join(f"{key} {total:,}" for key, total in event["counters"].items())
            self._say(f"{name} finished in {event['time'] - start['time']:.2f} s: {counters}")

    def _on_output_lost(self, event: Event) -> None:
        name = worker_name(event["phase"], event["task"])
        self._say(f"The output of {name} is lost ({event['reason']}), so that task runs again.")

    def _on_job_finished(self, event: Event) -> None:
        self._counters = event["counters"]

    def _on_published(self, event: Event) -> None:
        for name, total in self._counters.items():
            if self._verbose or name not in BUILT_IN_COUNTERS:
                self._say(f"counter {name}: {total:,}")
        pairs = plural(int(self._counters["reduce_output_records"]), "pair")
        output = event["output"].removeprefix(os.path.join(os.getcwd(), ""))
        self._say(
            f"Done in {event['time']:.2f} s: {pairs} in {plural(event['parts'], 'file')}. "
            f"The output is in {output}"
        )


class Warnings:
    """What a user must hear even with narration off: the answer may be short."""

    def __init__(self) -> None:
        self._log: list[Event] = []

    def __call__(self, event: Event) -> None:
        if event["event"] != "progress":
            self._log.append(event)
        if event["event"] != "job_finished":
            return
        skipped = notes_in(self._log, "map", "skipped")
        for record in skipped[:SKIPS_SHOWN]:
            lines = name_lines(record["file"], record["line"], record["last"])
            warn(f"skipped {lines}: {record['record']}: {record['error']}")
        if len(skipped) > SKIPS_SHOWN:
            warn(f"skipped {len(skipped):,} records in all. _job/report.html lists them.")

        counters = event["counters"]
        for step, given, noun in (
            ("map", "map_input_records", "record"),
            ("reduce", "reduce_input_groups", "key"),
        ):
            if counters[given] and not counters[f"{step}_output_records"]:
                warn(
                    f"the output is empty, because {step} produced no pairs from "
                    f"{plural(counters[given], noun)}. It must `yield key, value` or return a list."
                )
