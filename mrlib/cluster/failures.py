"""Reading an attempt's failure, and putting the master's verdict on it into words."""

import re
from collections.abc import Iterable

from mrlib.base.errors import LostOutput, MapReduceError, plural, printable
from mrlib.base.options import Options
from mrlib.base.records import Attempt, Status, Winner


class Hung(Exception):
    """An attempt has made no progress for task_timeout seconds."""

    def __init__(self, status: Status) -> None:
        self._status = status  # its last

    def describe(self, attempt: Attempt, stack: str, options: Options) -> str:
        is_working = self._status.get("state") == "working"
        lines = [
            f"{attempt.name} made no progress for {options.task_timeout:g} s and was killed.",
            f"It was stuck in {self._status['where']}" if is_working else "",
            (stack or self._status.get("stack", "")).rstrip(),
            "If one record or key needs that long, raise task_timeout.",
        ]
        return "\n".join(filter(None, lines))


def signature(message: str) -> str | None:
    """Return what is equal for the same exception on the same record, from a Fault's text."""
    place, _, rest = message.partition("\n")
    if not re.match(r"[\w ]+ failed (on|in) ", place):
        return None
    return place + "".join(re.findall(r"^[\w.]+(?=:|$)", rest, re.MULTILINE)[-1:])


def writers_of(lost: LostOutput, winners: Iterable[Winner]) -> list[Attempt]:
    """Return the map attempts whose files a Fault 3 names."""
    names = printable(str(lost).rpartition(" is lost: ")[0]) + ", "
    writers = [
        attempt
        for attempt, reply in winners
        if any(printable(location["file"]) + ", " in names for location in reply["regions"])
    ]
    if not writers:
        raise MapReduceError(str(lost))
    return writers


def reason_for(lost: LostOutput) -> str:
    return str(lost).rpartition(" is lost: ")[2]


def failed_twice(message: str, options: Options) -> MapReduceError:
    advice = "To debug it in this process, add --engine inline."
    if options.mapper:
        advice = "To debug it, run it by hand: MAPPER < INPUT | sort | REDUCER"
    return MapReduceError(f"{message}\nIt failed there twice, so the job was stopped. {advice}")


def out_of_attempts(message: str, options: Options) -> MapReduceError:
    attempts = plural(options.max_attempts, "attempt")
    return MapReduceError(
        f"{message}\nThat task has had its {attempts} (max_attempts), so the job was stopped."
    )
