"""A worker's half of handing over the variables.  wrapping.py has the master's.

A worker has imported the user's files, so it starts with the values that an import gives.
For each parcel, Receiver.take() decides whether those will do.  It keeps them, copies the
master's, or refuses.  So a variable ends in one of four ways:

    equal data          is kept, by its digest                                digests.py
    other data          is replaced by the master's copy, or else refused     packing.py
    a resource          is kept if its label is the same, or else refused     resources.py
    an array on a file  is that same file, since its "copy" only names it     arrays.py

To refuse a variable is to put a stand-in in its place, which stops a job that uses it.
A cached function that holds a resource is emptied afterwards, and opens that again when asked.
"""

import sys
from collections.abc import Collection
from typing import Any

from mrlib.application.inspecting import LRU_CACHE
from mrlib.base.tracebacks import last_line_of
from mrlib.shipping.digests import copyable_calls_in
from mrlib.shipping.generators import Stream
from mrlib.shipping.parcels import Parcel, Survey, survey
from mrlib.shipping.places import ABSENT, Variable, assign, value_of
from mrlib.shipping.stand_ins import stand_in
from mrlib.shipping.unpacking import Unpacker


class Receiver:
    def __init__(self, parcels: list[Parcel], unpacker: Unpacker) -> None:
        self._waiting = parcels
        self._unpacker = unpacker
        self._replaced: dict[Variable, Any] = {}  # the worker's own values

    def take_those_of(self, modules: Collection[str]) -> None:
        """Take some modules' parcels.  The others wait, since a task may import more."""
        ready, waiting = [], []
        for parcel in self._waiting:
            if parcel.variables[0].module in modules:
                ready.append(parcel)
            else:
                waiting.append(parcel)
        self._waiting = waiting
        for parcel in ready:
            self.take(parcel)
        if self._replaced:
            _clear_stale_caches(ready)

    def take(self, parcel: Parcel) -> None:
        """Give a parcel's variables the values that they have in the program."""
        own = _survey_of_own_values(parcel) if parcel.may_keep_own else None
        if own and own.digest == parcel.digest and parcel.allows(own.labels):
            self._keep(parcel, own)  # Its data is equal, and its resources seem unchanged.
        elif parcel.problem:
            self._refuse(parcel, parcel.problem)  # It may differ, and the master has sent no copy.
        else:
            self._copy(parcel)  # Other data, or an array on a file.

    def _keep(self, parcel: Parcel, own: Survey) -> None:
        """Leave the values as they are, but give each generator among them this task's stream."""
        self._unpacker.streams.add(map(Stream, own.summary.generators, parcel.seeds))

    def _copy(self, parcel: Parcel) -> None:
        if not parcel.is_named and not parcel.modules <= sys.modules.keys():
            # To import those would slow the job, for a variable that it may never use.
            self._refuse(parcel, "its value needs a module that the job does not import")
            return
        try:
            values = self._unpacker.values(parcel.offset, parcel.is_named)
        except Exception as error:
            self._refuse(parcel, f"a copy of it cannot be loaded ({last_line_of(error)})")
            return
        for variable, value in zip(parcel.variables, values, strict=True):
            self._replace(variable, value, parcel)

    def _refuse(self, parcel: Parcel, problem: str) -> None:
        for variable in parcel.variables:
            refusal = parcel.refusal(variable, problem)
            self._replace(variable, stand_in(refusal, parcel.is_named), parcel)

    def _replace(self, variable: Variable, value: Any, parcel: Parcel) -> None:
        if not parcel.is_large:  # which is not worth holding twice
            self._replaced.setdefault(variable, value_of(variable))
        assign(variable, value)

    def give_back(self) -> None:
        """As the worker exits: let what its import registered clean up its own things."""
        for variable, value in self._replaced.items():
            if value is not ABSENT:
                assign(variable, value)
        self._replaced.clear()


def _clear_stale_caches(parcels: list[Parcel]) -> None:
    """The import may have opened a cached resource by values that have now been replaced."""
    for parcel in parcels:
        for value in map(value_of, parcel.variables):
            if type(value) is LRU_CACHE and not copyable_calls_in(value):
                value.cache_clear()


def _survey_of_own_values(parcel: Parcel) -> Survey | None:
    values = [value_of(variable) for variable in parcel.variables]
    if any(value is ABSENT for value in values):
        return None
    return survey(values, parcel.is_named, kinds=parcel.kinds)
