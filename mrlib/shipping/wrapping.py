"""The master's half of handing over the variables: a parcel for each, or for a few together.

Two variables may share an object, as after `lookup = TABLE.get`.  Those go in one parcel, which
is compared and replaced as a whole, so that they still share it afterwards.

A variable that the job does not name has a parcel too, since code can get at it in other ways.
But it must cost next to nothing.  So if it is large, only its type and its length are sent.
"""

from collections.abc import Mapping
from typing import IO, Any

from mrlib.base.tracebacks import last_line_of
from mrlib.shipping import arrays
from mrlib.shipping.digests import Label, summarize
from mrlib.shipping.generators import Seeds
from mrlib.shipping.packing import Packer
from mrlib.shipping.parcels import CHANGED, Parcel, Survey, survey
from mrlib.shipping.places import Variable
from mrlib.shipping.program import Program
from mrlib.shipping.reach import Found

LARGE = 2**20  # bytes

_UNPICKLABLE = "a worker's import does not make the same value, and it cannot be pickled ({})"
_UNNAMED = "it is large, and the program may have changed it"


class ParcelMaker:
    """Makes the parcels, and writes their pickles in a file."""

    def __init__(self, file: IO[bytes], packer: Packer, program: Program, seeds: Seeds) -> None:
        self._file = file
        self._packer = packer
        self._program = program
        self._seeds = seeds
        self.shared: dict[int, Variable] = {}  # the named variables' own objects, by id
        self._parts_of_the_named: set[int] = set()

    def named(self, found: Mapping[Variable, Found], assigned: set[str]) -> list[Parcel]:
        """`assigned` has the names that the job's own code gives a value to."""
        surveys = {}
        objects = {}
        for variable, (value, summary) in found.items():
            surveys[variable] = survey([value], is_named=True, summary=summary)
            objects[variable] = self._objects_held(value, surveys[variable])
            self._parts_of_the_named.update(summary.changeable)
            if id(value) in summary.changeable and not callable(value):
                self.shared[id(value)] = variable

        parcels = []
        for variables in _groups_that_share(objects):
            values = [found[variable].value for variable in variables]
            surveyed = surveys[variables[0]]
            if len(variables) > 1:
                surveyed = survey(values, is_named=True)
            parcel = self._parcel(variables, values, surveyed, self._packer)
            parcel.opened_by_the_job = _opened_by_the_job(parcel, assigned)
            parcels.append(parcel)
        return parcels

    def _objects_held(self, value: Any, surveyed: Survey) -> set[int]:
        """Return the ids of those that another variable may share."""
        objects = set(surveyed.summary.changeable)
        if id(value) in self._packer.windows:
            objects.add(id(arrays.whole_of(value)))
        return objects

    def unnamed(self, variable: Variable, value: Any) -> Parcel:
        surveyed = survey([value], is_named=False)
        if surveyed.is_cut_short:
            parcel = Parcel([variable], is_named=False, digest=surveyed.digest, problem=_UNNAMED)
            parcel.is_large = True
            # Only its type and its length can be compared, so the source is asked instead.
            parcel.may_keep_own = variable.last_name not in self._program.main_block.mentioned
            return parcel
        packer = self._packer.for_an_unnamed_variable(variable, self.shared)
        parcel = self._parcel([variable], [value], surveyed, packer)
        parcel.modules = packer.needed
        return parcel

    def _parcel(
        self, variables: list[Variable], values: list[Any], surveyed: Survey, packer: Packer
    ) -> Parcel:
        parcel = Parcel(variables, packer.is_named, surveyed.digest)
        parcel.labels = surveyed.labels
        parcel.kinds = surveyed.kinds
        for generator in surveyed.summary.generators:
            parcel.seeds.append(self._seeds.of(generator, parcel.is_named))

        # It does no harm if this fails, as long as the workers' own values are the same.
        parcel.offset = self._file.tell()
        try:
            packer.pack_variables(self._file, values)
        except OSError:
            raise
        except Exception as error:
            parcel.problem = _UNPICKLABLE.format(last_line_of(error))
            if parcel.labels:
                parcel.problem = CHANGED
        parcel.is_large = surveyed.summary.size > LARGE and not parcel.problem
        parcel.may_keep_own = self._may_keep_own(parcel, values, surveyed)
        return parcel

    def _may_keep_own(self, parcel: Parcel, values: list[Any], surveyed: Survey) -> bool:
        """Tell whether a worker may keep what its import has made, if that seems equal."""
        if parcel.labels and self._is_replaced_by_the_main_block(parcel, values):
            return False
        if parcel.problem:
            return True  # It has no copy to take instead.
        if parcel.labels:
            return False  # We took it for a resource, but it pickles.  A copy is safer.
        if parcel.is_large:
            return False  # To load it takes less time than to compare it.
        if any(id(value) in self._packer.windows for value in values):
            return False  # A digest does not show which part of its array a slice is.
        if parcel.is_named:
            return True
        # If it shares an object with a named variable, it must go on sharing that one's copy.
        return self._parts_of_the_named.isdisjoint(surveyed.summary.changeable)

    def _is_replaced_by_the_main_block(self, parcel: Parcel, values: list[Any]) -> bool:
        """Two resources may differ and have one label, so the source is asked too."""
        main_block = self._program.main_block
        for variable, value in zip(parcel.variables, values, strict=True):
            if main_block.assigns(variable) and summarize(value).resources:
                return True
        return any(label.attribute in main_block.attributes for label in parcel.labels)


def _opened_by_the_job(parcel: Parcel, assigned: set[str]) -> list[Label]:
    """Return the resources whose variable, or attribute, the job's own code gives a value to."""
    if any(variable.last_name in assigned for variable in parcel.variables):
        return parcel.labels
    return [label for label in parcel.labels if label.attribute in assigned]


def _groups_that_share(objects_of: Mapping[Variable, set[int]]) -> list[list[Variable]]:
    groups: list[tuple[list[Variable], set[int]]] = []  # each with the ids of its objects
    for variable in objects_of:
        variables, objects = [variable], set(objects_of[variable])
        apart = []
        for others, their_objects in groups:
            if objects.isdisjoint(their_objects):
                apart.append((others, their_objects))
            else:
                variables = others + variables
                objects |= their_objects
        groups = [*apart, (variables, objects)]
    return [variables for variables, _ in groups]
