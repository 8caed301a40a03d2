"""Choosing the application among the things that a module defines.

The class or pipeline with the wanted name is taken.  A student's `hw1.py` may have none,
so then its one pipeline will do, or else its one Mapper.  A Mapper with no `reduce` is
paired with the module's one Reducer.  Where two could be meant, we ask and do not guess.
A file that has none of these may have the plain functions `mapper`, `reducer` and `combiner`.
"""

from types import ModuleType
from typing import Any

from mrlib.application.classes import Classes, is_subclass
from mrlib.application.functions import Functions
from mrlib.application.pipelines import Pipeline
from mrlib.base.api import Mapper, Reducer
from mrlib.base.errors import ApplicationError
from mrlib.base.wording import suggest

Found = Classes | Pipeline | Functions
AS_A_COMMAND = "A streaming script is given with --mapper or --reducer, and is no application."


def is_application(item: object) -> bool:
    if isinstance(item, Pipeline):
        return True
    return is_subclass(item, Mapper) and item is not Mapper


def application_in(module: ModuleType, name: str, any_name: bool) -> Found:
    """Return a module's application, which is called `name` unless `any_name` will do."""
    found = getattr(module, name, None)
    if any_name and not is_application(found):
        pipelines = [item for item in _distinct_values(module) if isinstance(item, Pipeline)]
        candidates = pipelines or _most_derived(_own_mappers(module))
        if len(candidates) > 1:
            raise _too_many(module, name, candidates)
        if candidates:
            found = candidates[0]
        elif _has_a_plain_mapper(module):
            return _functions_in(module)
    if found is None:
        raise _no_such_class(module, name)
    if isinstance(found, Pipeline):
        return found
    needs_a_reducer = is_application(found) and not hasattr(found, "reduce")
    return Classes.of(found, _reducer_for(found, module) if needs_a_reducer else None)


def _own_mappers(module: ModuleType) -> list[Any]:
    mappers = [item for item in _distinct_values(module) if is_subclass(item, Mapper)]
    return [cls for cls in mappers if cls.__module__ == module.__name__]  # and not imported


def _reducer_for(mapper: type, module: ModuleType) -> type | None:
    """Return the Reducer that goes with a Mapper that has no `reduce`, if there is one."""
    classes = [item for item in _distinct_values(module) if is_subclass(item, Mapper | Reducer)]
    # One that another class inherits from has its purpose already.
    unused = _most_derived(classes)
    spare = [cls for cls in unused if cls is not Reducer and not issubclass(cls, Mapper)]
    if not spare:
        return None
    own: list[type] = [cls for cls in spare if cls.__module__ == module.__name__]
    if len(own) > 1:
        rivals = " and ".join(cls.__name__ for cls in own)
        problem = f"{rivals} could each be {mapper.__name__}'s reducer. Keep one."
    elif own and all(issubclass(mapper, other) for other in _own_mappers(module)):
        return own[0]
    else:  # It may be meant for another mapper, or have come with `import *`.
        problem = f"{(own or spare)[0].__name__} may or may not be {mapper.__name__}'s reducer."
    raise ApplicationError(
        f"{problem} To choose, write `class {mapper.__name__}(Mapper, ITS_REDUCER)`. "
        f"If it needs no reducer, write `reduce = None` in {mapper.__name__}."
    )


def _has_a_plain_mapper(module: ModuleType) -> bool:
    mapper = getattr(module, "mapper", None)
    return callable(mapper) and not isinstance(mapper, type)


def _functions_in(module: ModuleType) -> Functions:
    if not hasattr(module, "reducer"):  # If it were only misspelt, the answer would be wrong.
        raise ApplicationError(
            f"{module.__file__} has a function mapper, but no reducer(values). "
            "If the job needs none, write `reducer = None`."
        )
    return Functions(module.mapper, module.reducer, getattr(module, "combiner", None)).checked()


def _distinct_values(module: ModuleType) -> list[Any]:
    """Return a module's values.  One that has two names is listed once."""
    by_identity = {id(item): item for item in vars(module).values()}
    return list(by_identity.values())


def _most_derived(classes: list[Any]) -> list[Any]:
    """Leave out the classes that others among them inherit from."""
    bases = set()
    for cls in classes:
        bases.update(cls.__mro__[1:])
    return [cls for cls in classes if cls not in bases]


def _no_such_class(module: ModuleType, name: str) -> ApplicationError:
    where = getattr(module, "__file__", module.__name__)
    hint = suggest(name, [cls.__name__ for cls in _own_mappers(module)])
    return ApplicationError(
        f"{where} has no class {name}, nor any other subclass of Mapper.{hint} "
        "It may have the two functions mapper(chunk, doc_id) and reducer(values) instead. "
        + AS_A_COMMAND
    )


def _too_many(module: ModuleType, name: str, candidates: list[Any]) -> ApplicationError:
    identities = {id(candidate) for candidate in candidates}
    names = [each for each, item in vars(module).items() if id(item) in identities]
    return ApplicationError(
        f"{module.__file__} has no class {name}, and {' and '.join(names)} could each "
        f"be the application. Keep one, or name it: application={name}:{names[-1]}."
    )
