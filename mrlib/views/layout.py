"""Giving each attempt a *place*: its box in the picture, or its row in a crowded timeline.

A phase has as many places as it runs attempts at a time.  An attempt takes the place that its
task had last, so that a relaunch appears where the dead server was.  If that is taken, it gets
the first that is free.  A backup has a place of its own beyond those, since its rival runs on.
"""

from itertools import count

from mrlib.base.records import Attempt
from mrlib.history.state import AttemptState, PhaseState


class Layout:
    def __init__(self, phase: PhaseState, at_once: int) -> None:
        self.boxes: dict[int, AttemptState] = {}  # the latest attempt in each place
        self.places: dict[Attempt, int] = {}
        self._at_once = max(at_once, 1)
        self._last_place: dict[int, int] = {}  # by task
        for state in phase.attempts.values():  # in the order in which they started
            place = self._place_for(state)
            self.boxes[place] = state
            self.places[state.attempt] = place
            if not state.is_backup:
                self._last_place[state.attempt.task] = place

    def _place_for(self, state: AttemptState) -> int:
        task = state.attempt.task
        usual = self._last_place.get(task, task % self._at_once)
        if not state.is_backup and self._is_free(usual, state.started):
            return usual
        first = self._at_once if state.is_backup else 0
        return next(place for place in count(first) if self._is_free(place, state.started))

    def _is_free(self, place: int, time: float) -> bool:
        holder = self.boxes.get(place)
        return holder is None or (holder.ended is not None and holder.ended <= time)
