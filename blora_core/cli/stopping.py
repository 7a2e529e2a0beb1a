"""The ways in which a process is asked to stop: Ctrl-C, a closed terminal, the system, or whoever started it."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable

CTRL_CLOSE_EVENT, CLOSING_SECONDS = 2, 5  # Windows's number for a closed console, and how long it then waits.
# What a terminal sends besides Ctrl-C: Ctrl-Break on Windows, and elsewhere that it has been closed.
HANGUP = signal.Signals["SIGBREAK" if sys.platform == "win32" else "SIGHUP"]


def stop_as_on_ctrl_c() -> None:
    """Have a request to stop raise `KeyboardInterrupt`, on which a command saves its checkpoint and tidies up."""
    asked = False

    def interrupt(*_: object) -> None:
        nonlocal asked
        if not asked:  # A closed terminal signals twice, and the second must not interrupt the saving.
            asked = True
            raise KeyboardInterrupt

    _on_requests(interrupt)


def stop_at_once() -> None:
    """While starting there is nothing to put away, and an exception raised into an import can be lost or hang it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell starts background jobs with it ignored.
    _on_requests(signal.SIG_DFL)


def noted_requests() -> list[int]:
    """The requests to stop that arrive from now on. A handler that took a lock or raised could interrupt anything."""
    arrived: list[int] = []

    def note(number: int, _: object) -> None:
        arrived.append(number)

    signal.signal(signal.SIGINT, note)
    _on_requests(note)
    return arrived


def stop_when_the_console_closes() -> None:
    """Make it a request to stop on Windows, where no signal handler would get the time to run."""
    if sys.platform == "win32":
        os.environ["FOR_DISABLE_CONSOLE_CTRL_HANDLER"] = "1"  # Or Intel's runtime, which torch loads, aborts first.
        ctypes.windll.kernel32.SetConsoleCtrlHandler(CONSOLE_HANDLER, True)


def _on_requests(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(HANGUP) != signal.SIG_IGN:  # As under `nohup`.
        signal.signal(HANGUP, handler)


def _on_console_event(event: int) -> bool:
    """Windows calls this on a new thread. After a close, it ends the process as soon as this returns."""
    if event == CTRL_CLOSE_EVENT:
        signal.raise_signal(signal.SIGTERM)
        time.sleep(CLOSING_SECONDS)
    return False


# It lives as long as the process, since Windows holds only its address.
CONSOLE_HANDLER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint)(_on_console_event)
