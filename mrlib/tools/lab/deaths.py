"""The two ways in which the probe ends its own server.

These are apart from probe.py because a server empties the application's module at the end
of a task, and the second way must still work after that.
"""

import os
import sys
from types import FrameType

from mrlib.tools.lab.cues import Cue, Mark, Marks


def die_now(cue: Cue, marks: Marks) -> None:
    """End this server at once, unless as many have died as the cue asks for."""
    for death in range(1, cue.deaths + 1):
        if marks.leave(Mark.DIED, death):
            os._exit(1)


def die_on_return(call: FrameType, cue: Cue, marks: Marks) -> None:
    """As die_now(), but when the server's call has done its work and is about to reply.

    No method of an application runs that late.  A profiler does: Python tells it of each return.
    """

    def profiler(frame: FrameType, event: str, argument: object) -> None:
        if frame is call and event == "return":
            sys.setprofile(None)
            die_now(cue, marks)

    sys.setprofile(profiler)
