"""The fast path: a UNet pass as one CUDA graph, instead of thousands of launches from Python."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ..errors import one_line
from .denoiser import Conditioning

Pass = Callable[..., tuple[Tensor, ...]]
MAX_GRAPHS = 24  # Enough for ten pictures of different shapes, and mixes of as many between their steps.
TOLERANCE = 2e-2
ALIGNMENT = 512  # Bytes, as the allocator's own tensors have it. Fast kernels ask for some of that.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    replay: Callable[[], object]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        _fill(self.inputs, inputs)
        self.replay()
        return tuple(output.clone() for output in self.outputs)  # The next recording uses the same memory.


class Graphs:
    """Runs passes: functions of their arguments and the UNet's weights, which mixes change in place."""

    def __init__(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self.recordings: dict[Hashable, Recording] = {}
        self._arena = torch.empty(0)

    def run(self, name: Hashable, plain: Pass, conditioning: Conditioning, *tensors: Tensor) -> tuple[Tensor, ...]:
        """`plain(conditioning, *tensors)`. The first call of each name and shape is recorded and checked against it."""
        inputs = (*conditioning, *tensors)
        key = (name, *(value.shape for value in inputs))
        if key in self.recordings:
            self.recordings[key] = self.recordings.pop(key)
            return self.recordings[key](inputs)
        expected = plain(conditioning, *tensors)
        if self.enabled and all(value.isfinite().all() for value in expected):  # An overflow is nothing to check by.
            try:
                recording = self._record(plain, inputs, expected)
                self.recordings = dict([*self.recordings.items(), (key, recording)][-MAX_GRAPHS:])
            except RuntimeError as error:
                log.warning("The fast path gives way to the plain one: %s", one_line(error))
                self.enabled, self.recordings, self._arena = False, {}, torch.empty(0)
        return expected

    def _record(self, plain: Pass, inputs: Sequence[Tensor], expected: Sequence[Tensor]) -> Recording:
        slots, fields = self._slots([*inputs, *expected]), len(Conditioning._fields)
        given, made = slots[: len(inputs)], slots[len(inputs) :]
        _fill(given, inputs)
        replay = self.capture(lambda: _fill(made, plain(Conditioning(*given[:fields]), *given[fields:])))
        for slot in made:
            slot.zero_()  # What the rehearsal left there must not pass for the replay's result.
        recording = Recording(replay, given, made)
        for got, want in zip(recording(inputs), expected, strict=True):
            if not (got.float() - want.float()).norm() <= TOLERANCE * want.float().norm():
                raise RuntimeError("its result differs from the plain one")
        return recording

    def _slots(self, values: Sequence[Tensor]) -> list[Tensor]:
        """Room for such tensors, in memory that all recordings share: a training's alone take 300 MB."""
        sizes = [value.nbytes + -value.nbytes % ALIGNMENT for value in values]
        if sum(sizes) > len(self._arena):
            self._arena = values[0].new_empty(sum(sizes) * 3 // 2, dtype=torch.uint8)
        parts = self._arena[: sum(sizes)].split(sizes)
        layouts = (torch.empty_like(value, device="meta") for value in values)
        return [part.view(it.dtype).as_strided(it.shape, it.stride()) for part, it in zip(parts, layouts, strict=True)]

    def capture(self, work: Callable[[], None]) -> Callable[[], object]:
        (stream, pool), graph = self._shared, torch.cuda.CUDAGraph()
        torch.cuda.empty_cache()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # Around both, since a capture that fails does not leave its stream.
            work()  # A rehearsal: libraries set up their workspaces for a stream at first use.
            with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                work()
        return graph.replay

    @cached_property
    def _shared(self) -> tuple[torch.cuda.Stream, Any]:
        """With one stream and one pool, all graphs together need the memory of the largest."""
        return torch.cuda.Stream(), torch.cuda.graph_pool_handle()


def _fill(slots: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for slot, value in zip(slots, values, strict=True):
        slot.copy_(value)
