"""MapReduce.steps(): several jobs in a row.  mrlib/job/steps.py runs them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mrlib.application.classes import Classes, is_subclass
from mrlib.application.methods import Application
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ApplicationError, ConfigError, brief
from mrlib.base.options import COMMANDS, option_name, parse_option

_WHOLE_JOB = "application", "input", "output", "resume", *COMMANDS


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
        named = {option_name(key): value for key, value in options.items() if value is not None}
        if misplaced := [name for name in named if name in _WHOLE_JOB]:
            raise ConfigError(f"{misplaced[0]} belongs to the whole pipeline, not to a step.")
        parsed = {name: parse_option(name, value) for name, value in named.items()}
        added = (Stage(_application(cls), parsed, params) for cls in classes)
        return Pipeline(*self._stages, *added)

    def __repr__(self) -> str:
        return f"<pipeline: {', '.join(stage.application.name for stage in self._stages)}>"


def _application(cls: Any) -> Classes:
    if is_subclass(cls, Mapper):
        return Classes.of(cls) if cls.map is not Mapper.map else _without_map(cls)
    if is_subclass(cls, Reducer):
        return _without_map(cls)
    raise ApplicationError(f"A step is a subclass of Mapper or Reducer, and {brief(cls)} is not.")


def _without_map(cls: type) -> Classes:
    classes = Classes(cls, cls).checked()
    return classes if classes.defines("reduce") else Classes.of(cls)  # which says what it lacks


def stages_of(application: Application | Pipeline) -> tuple[Stage, ...]:
    """Any other application is a pipeline of one step."""
    return application._stages if isinstance(application, Pipeline) else (Stage(application),)
