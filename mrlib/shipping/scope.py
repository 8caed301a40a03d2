"""All that the master finds out about a job's code at its launch, for both phases.

sending.py sends what is found here, and --resume compares it.
"""

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mrlib.application.methods import AtHand
from mrlib.base.errors import ApplicationError
from mrlib.base.kinds import Phase
from mrlib.shipping.bundles import files_needed, strings_in_file, users_folders
from mrlib.shipping.input_classes import modules_named_in
from mrlib.shipping.lookups import with_their_words
from mrlib.shipping.places import Variable
from mrlib.shipping.program import Program
from mrlib.shipping.reach import Found, Reach
from mrlib.shipping.unnamed import is_a_users_file, unnamed_in


class Scope:
    def __init__(self, at_hand: AtHand, typed_inputs: list[str]) -> None:
        """`typed_inputs` are the files of its items or pairs, which may be of any class."""
        mappers = [*at_hand.application.code(Phase.MAP), at_hand.params]  # which may hold code
        reducers = at_hand.application.code(Phase.REDUCE)
        self.reaches = {Phase.MAP: Reach(mappers, reducers), Phase.REDUCE: Reach(reducers, mappers)}
        input_modules = _users_modules_in(typed_inputs)
        self.imported: set[str] = set()  # the modules that a worker gets by importing them
        self.names: set[str] = set()
        self.assigned: set[str] = set()
        modules: set[str] = set()
        for reach in self.reaches.values():
            reach.may_load_objects |= bool(typed_inputs)
            reach.imported |= input_modules
            self.imported |= reach.imported
            self.names |= reach.names
            self.assigned |= reach.assigned
            modules |= reach.modules
        self.program = Program(modules | input_modules)

    @cached_property
    def named(self) -> dict[Variable, Found]:
        """Return the variables that the job names, in the modules that a worker imports.

        Those of any other module go with the functions that name them: see packing.py.
        """
        named = {}
        for reach in self.reaches.values():
            for variable, found in reach.variables.items():
                if variable.module in self.imported:
                    named[variable] = found
        return named

    @cached_property
    def unnamed(self) -> dict[Variable, Any]:
        unnamed = {}
        for phase in Phase:
            unnamed.update(self.unnamed_by_phase[phase])
        return {variable: unnamed[variable] for variable in unnamed if variable not in self.named}

    @cached_property
    def unnamed_by_phase(self) -> dict[Phase, dict[Variable, Any]]:
        return {phase: unnamed_in(reach) for phase, reach in self.reaches.items()}

    def values(self) -> Iterator[Any]:
        """Yield the values of the variables that the job names, in any module."""
        for reach in self.reaches.values():
            for found in reach.variables.values():
                yield found.value

    def strings(self, phase: Phase) -> set[str]:
        """Return the strings in a phase's code and variables, and in the files that it imports."""
        reach = self.reaches[phase]
        strings = set(reach.strings)
        for path in files_needed([], reach.unseen_modules, users_folders(sys.path)).values():
            strings |= strings_in_file(path)
        return with_their_words(strings)

    def refuse_a_hash_that_would_differ(self) -> None:
        """Every worker has the hash seed 0, and a program has a random one unless it asks."""
        calls_hash = any(reach.calls_hash for reach in self.reaches.values())
        if calls_hash and sys.flags.hash_randomization and self.program.calls("hash"):
            raise ApplicationError(
                "The job calls hash(), and so does the program that launches it. But hash() of "
                "text gives other numbers in the workers than in the program, so they would not "
                "match. Write zlib.crc32(repr(value).encode()) in both places."
            )


def _users_modules_in(typed_inputs: list[str]) -> set[str]:
    imported = modules_named_in(typed_inputs) & sys.modules.keys()
    return set(filter(is_a_users_file, imported))
