"""A parcel: what a worker is told of a variable, so that it can decide what to do with it.

The master *surveys* its value, and a worker surveys its own in the same way.  If the two surveys
agree, the worker's value will do.  wrapping.py makes the parcels, and variables.py takes them.

A survey has a *digest*, a short hash that is the same for equal data.  A resource, such as a
connection, cannot be hashed.  It has a *label* instead, made of what can be seen from outside it.
The master also lists the *kinds* of resource that it has met, so that a worker looks for the same.
"""

import sys
from collections.abc import Set, Sized
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mrlib.shipping.digests import SMALL, Label, Summary, TooLarge, summarize
from mrlib.shipping.places import Variable

CHANGED = "it is or holds a resource, such as a connection, and the program has changed it"

_FOR_A_RESOURCE = (
    "Make it in before_map, or in the function that uses it, from plain values such as a path. "
    "Or give it a variable of its own at the top level, and do not change it afterwards."
)


@dataclass
class Parcel:
    variables: list[Variable]
    is_named: bool  # by the job's code
    digest: str
    may_keep_own: bool = True  # False if a worker's own value will not do, however like it seems
    is_large: bool = False
    labels: list[Label] = field(default_factory=list)  # of its resources
    kinds: Set[str] = frozenset()  # the names of their types
    opened_by_the_job: list[Label] = field(default_factory=list)  # those that it makes on first use
    seeds: list[str] = field(default_factory=list)  # for its generators of random numbers
    offset: int = 0  # of the pickle of its values, in the shipment's file
    modules: set[str] = field(default_factory=set)  # that the pickle needs
    problem: str = ""  # why there is no such pickle

    def allows(self, labels: list[Label]) -> bool:
        """Tell whether a worker's resources are like the program's."""
        opened_already = [label for label in self.labels if label not in self.opened_by_the_job]
        return labels in (self.labels, opened_already)

    def refusal(self, variable: Variable, problem: str) -> str:
        others = [str(each) for each in self.variables if each != variable]
        if others:
            problem += f". It shares an object with {' and '.join(others)}"
        advice = _FOR_A_RESOURCE
        if not self.is_named and problem != CHANGED:
            advice = f"The job does not name it. Write {variable} in the code that uses it."
        return f"{variable} cannot be handed to a worker: {problem}. {advice}"


class Survey(NamedTuple):
    """What the master and a worker each find out about some values, in order to compare them."""

    digest: str
    labels: list[Label]
    summary: Summary
    kinds: Set[str] = frozenset()
    is_cut_short: bool = False


def survey(
    values: list[Any], is_named: bool, summary: Summary | None = None, kinds: Set[str] = frozenset()
) -> Survey:
    """`summary` is theirs, if the caller has it.  A worker gives the parcel's `kinds`."""
    if summary is None:
        limit = sys.maxsize if is_named else SMALL
        try:
            summary = summarize(values, limit=limit)
        except TooLarge:
            outline = summarize([_outline_of(value) for value in values])
            return Survey(outline.digest, [], outline, is_cut_short=True)
    if summary.resources or kinds:
        return _survey_around_resources(values, summary, kinds)
    return Survey(summary.digest, [], summary)


def _survey_around_resources(values: list[Any], summary: Summary, kinds: Set[str]) -> Survey:
    from mrlib.shipping import resources  # which most jobs do not need

    if summary.resources:
        kinds = kinds | resources.kinds_of_resource_in(values, summary.resources)
    summary, labels = resources.summarize_around_resources(values, kinds)
    return Survey(summary.digest, labels, summary, kinds)


def _outline_of(value: Any) -> tuple[str, int]:
    length = len(value) if isinstance(value, Sized) else 0
    return type(value).__qualname__, length
