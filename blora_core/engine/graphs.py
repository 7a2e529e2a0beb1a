"""The fast path: a UNet pass as one CUDA graph, instead of thousands of launches from Python."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from ..errors import one_line
from .devices import is_out_of_memory

Pass = Callable[..., tuple[Tensor, ...]]
MAX_GRAPHS = 24  # Enough for ten pictures of different shapes, and mixes of as many between their steps.
TOLERANCE = 2e-2
ALIGNMENT = 512  # Bytes, as the allocator's own tensors have it. Fast kernels ask for some of that.
log = logging.getLogger(__name__)


@dataclass
class Recording:
    replay: Callable[[], object]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    checked_under: list[object] = field(default_factory=list)  # The mix that was in the weights at each check.

    def __call__(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        _fill(self.inputs, inputs)
        self.replay()
        return tuple(output.clone() for output in self.outputs)  # The next recording uses the same memory.

    def trusted_under(self, mix: object) -> bool:
        """It is checked when it is made, on its next inputs, and when the weights first hold another mix."""
        mixes = set(self.checked_under)
        return len(mixes) > 1 or (len(self.checked_under) > 1 and mix in mixes)

    def check(self, inputs: Sequence[Tensor], expected: Sequence[Tensor], mix: object) -> None:
        for slot in self.outputs:
            slot.zero_()  # What was left there must not pass for the replay's result.
        for got, want in zip(self(inputs), expected, strict=True):
            if not (got.float() - want.float()).norm() <= TOLERANCE * want.float().norm():
                raise RuntimeError("its result differs from the plain one")
        self.checked_under.append(mix)


class Graphs:
    """Runs passes: functions of their arguments and the UNet's weights, which mixes change in place."""

    def __init__(self, unet: nn.Module, *, enabled: bool) -> None:
        self.enabled, self.failure = enabled, ""
        self.mix: object = None  # Stands for whatever is added into the weights just now.
        self.recordings: dict[Hashable, Recording] = {}
        self._hooks = [hooks for part in unet.modules() for hooks in (part._forward_pre_hooks, part._forward_hooks)]
        self.pool: Any = None  # With one stream and one pool, all graphs together need the memory of the largest.
        self._arena = torch.empty(0)

    def run(self, name: Hashable, plain: Pass, *arguments: Any) -> tuple[Tensor, ...]:
        """`plain(*arguments)`, which is recorded once for each name, each shape and all else that is not a tensor."""
        if not self.enabled:
            return plain(*arguments)
        leaves, structure = pytree.tree_flatten(arguments)
        inputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        kinds = ((leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        key = (name, repr(structure), *kinds, *chain.from_iterable(self._hooks))
        if recording := self.recordings.get(key):
            self.recordings[key] = self.recordings.pop(key)
            if recording.trusted_under(self.mix):
                return recording(inputs)
        expected = plain(*arguments)
        if all(value.isfinite().all() for value in expected):  # An overflow is nothing to check by.
            try:
                recording = recording or self._record(plain, arguments, inputs, expected)
                recording.check(inputs, expected, self.mix)
                self.recordings = dict([*self.recordings.items(), (key, recording)][-MAX_GRAPHS:])
            except RuntimeError as error:
                log.warning("The fast path gives way to the plain one: %s", one_line(error))
                self.switch(enabled=False)
                self.failure = "" if is_out_of_memory(error) else one_line(error)
        return expected

    def switch(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self.release()

    def release(self) -> None:
        """Free all that was recorded. The pool goes back only with the last graph that uses it."""
        self.recordings, self._arena = {}, torch.empty(0)
        self.pool = None
        torch.cuda.empty_cache()

    def _record(self, plain: Pass, arguments: Any, inputs: Sequence[Tensor], expected: Sequence[Tensor]) -> Recording:
        slots = self._slots([*inputs, *expected])
        given, made = slots[: len(inputs)], slots[len(inputs) :]
        _fill(given, inputs)
        unused = iter(given)
        in_slots = pytree.tree_map_only(Tensor, lambda _: next(unused), arguments)
        return Recording(self.capture(lambda: _fill(made, plain(*in_slots))), given, made)

    def _slots(self, values: Sequence[Tensor]) -> list[Tensor]:
        """Room for such tensors, in memory that all recordings share: a training's alone take 300 MB."""
        sizes = [value.nbytes + -value.nbytes % ALIGNMENT for value in values]
        if sum(sizes) > len(self._arena):
            self._arena = values[0].new_empty(sum(sizes) * 3 // 2, dtype=torch.uint8)
        parts = self._arena[: sum(sizes)].split(sizes)
        layouts = (torch.empty_like(value, device="meta") for value in values)
        return [part.view(it.dtype).as_strided(it.shape, it.stride()) for part, it in zip(parts, layouts, strict=True)]

    def capture(self, work: Callable[[], None]) -> Callable[[], object]:
        stream, graph = self._stream, torch.cuda.CUDAGraph()
        self.pool = self.pool or torch.cuda.graph_pool_handle()
        torch.cuda.empty_cache()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # Around both, since a capture that fails does not leave its stream.
            work()  # A rehearsal: libraries set up their workspaces for a stream at first use.
            with torch.cuda.graph(graph, pool=self.pool, stream=stream, capture_error_mode="thread_local"):
                work()
        return graph.replay

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        """Kept when the graphs are freed, since cuBLAS keeps a workspace for every stream that it has seen."""
        return torch.cuda.Stream()


def _fill(slots: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for slot, value in zip(slots, values, strict=True):
        slot.copy_(value)
