"""Shares one device between running jobs, a step at a time."""

import itertools
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .tasks import Lane, Progress

_Result = TypeVar("_Result")
_Claim = tuple[int, int]  # The lane's rank, then the order of arrival.


class Device:
    def __init__(self) -> None:
        # One thread does all the work: torch keeps thread pools, workspaces and tuned kernels for each.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="device")
        self._changed = threading.Condition()
        self._arrivals = itertools.count()
        self._claims: set[_Claim] = set()
        self._holder: _Claim | None = None

    def call(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Run something out of turn. It must leave the UNet alone."""
        return self._thread.submit(function, *arguments).result()

    def share(self, lane: Lane, work: Generator[Progress, None, None]) -> Generator[Progress | None, None, None]:
        """Advance the work whenever no earlier lane wants the device. Yields None now and then while it waits."""
        claim = (list(Lane).index(lane), next(self._arrivals))
        with self._changed:
            self._claims.add(claim)
        try:
            while True:
                if not self._take(claim):
                    yield None
                elif progress := self.call(next, work, None):
                    if progress.pausable:
                        self._give_back(claim)
                    yield progress
                else:
                    return
        finally:
            try:
                self.call(work.close)
            finally:
                self._give_back(claim, for_good=True)

    def _take(self, claim: _Claim) -> bool:
        with self._changed:
            if turn := self._changed.wait_for(lambda: claim == (self._holder or min(self._claims)), timeout=0.25):
                self._holder = claim
            return turn

    def _give_back(self, claim: _Claim, *, for_good: bool = False) -> None:
        with self._changed:
            if for_good:
                self._claims.remove(claim)
            if self._holder == claim:
                self._holder = None
            self._changed.notify_all()
