"""What happens in a job, as a stream of dicts that listeners hear and the log keeps."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Event = dict[str, Any]
Listener = Callable[[Event], None]


class Events:
    """Only the master's main thread emits."""

    def __init__(self, *listeners: Listener) -> None:
        self.log: list[Event] = []
        self._listeners = listeners
        self._began = time.monotonic()

    def emit(self, kind: str, **details: Any) -> None:
        event = {"event": kind, "time": round(time.monotonic() - self._began, 4), **details}
        if kind != "progress":  # which would make the log grow with the job's length
            self.log.append(event)
        for listener in self._listeners:
            listener(event)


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


def attempts_in(log: Iterable[Event]) -> list[AttemptRecord]:
    records: dict[tuple[str, int, int], AttemptRecord] = {}
    for event in log:
        if "attempt" not in event:
            continue
        name = event["phase"], event["task"], event["attempt"]
        if event["event"] == "attempt_started":
            now = event["time"]
            records[name] = AttemptRecord(
                *name, now, now, backup=event["backup"], fault=event["fault"]
            )
        elif event["event"] == "attempt_launched":
            records[name].pid = event["pid"]
        elif event["event"] == "attempt_ended":
            records[name].ended, records[name].outcome = event["time"], event["outcome"]
        elif event["event"] == "output_lost":
            for record in records.values():  # that mapper's work is undone, and every reducer's
                if record.outcome == "won" and (
                    record.phase == "reduce" or record is records[name]
                ):
                    record.outcome = "discarded"
    return list(records.values())


def wins_in(log: list[Event], phase: str) -> list[Event]:
    """Return the events that ended a phase's winning attempts, in the order of their tasks."""
    won = {(a.task, a.number) for a in attempts_in(log) if a.phase == phase and a.outcome == "won"}
    ends = (event for event in log if event["event"] == "attempt_ended" and event["phase"] == phase)
    wins = [event for event in ends if (event["task"], event["attempt"]) in won]
    return sorted(wins, key=lambda event: event["task"])


def notes_in(log: list[Event], phase: str, topic: str) -> list[Any]:
    """Return what a phase's winners noted on a topic, in the order of their tasks."""
    return [note for win in wins_in(log, phase) for note in win["notes"].get(topic, ())]
