"""What a device does before it lets a job fail: use less memory, or do without graphs."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace

import torch

from ..engine.devices import MemoryPlan, is_out_of_memory
from ..engine.model import Model
from ..errors import InputError, one_line
from .fast_path import FastPath

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recovery:
    model: Model
    fast_path: FastPath
    free_caches: Callable[[], None]

    def attempts(self) -> Iterator[AbstractContextManager[None]]:
        """Do the work in each, and leave the loop when it is done. The plan that it was done under stays."""
        first = self._plan
        while True:
            errors: list[bool] = []
            yield self._attempt(errors.append)
            (out_of_memory,) = errors
            plan = self._plan.smaller() if out_of_memory else replace(self._plan, graphs=False)
            if not plan:
                self._go_back(first)
                raise InputError("The device ran out of memory. Try a smaller size, or close other programs.")
            log.warning("Going on with %s", plan)
            self._follow(plan)

    @contextmanager
    def _attempt(self, failed: Callable[[bool], None]) -> Iterator[None]:
        graphs = self.model.graphs
        try:
            with self.fast_path.watched() if graphs.enabled else nullcontext():
                yield
        except (InputError, OSError):
            raise
        except Exception as error:
            out_of_memory = is_out_of_memory(error)
            if graphs.enabled and not out_of_memory:
                graphs.failure = one_line(error)
            if not out_of_memory and (not graphs.enabled or isinstance(error, torch.AcceleratorError)):
                raise
            failed(out_of_memory)
        finally:
            if graphs.failure:
                self.fast_path.forbid(graphs.failure)
                graphs.failure = ""

    @property
    def _plan(self) -> MemoryPlan:
        return replace(self.model.plan, graphs=self.model.graphs.enabled)

    def _go_back(self, plan: MemoryPlan) -> None:
        """A job that fits no plan must not slow down those after it."""
        smallest = self._plan
        try:
            self._follow(plan)
        except torch.OutOfMemoryError:
            self._follow(smallest)

    def _follow(self, plan: MemoryPlan) -> None:
        self.free_caches()
        gc.collect()  # The error's frames held the job's tensors.
        self.model.follow(plan)
        torch.cuda.empty_cache()
