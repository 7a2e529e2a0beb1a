"""Threads that a process cannot do without."""

import logging
import os
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)


def started(work: Callable[..., object], *arguments: object) -> threading.Thread:
    """A thread whose death ends the process, which would otherwise go on saying that it is ready."""

    def work_or_exit() -> None:
        try:
            work(*arguments)
        except BaseException:
            log.exception("The studio failed")
            os._exit(1)

    thread = threading.Thread(target=work_or_exit, daemon=True)
    thread.start()
    return thread
