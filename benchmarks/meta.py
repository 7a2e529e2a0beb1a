"""SDXL at full size on torch's `meta` device, where a tensor has a size and no values, and work can be counted."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry, sdpa_backward_flop_count, sdpa_flop_count

from blora_core.engine.autoencoder import Posterior
from blora_core.engine.devices import MemoryPlan
from blora_core.engine.graphs import Graphs
from blora_core.engine.model import Encoded, Model
from blora_core.engine.random_sdxl import random_sdxl

aten = torch.ops.aten
_NO_KERNEL = (aten._unsafe_view, aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty)


class Count(TorchDispatchMode):
    """Counts bytes, kernels and operations on the `meta` device, and makes up the values that are read back."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.live: set[int] = set()
        self.now = self.peak = self.kernels = self.flop = 0

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operator is aten._local_scalar_dense.default and args[0].is_meta:
            return args[0].dtype == torch.bool  # Everything is finite, and nothing has overflowed.
        if operator is aten._to_copy.default and args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        result = operator(*args, **kwargs)
        if any(isinstance(value, torch.Tensor) and value.is_meta for value in tree_leaves(result)):
            self.kernels += not (operator.is_view or operator.overloadpacket in _NO_KERNEL)
            self.flop += _flop(operator.overloadpacket, args, kwargs, result)
        for value in tree_leaves(result):
            if (
                isinstance(value, torch.Tensor)
                and value.is_meta
                and id(held := value.untyped_storage()) not in self.live
            ):
                self.live.add(id(held))
                self.now += held.nbytes()
                weakref.finalize(held, self._free, id(held), held.nbytes())
        self.peak = max(self.peak, self.now)
        return result

    @contextmanager
    def on_the_host(self) -> Iterator[None]:
        """What is made in this block stands in for weights that never lie on the card as a whole."""
        now, peak = self.now, self.peak
        yield
        self.now, self.peak = now, peak

    def taken_by(self, work: Callable[[], None]) -> int:
        """The most bytes that some work holds at once."""
        before, peak, self.peak = self.now, self.peak, self.now
        work()
        taken, self.peak = self.peak - before, max(self.peak, peak)
        return taken

    def _free(self, key: int, size: int) -> None:
        self.live.remove(key)
        self.now -= size


@contextmanager
def counting(*, mac: bool = False) -> Iterator[Count]:
    """Left to itself, `meta` keeps an attention's whole matrix for the backward pass. So does a Mac, but no card."""
    plain = torch.nn.functional.scaled_dot_product_attention

    def attention(*tensors: torch.Tensor, **_: object) -> Any:
        queries, keys, values = tensors[:3]
        if mac and queries.requires_grad:
            return plain(queries, keys, values)
        return aten._scaled_dot_product_flash_attention_for_cpu(queries, keys, values)[0]

    def capture(graphs: Graphs, work: Callable[[], None]) -> Callable[[], None]:
        """All graphs share one pool, which holds what the largest takes for as long as they live."""
        needed = count.taken_by(work)
        held = 0 if graphs.pool is None else len(graphs.pool)
        graphs.pool = None  # It grows, so the old and the new are never counted together.
        graphs.pool = torch.empty(max(needed, held), dtype=torch.uint8, device="meta")
        return lambda: None

    with (
        Count() as count,
        patch("torch.nn.functional.scaled_dot_product_attention", attention),
        patch.object(Graphs, "capture", capture),
    ):
        yield count


def meta_model(plan: MemoryPlan) -> Model:
    with patch("blora_core.engine.model.cpu_offload", lambda encoder, _: encoder.to_empty(device="cpu")):
        model = Model(random_sdxl("meta", torch.float16), torch.device("meta"), plan)
    text = Encoded(*(torch.empty(shape, dtype=model.dtype, device="meta") for shape in ((1, 77, 2048), (1, 1280))))
    vars(model)["encode_text"] = lambda _: text
    if plan.tight:  # The host encodes, which would take its real time.
        vars(model.vae)["encode"] = lambda picture: Posterior(
            *torch.empty(2, 1, 4, picture.height // 8, picture.width // 8, device="meta")
        )
    return model


def _flop(operator: Any, args: Any, kwargs: Any, result: Any) -> int:
    if operator is aten._scaled_dot_product_flash_attention_for_cpu:
        return int(sdpa_flop_count(*(part.shape for part in args[:3])))
    if operator is aten._scaled_dot_product_flash_attention_for_cpu_backward:
        return int(sdpa_backward_flop_count(*(part.shape for part in args[:4])))
    formula = flop_registry.get(aten.addmm if operator is aten.addmm_ else operator)
    return int(formula(*args, **kwargs, out_val=result)) if formula else 0
