"""Faults on purpose: which attempts suffer them.  mrlib/worker/sabotage.py inflicts most.

The options `faults` and `kill_random` strike first attempts, and `chaos` may strike any
but a task's last.  Every draw is seeded by the attempt's name, so no timing can change
which fault strikes where, and a run can be repeated.
"""

from random import Random

from mrlib.base.errors import ConfigError
from mrlib.base.kinds import EngineKind, FaultKind, Phase
from mrlib.base.options import Options
from mrlib.base.records import InjectedFault
from mrlib.base.wording import plural


class FaultPlan:
    def __init__(self, options: Options) -> None:
        """Raise ConfigError if the faults cannot be injected."""
        self._options = options
        self._first: dict[tuple[Phase, int], FaultKind] = {}  # by phase and task
        if options.engine == EngineKind.INLINE and repeat_flags(options):
            raise ConfigError(
                "kill_random, faults and chaos need workers that are processes of their own, "
                "so they cannot work with engine=inline."
            )
        for fault in options.faults:
            self._add(fault)
        for phase in Phase:
            if options.kill_random and options.tasks(phase):
                self._kill_one(phase)

    def _add(self, fault: InjectedFault) -> None:
        kind, phase, task = fault
        options = self._options
        if task >= options.tasks(phase):
            tasks = plural(options.tasks(phase), f"{phase} task")
            raise ConfigError(f"faults names {fault}, but the job has {tasks}, from 0.")
        if self._first.get((phase, task), kind) != kind:
            raise ConfigError(f"faults names {phase} task {task} twice. It can suffer one.")
        if kind is FaultKind.HANG and not options.task_timeout and not options.backups:
            raise ConfigError(f"With task_timeout=0, the job would wait for {fault} for ever.")
        if kind is FaultKind.LOSE and (phase is Phase.REDUCE or not options.regions):
            raise ConfigError(
                f"{fault} cannot be: only a mapper that has reducers can lose a file."
            )
        self._first[phase, task] = kind

    def _kill_one(self, phase: Phase) -> None:
        tasks = range(self._options.tasks(phase))
        spared = [task for task in tasks if (phase, task) not in self._first]
        if not spared:
            raise ConfigError(f"faults leaves no {phase} task for kill_random to kill.")
        victim = Random(f"{self._options.seed} {phase}").choice(spared)
        self._first[phase, victim] = FaultKind.KILL

    def fault(self, phase: Phase, task: int, number: int) -> FaultKind | None:
        """Return the fault that an attempt will suffer, if any."""
        options = self._options
        if number == 1 and (phase, task) in self._first:
            return self._first[phase, task]
        dice = Random(f"{options.seed} {phase} {task} {number}")
        if number >= options.max_attempts or dice.random() >= options.chaos:
            return None
        kinds = list(FaultKind)
        if phase is Phase.REDUCE or not options.regions:  # It has no file to lose.
            kinds.remove(FaultKind.LOSE)
        if not options.task_timeout:  # nothing would end a hang
            kinds.remove(FaultKind.HANG)
        return dice.choice(kinds)


def repeat_flags(options: Options) -> list[str]:
    """Return the flags that inject this run's faults again."""
    flags = []
    if options.faults:
        flags += ["--faults", ",".join(map(str, options.faults))]
    if options.kill_random:
        flags += ["--kill-random"]
    if options.chaos:
        flags += ["--chaos", str(options.chaos)]
    if flags:
        flags += ["--seed", str(options.seed)]
    return flags
