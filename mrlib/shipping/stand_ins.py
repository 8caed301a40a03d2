"""What takes the place of a variable that cannot be handed over.

Nobody can tell for sure which variables a job will use.  To refuse it for one that it might use
would refuse right programs, and to leave the worker's own value there would give wrong answers.
So the variable gets a stand-in, and the job is refused as soon as it does anything with that.
"""

from typing import Any, NoReturn

from mrlib.base.errors import ApplicationError

# Python looks these up on the class, where __getattribute__ is not asked.
_CONVERSIONS = "bool", "bytes", "float", "format", "fspath", "hash", "index", "int", "repr", "str"
_AS_A_CONTAINER = "contains", "delitem", "getitem", "iter", "len", "next", "reversed", "setitem"
_AS_AN_OBJECT = "call", "delattr", "enter", "exit", "setattr"
_COMPARISONS = "eq", "ge", "gt", "le", "lt", "ne"
_UNARY = "abs", "invert", "neg", "pos", "round"
# Each of these has a reflected form too, such as __radd__.
_ARITHMETIC = "add", "floordiv", "matmul", "mod", "mul", "pow", "sub", "truediv"
_BITWISE = "and", "lshift", "or", "rshift", "xor"

_refusals: list[str] = []  # that this process has raised


def stand_in(refusal: str, is_named: bool) -> Any:
    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        _refusals.append(refusal)
        raise ApplicationError(refusal)

    def get_attribute(self: Any, name: str) -> Any:
        # Code that goes through all the variables, and asks each for its kind, is not using it.
        if not is_named and name.startswith("__") and not name.startswith("__reduce"):
            return object.__getattribute__(self, name)
        refuse()

    methods: dict[str, Any] = {"__getattribute__": get_attribute}
    for name in _CONVERSIONS + _AS_A_CONTAINER + _AS_AN_OBJECT + _COMPARISONS + _UNARY:
        methods[f"__{name}__"] = refuse
    for name in _ARITHMETIC + _BITWISE:
        methods[f"__{name}__"] = methods[f"__r{name}__"] = refuse
    # A library may only complain of its type, so that has the refusal as its name.
    return type(refusal, (), methods)()


def raise_any_refusal() -> None:
    """Call this as a task ends, since the user's code may have caught one and gone on."""
    if _refusals:
        raise ApplicationError(_refusals[0])
