"""Faults on purpose: which attempts suffer them.  mrlib/worker/sabotage.py inflicts them."""

from random import Random

from mrlib.base.errors import ConfigError, plural
from mrlib.base.kinds import FaultKind
from mrlib.base.options import PHASES, Options


class FaultPlan:
    """A function of the options alone, so no timing can change which fault strikes where."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._first: dict[tuple[str, int], str] = {}
        if options.engine == "inline" and repeat_flags(options):
            raise ConfigError(
                "kill_random, faults and chaos need workers that are processes of their own, "
                "so they cannot work with engine=inline."
            )
        for fault in options.faults:
            kind, phase, task = fault
            if int(task) >= options.tasks(phase):
                tasks = plural(options.tasks(phase), f"{phase} task")
                raise ConfigError(f"faults names {fault}, but the job has {tasks}, from 0.")
            if self._first.setdefault((phase, int(task)), kind) != kind:
                raise ConfigError(f"faults names {phase} task {task} twice. It can suffer one.")
            if kind == "hang" and not options.task_timeout and not options.backups:
                raise ConfigError(f"With task_timeout=0, the job would wait for {fault} for ever.")
        for phase in filter(options.tasks, PHASES) if options.kill_random else ():
            spared = [
                task for task in range(options.tasks(phase)) if (phase, task) not in self._first
            ]
            if not spared:
                raise ConfigError(f"faults leaves no {phase} task for kill_random to kill.")
            self._first[phase, Random(f"{options.seed} {phase}").choice(spared)] = "kill"

    def fault(self, phase: str, task: int, number: int) -> str | None:
        """Return the fault that an attempt will suffer, if any."""
        options = self._options
        if number == 1 and (phase, task) in self._first:
            return self._first[phase, task]
        dice = Random(f"{options.seed} {phase} {task} {number}")
        if number < options.max_attempts and dice.random() < options.chaos:
            return dice.choice(
                [kind for kind in FaultKind if options.task_timeout or kind != "hang"]
            )
        return None


def repeat_flags(options: Options) -> list[str]:
    """Return the flags that inject this run's faults again."""
    flags = ["--faults", ",".join(map(str, options.faults))] if options.faults else []
    flags += ["--kill-random"] if options.kill_random else []
    flags += ["--chaos", str(options.chaos)] if options.chaos else []
    return [*flags, "--seed", str(options.seed)] if flags else []
