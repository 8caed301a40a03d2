"""Windows has no process groups to kill.  A *job object* does their work, and the lifeline's.

The system ends every process in one when its last handle closes, and so when
the master ends in any way.
"""

import ctypes
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

assert sys.platform == "win32"

_EXTENDED_LIMITS = 9  # JobObjectExtendedLimitInformation
_KILL_ON_JOB_CLOSE = 0x2000
_LIMITS_WORDS = 36 if sys.maxsize > 2**32 else 28  # the size of that structure, in 32-bit words

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = ctypes.c_void_p


def start_in_job(
    arguments: list[str], environment: Mapping[str, str], streams: dict[str, Any], killed: int
) -> tuple["subprocess.Popen[bytes]", Callable[[], None]]:
    """As processes.start_group().  `killed` is the exit status that a kill gives."""
    # In a virtual environment, python.exe is a launcher with a pid of its own.  Go round
    # it, as multiprocessing does.
    python = getattr(sys, "_base_executable", sys.executable)
    if python != sys.executable:
        environment = {**environment, "__PYVENV_LAUNCHER__": sys.executable}
    flags = subprocess.CREATE_NEW_PROCESS_GROUP
    process = subprocess.Popen(
        [python, *arguments], env=environment, creationflags=flags, **streams
    )

    job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
    limits = (ctypes.c_uint32 * _LIMITS_WORDS)()
    limits[4] = _KILL_ON_JOB_CLOSE  # LimitFlags, which follows two 64-bit times
    _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
    handle = int(process._handle)  # type: ignore[attr-defined]
    _kernel.AssignProcessToJobObject(job, ctypes.c_void_p(handle))

    def kill_group() -> None:
        _kernel.TerminateJobObject(job, killed)
        _kernel.CloseHandle(job)
        process.kill()

    return process, kill_group
