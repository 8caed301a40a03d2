"""MapReduce.steps(): several jobs in a row.

A pipeline is only a list of stages, each checked as it is added.  It never changes:
then() returns a longer one.  mrlib/job/planning.py makes the stages into steps that run.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mrlib.application.classes import Classes, is_subclass
from mrlib.application.methods import Application
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ApplicationError, ConfigError
from mrlib.base.options import COMMANDS, option_name, parse_option
from mrlib.base.wording import brief

_WHOLE_JOB = "application", "input", "output", "resume", "trust_edits", "watch", *COMMANDS


class Stage(NamedTuple):
    """A step as it was written: its application, and what is set for it alone."""

    application: Application
    options: Mapping[str, Any] = {}
    params: Mapping[str, Any] = {}


class Pipeline:
    def __init__(self, *stages: Stage) -> None:
        self._stages = stages

    def then(self, *classes: type[Mapper] | type[Reducer], **options: Any) -> "Pipeline":
        """Return a pipeline with these steps added.  The options are for them alone."""
        if not classes:
            raise ApplicationError("A pipeline's steps are classes. Give at least one.")
        params = options.pop("params", None) or {}
        parsed = _parse_options(options)
        added = [Stage(_application(cls), parsed, params) for cls in classes]
        return Pipeline(*self._stages, *added)

    def __repr__(self) -> str:
        names = [stage.application.name for stage in self._stages]
        return f"<pipeline: {', '.join(names)}>"


def _parse_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    parsed = {}
    for keyword, value in keywords.items():
        if value is None:  # which means "not given"
            continue
        name = option_name(keyword)
        if name in _WHOLE_JOB:
            raise ConfigError(f"{name} belongs to the whole pipeline, not to a step.")
        parsed[name] = parse_option(name, value)
    return parsed


def _application(cls: Any) -> Classes:
    """Check a step's class.  Unlike a job's, it may have reduce and no map."""
    if not is_subclass(cls, Mapper | Reducer):
        raise ApplicationError(
            f"A step is a subclass of Mapper or Reducer, and {brief(cls)} is not."
        )
    classes = Classes(cls, cls).checked()
    if classes.defines("reduce"):
        return classes
    return Classes.of(cls)  # which insists on map


def stages_of(application: Application | Pipeline) -> tuple[Stage, ...]:
    """Any other application is a pipeline of one step."""
    if isinstance(application, Pipeline):
        return application._stages
    return (Stage(application),)
