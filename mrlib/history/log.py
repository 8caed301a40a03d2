"""The log: it takes each event, and keeps it as a line of JSON for _job/events.jsonl.

A line has the event's name, its time, its step if the job is a pipeline, and its fields.
A field that has its default is left out.
"""

import json
import time
from collections.abc import Callable, Iterable
from typing import Any

from mrlib.base.options import Options
from mrlib.base.records import Attempt
from mrlib.base.structs import from_struct, to_struct
from mrlib.history import events
from mrlib.history.state import JobState

# A listener is called with each event, and the job's state just after it.
Listener = Callable[[events.Event, JobState], None]


class Log:
    """Only the master's own thread emits events, so listeners need no lock."""

    def __init__(self, *listeners: Listener) -> None:
        self.state = JobState()
        self.lines: list[str] = []
        self._listeners = listeners
        self._began = time.monotonic()

    def emit(self, event: events.Event) -> None:
        now = round(time.monotonic() - self._began, 4)
        self.state.apply(event, now)
        if not isinstance(event, events.Progressed | events.Published):
            self.lines.append(_line(event, self.state))
        for listener in self._listeners:
            listener(event, self.state)


def _line(event: Any, job: JobState) -> str:
    line: dict[str, Any] = {"event": events.name_of(type(event)), "time": job.now}
    if job.step.name and not job.is_over:
        line["step"] = job.step.number
    defaults = event._field_defaults
    for name, value in event._asdict().items():
        if isinstance(value, Attempt):
            line.update(phase=value.phase, task=value.task, attempt=value.number)
        elif isinstance(value, Options):
            line[name] = _stored_options(value)
        elif name not in defaults or value != defaults[name]:
            line[name] = to_struct(value)
    return json.dumps(line) + "\n"


def _stored_options(options: Options) -> dict[str, Any]:
    stored = dict(vars(options))
    stored["faults"] = [str(fault) for fault in options.faults]
    stored["reducers"] = options.regions
    return stored


# What must be read of a stored log to know its attempts and what they skipped.
# Every release has written these.
_ABOUT_ATTEMPTS = {
    events.name_of(kind): kind
    for kind in (
        events.StepStarted,
        events.TaskKept,
        events.AttemptStarted,
        events.AttemptLaunched,
        events.AttemptEnded,
        events.OutputLost,
    )
}


def replay(lines: Iterable[bytes]) -> JobState:
    """Return a state that has a stored log's steps, attempts and skipped records."""
    job = JobState()
    for line in map(json.loads, lines):
        if kind := _ABOUT_ATTEMPTS.get(line["event"]):
            line.pop("options", None)
            if line.get("notes"):  # Their other fields have changed from release to release.
                line["notes"] = {"skipped": line["notes"].get("skipped", [])}
            if "attempt" in line:
                line["attempt"] = [line["phase"], line["task"], line["attempt"]]
            job.apply(from_struct(kind, line), line["time"])
    return job
