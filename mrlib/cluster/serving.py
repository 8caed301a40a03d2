"""The main program of a mapper or reducer: serve one call of `run`."""

import faulthandler
import gc
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from mrlib.cluster.attempts import TaskFunction, diagnose, run_attempt
from mrlib.cluster.children import Parent
from mrlib.cluster.servers import Server
from mrlib.context import Context
from mrlib.model import Attempt, Failure, Job, Result

HEARTBEAT = 0.1


def serve_task(function: TaskFunction) -> NoReturn:
    """Listen on a free port, and run the attempt that the master sends.  It then ends us."""
    parent = Parent()
    calls: queue.SimpleQueue[tuple[Job, Attempt]] = queue.SimpleQueue()
    replies: queue.SimpleQueue[Result | Failure] = queue.SimpleQueue()

    def run(job: Job, attempt: Attempt) -> Result | Failure:
        # The work is done in the main thread, where the user's code can handle signals.
        calls.put((job, attempt))
        return replies.get()

    server = Server("127.0.0.1:0", parent.secret, run)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    parent.tell(port=server.port)

    # A task makes millions of objects and few cycles: by default, looking takes a quarter of it.
    gc.freeze()
    gc.set_threshold(20_000, 50, 100)

    while True:
        job, attempt = calls.get()
        with Context(job, attempt.task) as context:
            threading.Thread(target=_heartbeat, args=(context, parent), daemon=True).start()
            outcome: Result | Failure
            try:
                outcome = run_attempt(function, job, attempt, context)
            except BaseException as error:
                outcome = diagnose(error, context)
        for stream in sys.stderr, sys.__stdout__:
            with suppress(OSError, ValueError, AttributeError):  # the user's code may close it
                stream.flush()  # type: ignore[union-attr]
        replies.put(outcome)


def _heartbeat(context: Context, parent: Parent) -> NoReturn:
    """Tell the master of progress, or of where the attempt has stopped.

    Inside a long C call this thread cannot run either.  faulthandler's timer
    can, so it is set to show the stack shortly before the master gives up.
    """
    timeout = min(context.options.task_timeout, 1e6)
    seen = told = None
    while True:
        state = context.step, context.records, context.done, context.chores
        if state[1:] != seen:
            seen = state[1:]
            parent.tell(progress=context.done)
            if timeout:
                faulthandler.dump_traceback_later(max(timeout - 0.5, timeout / 2), file=parent.pipe)
        elif state != told:
            told = state
            parent.tell(stalled={"place": f"{context.step} {context.place()}"})
        time.sleep(HEARTBEAT)
