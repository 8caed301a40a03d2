"""Where a variable is: in a module, or in a class.  A worker finds its own by that name."""

import sys
from typing import Any, NamedTuple

from mrlib.application.inspecting import look_up
from mrlib.base.names import SCRIPT

ABSENT = object()  # in a worker, the value of a variable that only the main block sets


class Variable(NamedTuple):
    module: str
    name: str  # with its class's in front, if it is an attribute of one

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]

    def __str__(self) -> str:
        if self.module == "__main__":
            return self.name
        return f"{self.module}.{self.name}"


def value_of(variable: Variable) -> Any:
    owner, name = _place_of(variable)
    return getattr(owner, "__dict__", {}).get(name, ABSENT)


def assign(variable: Variable, value: Any) -> None:
    owner, name = _place_of(variable)
    if isinstance(owner, type):
        type.__setattr__(owner, name, value)  # Its own metaclass may forbid it, or do more.
    elif owner is not None:  # A class that is defined in the main block is not here at all.
        vars(owner)[name] = value


def variables_in(module: str) -> dict[str, Any]:
    owner, _ = _place_of(Variable(module, ""))
    return getattr(owner, "__dict__", {})


def _place_of(variable: Variable) -> tuple[Any, str]:
    """Return the module or the class that has a variable, and its name there."""
    cls, _, name = variable.name.rpartition(".")
    module = SCRIPT if variable.module == "__main__" else variable.module
    owner = look_up(module, cls) if cls else sys.modules.get(module)
    return owner, name
