"""Listeners that tell a job's story on standard error."""

import os
import shlex
import sys
from itertools import groupby

from mrlib.base.api import BUILT_IN_COUNTERS
from mrlib.base.errors import plural, printable, shorten, warn
from mrlib.base.names import REPORT
from mrlib.base.records import worker_name
from mrlib.events.log import Event, Listener, notes_in
from mrlib.views.advice import uneven_mappers
from mrlib.views.progress_line import ProgressLine

SKIPS_SHOWN = 10
TASKS_SHOWN = 30  # of a phase.  Of the rest, only trouble is told.


def narrators(quiet: bool, verbose: bool) -> list[Listener]:
    if quiet:
        return [Warnings()]
    progress = ProgressLine(sys.stderr)
    return [Narrator(progress, verbose), progress, Warnings()]


class Narrator:
    """Calls its method `_on_KIND`, if it has one, for each event."""

    def __init__(self, progress: ProgressLine, verbose: bool) -> None:
        self._progress = progress
        self._verbose = verbose
        self._timeout = 0.0
        self._counters: dict[str, float] = {}
        self._step: list[Event] = []
        self._started: dict[tuple[str, int, int], Event] = {}

    def __call__(self, event: Event) -> None:
        if event["event"] != "progress":
            self._step.append(event)
        if handle := getattr(self, "_on_" + event["event"], None):
            handle(event)

    def _say(self, text: str) -> None:
        self._progress.print_above(printable(text))

    def _on_job_started(self, event: Event) -> None:
        self._timeout = event["options"]["task_timeout"]
        if event["repeat"]:
            self._say(f"Injecting faults. To repeat them: {shlex.join(event['repeat'])}")

    def _on_resuming(self, event: Event) -> None:
        if not event["found"]:
            self._say("There is no unfinished work to resume, so the whole job runs.")

    def _on_passed_over(self, event: Event) -> None:
        for path in event["files"] if self._verbose else ():
            self._say(f"Passed over {_nearby(path)}")

    def _on_step_started(self, event: Event) -> None:
        self._step = [event]
        self._started.clear()
        self._say(f"Step {event['step']} of {event['steps']}: {event['name']}")

    def _on_phase_started(self, event: Event) -> None:
        phase, tasks = event["phase"], len(event["sizes"])
        earlier = [e for e in self._step[:-1] if e.get("phase") == phase]
        if earlier and all(each["event"] == "task_kept" for each in earlier):
            numbers = _ranges(sorted(event["won"]))
            self._say(
                f"Kept {len(earlier)} of {plural(tasks, f'{phase} task')} from before: {numbers}"
            )
        if tasks - len(event["won"]) > TASKS_SHOWN and not self._verbose:
            self._say(
                f"There are {tasks:,} {phase} tasks. Only the first {TASKS_SHOWN} are listed."
            )

    def _on_step_finished(self, event: Event) -> None:
        if advice := uneven_mappers(self._step):
            self._say(advice)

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
        if number == 1 and task >= TASKS_SHOWN and not self._verbose and not start["fault"]:
            return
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
        pairs, output = plural(event["pairs"], "pair"), _nearby(event["output"])
        self._say(f"The report is {os.path.join(output, REPORT)}")
        self._say(
            f"Done in {event['time']:.2f} s: {pairs} in {plural(event['parts'], 'file')}. "
            f"The output is in {output}"
        )


def _nearby(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def _ranges(numbers: list[int]) -> str:
    """Write 0, 1, 2, 5 as 0-2, 5."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return shorten(", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs))


class Warnings:
    """What a user must hear even with narration off: the answer may be short, or work redone."""

    def __init__(self) -> None:
        self._step: list[Event] = []

    def __call__(self, event: Event) -> None:
        kind = event["event"]
        if kind != "progress":
            self._step.append(event)
        if kind == "warning":
            warn(event["message"])
        elif kind == "work_not_kept":
            tasks = plural(event["tasks"], f"finished {event['phase']} task")
            warn(f"{tasks} must run again, because {event['reason']}.")
        elif kind == "step_finished":
            self._warn_of_a_short_answer(event)
            self._step = []

    def _warn_of_a_short_answer(self, end: Event) -> None:
        skipped = notes_in(self._step, "map", "skipped")
        for record in skipped[:SKIPS_SHOWN]:
            warn(f"skipped {record['place']}: {record['record']}: {record['error']}")
        if len(skipped) > SKIPS_SHOWN:
            warn(f"skipped {len(skipped):,} records in all. _job/report.html lists them.")

        counters, where = end["counters"], f" in step {end['step']}" if "step" in end else ""
        is_streaming = any(e.get("options", {}).get("mapper") for e in self._step)
        advice = "" if is_streaming else " It must `yield key, value` or return a list."
        for method, given, noun in (
            ("map", "map_input_records", "record"),
            ("reduce", "reduce_input_groups", "key"),
        ):
            if counters[given] and not counters[f"{method}_output_records"]:
                warn(
                    f"the output is empty, because {method}{where} produced no pairs from "
                    f"{plural(counters[given], noun)}.{advice}"
                )
