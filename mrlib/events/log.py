"""What happens in a job: events that listeners hear as they come, and that the log keeps.

An event is a JSON object, since the log is a stored format: docs/stored-formats.md
lists them.  In a pipeline, those of a step have its number as `step`.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from mrlib.base.options import Options
from mrlib.base.records import Attempt

Event = dict[str, Any]
Listener = Callable[[Event], None]


class Log:
    """The master emits one event at a time, under its lock."""

    def __init__(self, *listeners: Listener) -> None:
        self.events: list[Event] = []
        self.step_name = ""  # of the pipeline's step that is running
        self._step: dict[str, int] = {}
        self._listeners = listeners
        self._began = time.monotonic()

    def emit(self, kind: str, **details: Any) -> None:
        now = round(time.monotonic() - self._began, 4)
        event = {"event": kind, "time": now, **self._step, **details}
        if kind != "progress":  # which would make the log grow with the job's length
            self.events.append(event)
        for listener in self._listeners:
            listener(event)

    def about(self, attempt: Attempt, kind: str, **details: Any) -> None:
        self.emit(kind, phase=attempt.phase, task=attempt.task, attempt=attempt.number, **details)

    def warn(self, message: str) -> None:
        self.emit("warning", message=message)

    def not_kept(self, phase: str, tasks: int, reason: str) -> None:
        self.emit("work_not_kept", phase=phase, tasks=tasks, reason=reason)

    def begin_step(self, number: int, steps: int, name: str, options: Options) -> None:
        self._step, self.step_name = {"step": number}, f"step {number} of {steps}, {name}"
        self.emit("step_started", name=name, steps=steps, options=logged(options))

    def end_steps(self) -> None:
        self._step, self.step_name = {}, ""


def logged(options: Options) -> dict[str, Any]:
    """In a log, reducers=0 has always meant "as many as N"."""
    return {
        **asdict(options),
        "faults": list(map(str, options.faults)),
        "reducers": options.reducers or 0,
        "map_only": not options.regions,
    }


@dataclass
class AttemptRecord:
    """What became of one attempt.  Times are seconds since the job began."""

    phase: str
    task: int
    number: int
    started: float
    ended: float
    outcome: str = "cancelled"
    backup: bool = False
    fault: str | None = None
    pid: int | None = None
    step: int = 1
    message: str = ""  # why it failed


def attempts_in(log: Iterable[Event]) -> list[AttemptRecord]:
    records: dict[tuple[int, str, int, int], AttemptRecord] = {}
    for event in log:
        if "attempt" not in event:
            continue
        step, now = event.get("step", 1), event["time"]
        name = step, event["phase"], event["task"], event["attempt"]
        if event["event"] == "attempt_started":
            records[name] = AttemptRecord(
                *name[1:], now, now, backup=event["backup"], fault=event["fault"], step=step
            )
        elif event["event"] == "attempt_launched":
            records[name].pid = event["pid"]
        elif event["event"] == "attempt_ended":
            records[name].ended, records[name].outcome = now, event["outcome"]
            records[name].message = event.get("message", "")
        elif event["event"] == "output_lost":  # which undoes that mapper, and every reducer
            for other, record in records.items():
                if record.outcome == "won" and (other == name or other[:2] == (step, "reduce")):
                    record.outcome = "discarded"
    return list(records.values())


def steps_in(log: list[Event]) -> list[list[Event]]:
    """Return each step's events.  The first of each has the step's options."""
    numbers = dict.fromkeys(event["step"] for event in log if "step" in event)
    return [[event for event in log if event.get("step") == number] for number in numbers] or [log]


def wins_in(step: list[Event], phase: str) -> list[Event]:
    """Return the events that hold the counters and notes of a phase's winners, task by task."""
    wins: dict[int, Event] = {}
    for event in step:
        if event["event"] == "output_lost" and phase == "reduce":
            wins.clear()
        elif event.get("phase") == phase and "counters" in event:
            wins[event["task"]] = event
        elif event["event"] == "output_lost":
            wins.pop(event["task"], None)
    return [wins[task] for task in sorted(wins)]


def notes_in(step: list[Event], phase: str, topic: str) -> list[Any]:
    """Return what a phase's winners noted on a topic, in the order of their tasks."""
    return [note for win in wins_in(step, phase) for note in win["notes"].get(topic, ())]
