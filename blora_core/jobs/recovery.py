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
        first, suspicion = self._plan, ""
        while True:
            errors: list[Exception] = []
            yield self._attempt(errors.append, suspicion)
            if is_out_of_memory(errors[0]):
                plan = self._plan.smaller()
            elif self._plan.graphs:
                plan, suspicion = replace(self._plan, graphs=False), one_line(errors[0])
            else:
                if suspicion:
                    self._go_back(first)
                raise errors.pop()
            errors.clear()
            if not plan:
                self._go_back(first)
                raise InputError("The device ran out of memory. Try a smaller size, or close other programs.")
            log.warning("Going on with %s", plan)
            self._follow(plan)

    @contextmanager
    def _attempt(self, failed: Callable[[Exception], None], suspicion: str) -> Iterator[None]:
        """`suspicion` is how the work failed with graphs. They are to blame only if it now succeeds without them."""
        graphs = self.model.graphs
        self.model.memory_cap.fit(self.model.plan)
        try:
            with self.fast_path.watched() if graphs.enabled else nullcontext():
                yield
        except (InputError, OSError):
            raise
        except Exception as error:
            if isinstance(error, torch.AcceleratorError) and not is_out_of_memory(error):  # There is no second try.
                if graphs.enabled:
                    graphs.failure = one_line(error)
                raise
            failed(error)
        else:
            graphs.failure = graphs.failure or suspicion
        finally:
            if graphs.failure:
                self.fast_path.forbid(graphs.failure)
                graphs.failure = ""

    @property
    def _plan(self) -> MemoryPlan:
        return replace(self.model.plan, graphs=self.model.graphs.enabled)

    def _go_back(self, plan: MemoryPlan) -> None:
        """A job that fails under every plan must not slow down those after it."""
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
