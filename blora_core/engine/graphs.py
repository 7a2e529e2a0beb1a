"""The fast path: a UNet pass as one CUDA graph, instead of thousands of launches from Python."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..value import one_line

Pass = Callable[..., tuple[Tensor, ...]]
MAX_GRAPHS = 16  # Enough for ten pictures of different shapes, and some mixes between their steps.
TOLERANCE = 2e-2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    outputs: tuple[Tensor, ...]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for slot, value in zip(self.inputs, inputs, strict=True):
            slot.copy_(value)
        self.graph.replay()
        return tuple(output.clone() for output in self.outputs)  # The next graph reuses this memory.


class Graphs:
    """Runs passes: functions of their tensor arguments and the UNet's weights, which mixes change in place."""

    def __init__(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self.recordings: dict[Hashable, Pass] = {}

    def run(self, name: Hashable, plain: Pass, *inputs: Tensor) -> tuple[Tensor, ...]:
        """`plain(*inputs)`. The first call of each name and shape is recorded, and checked against the plain one."""
        key = (name, *(value.shape for value in inputs))
        if key in self.recordings:
            self.recordings[key] = self.recordings.pop(key)
            return self.recordings[key](*inputs)
        expected = plain(*inputs)
        if self.enabled and all(value.isfinite().all() for value in expected):  # An overflow is nothing to check by.
            self._adopt(key, plain, inputs, expected)
        return expected

    def _adopt(self, key: Hashable, plain: Pass, inputs: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
        try:
            recording = self.record(plain, inputs)
            for got, want in zip(recording(*inputs), expected, strict=True):
                if not (got.float() - want.float()).norm() <= TOLERANCE * want.float().norm():
                    raise RuntimeError("its result differs from the plain one")
        except RuntimeError as error:
            log.warning("The fast path gives way to the plain one: %s", one_line(error))
            self.enabled, self.recordings = False, {}
        else:
            self.recordings = dict([*self.recordings.items(), (key, recording)][-MAX_GRAPHS:])

    def record(self, plain: Pass, inputs: Sequence[Tensor]) -> Pass:
        stream, pool = self._shared
        slots, graph = [value.clone() for value in inputs], torch.cuda.CUDAGraph()
        torch.cuda.empty_cache()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # Libraries set up their workspaces for a stream at first use.
            plain(*slots)
        with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
            outputs = plain(*slots)
        return Recording(graph, slots, outputs)

    @cached_property
    def _shared(self) -> tuple[torch.cuda.Stream, Any]:
        """With one stream and one pool, all graphs together need the memory of the largest."""
        return torch.cuda.Stream(), torch.cuda.graph_pool_handle()
