"""Starting a thread, with a message that helps if the system has none left."""

import threading
from collections.abc import Callable
from typing import Any

from mrlib.base.errors import MapReduceError


def in_thread(function: Callable[..., object], *arguments: Any) -> threading.Thread:
    """Call a function in a new thread, which will not keep the program from ending."""
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        raise MapReduceError(
            f"The master cannot start a thread: {error}. The system's limit on processes or "
            "memory has been reached. Try a smaller N."
        ) from None
    return thread
