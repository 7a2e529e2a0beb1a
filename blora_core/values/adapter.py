"""An adapter's weights, and its safetensors file."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field
from safetensors import SafetensorError, safe_open

from ..errors import InputError, failing_as, one_line
from .blocks import CONTENT, STYLE, Block, block_around, block_of
from .framing import Size
from .layouts import Layout, Part, other_kind, parse_key, spell_key
from .model_spec import ModelName
from .training import Training
from .value import Digest, Stored, digest

TRIGGER_PLACE = re.compile(r"\[[vcs]\]")  # In a training prompt.
_NAME, _SECONDS = "blora_name", "blora_seconds"
_NARROW_FLOATS = {
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
_SCALES = ("scale_weight", "weight_scale")
Matrix = NDArray[np.float32]
Trigger = Annotated[str, Field(min_length=1, max_length=100)]


class Pair(NamedTuple):
    """A weight changes by `up @ down`."""

    down: Matrix  # (rank, in)
    up: Matrix  # (out, rank)


class Origin(Stored):
    """What made an adapter. A file from another tool has only the trigger."""

    trigger: Trigger = "[v]"
    model: ModelName | None = None
    training: Training | None = None
    pictures: tuple[Digest, ...] = ()
    size: Size | None = None
    parents: tuple["Origin", ...] = ()  # Of the adapters that it was learned from.
    imported_whole: bool = False

    @property
    def whole(self) -> bool:
        """Whether all its blocks act together, in either role."""
        return self.training.by.whole if self.training else self.imported_whole

    @property
    def known(self) -> bool:
        return bool(self.model and self.training)

    @property
    def id(self) -> str:
        """The cache key: the same pixels, settings and base model give the same adapter."""
        assert self.model
        assert self.training
        return digest(self.model.id, self.training.identity(), *self.pictures, *(parent.id for parent in self.parents))

    @property
    def prompt(self) -> str:
        return self._spelled((self.training or Training()).prompt)

    @property
    def prompts(self) -> list[str]:
        """One for each picture. A merge has one picture of each parent."""
        if self.parents[1:]:
            return [parent.prompt for parent in self.parents]
        if self.training and self.training.captions:
            return [self._spelled(caption) for caption in self.training.captions]
        return [self.prompt] * len(self.pictures)

    def learned_with(self, training: Training) -> Self:
        """The same pictures under other settings."""
        first_phase = training.by.first_phase_of(training)
        return self.but(training=training, parents=[self.learned_with(first_phase)] if first_phase else [])

    def _spelled(self, prompt: str) -> str:
        return TRIGGER_PLACE.sub(lambda _: self.trigger, prompt)


@dataclass(frozen=True)
class Adapter:
    pairs: Mapping[str, Pair]  # By the name of the UNet's module.
    origin: Origin
    left_out: str = ""  # A sentence on what the file held besides.
    name: str = ""  # Its card's, in a file that was exported.
    seconds: float = 0  # That its learning took.

    @property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(block for block in Block if block in map(block_around, self.pairs))

    @property
    def rank(self) -> int:
        return max(len(pair.down) for pair in self.pairs.values())

    @property
    def text_width(self) -> int | None:
        """The width of the text states it reads, which tells architectures apart."""
        return next((pair.down.shape[1] for name, pair in self.pairs.items() if name.endswith("attn2.to_k")), None)

    @cached_property
    def fingerprint(self) -> str:
        return digest(*(digest(name, *(m.tobytes() for m in self.pairs[name])) for name in sorted(self.pairs)))

    def to_bytes(self, layout: Layout = "diffusers") -> bytes:
        tensors = {}
        for module, (down, up) in self.pairs.items():
            tensors[spell_key(module, "down", layout)] = np.ascontiguousarray(down)
            tensors[spell_key(module, "up", layout)] = np.ascontiguousarray(up)
            if layout == "kohya":
                tensors[spell_key(module, "alpha", layout)] = np.array(len(down), np.float32)
        metadata = {"format": "pt", "blora": self.origin.model_dump_json(), "blora_weights": self.fingerprint}
        if layout == "kohya":  # A1111 and Forge list only the LoRAs that say which base model they are for.
            metadata |= {"ss_base_model_version": "sdxl_base_v1-0", "ss_network_module": "networks.lora"}
        return safetensors.numpy.save(tensors, metadata | {_NAME: self.name, _SECONDS: f"{self.seconds:.2f}"})

    def only(self, role: str) -> "Adapter":
        """Its content or its style alone, for tools that apply all of a file."""
        pairs = {name: pair for name, pair in self.pairs.items() if (block_around(name) == STYLE) == (role == "style")}
        if not pairs:
            raise InputError(f"This adapter has no {role} block.")
        return replace(self, pairs=pairs, origin=self.origin.but(pictures=()), name=self.name and f"{self.name} {role}")


def imported_id(adapter: Adapter) -> str:
    """By its weights: what a file says of its own origin must not fill the cache of learned pictures."""
    return digest(adapter.fingerprint, adapter.origin.trigger)


def with_name(file: bytes, name: str) -> list[bytes | memoryview]:
    """The parts of an adapter's file with a name in its header. The weights are not copied."""
    end = 8 + int.from_bytes(file[:8], "little")
    with failing_as(f"{name} is damaged"):
        header = json.loads(file[8:end])
        header["__metadata__"][_NAME] = name
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little") + text, memoryview(file)[end:]]


def seconds_to_learn(path: Path) -> float:
    with suppress(OSError, SafetensorError, ValueError), safe_open(path, framework="np") as file:
        return float((file.metadata() or {}).get(_SECONDS, 0))
    return 0


def read_adapter(path: Path, *, verify: bool = False, whole: bool = False) -> Adapter:
    """Read a LoRA in any layout, with its scale folded in. Of another tool's file, W4 and W5 are kept.

    With `whole`, all of such a file's transformer layers are.

    With `verify`, the origin that it states holds only if the weights are still those that it was written with.
    """
    try:
        with safe_open(path, framework="np") as file:
            return _read(file, _tensor_reader(file, path), verify=verify, whole=whole)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened: {one_line(error)}") from None
    except SafetensorError:
        raise InputError(f"{path.name} is not the adapter itself, or it is incomplete: download it again.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path.name} is damaged or not a safetensors adapter: {one_line(error)}") from None


def _tensor_reader(file: Any, path: Path) -> Callable[[str], Matrix]:
    """A function that gives a tensor of this file in float32."""
    stored = {file.get_slice(key).get_dtype() for key in file.keys()}  # noqa: SIM118  It is no dict.
    if not stored & _NARROW_FLOATS.keys():
        return lambda key: file.get_tensor(key).astype(np.float32, copy=False)
    import ml_dtypes  # noqa: PLC0415  It teaches NumPy those types, and takes most of a second to import.

    with path.open("rb") as raw:
        start = 8 + int.from_bytes(raw.read(8), "little")
        header = json.loads(raw.read(start - 8))

    def read(key: str) -> Matrix:
        if (name := _NARROW_FLOATS.get(header[key]["dtype"])) is None:
            return np.asarray(file.get_tensor(key), np.float32)
        # safetensors looks for 8-bit floats in NumPy itself, which has none.
        shape, offset = header[key]["shape"], start + header[key]["data_offsets"][0]
        return np.fromfile(path, getattr(ml_dtypes, name), math.prod(shape), offset=offset).reshape(shape).astype("f4")

    return read


def _scale_key(key: str, keys: Collection[str]) -> str | None:
    """The tensor that a quantiser left beside a weight, to multiply it by."""
    names = (key.removesuffix("weight") + ending for ending in _SCALES)
    return next((name for name in names if name in keys), None)


def _read(file: Any, tensor: Callable[[str], Matrix], *, verify: bool, whole: bool) -> Adapter:
    metadata, keys = file.metadata() or {}, file.keys()
    if kind := other_kind(keys):
        raise InputError(f"it is {kind}. Only a plain LoRA has blocks that can be mixed.")
    origin = Origin.parse(metadata["blora"]) if "blora" in metadata else Origin()
    origin = origin.but(imported_whole=True) if whole and not origin.training else origin
    wanted = origin.training.blocks if origin.training else (CONTENT, STYLE)
    modules: dict[str, dict[Part, Matrix]] = defaultdict(dict)
    scales = {key for key in keys if key.endswith(_SCALES)}
    others = []
    for key in keys:
        if (found := parse_key(key)) and (origin.whole or block_of(found[0]) in wanted):
            scale = _scale_key(key, scales)
            modules[found[0]][found[1]] = tensor(key) * tensor(scale) if scale else tensor(key)
        elif key not in scales:
            others.append(key)
    if not modules:
        raise InputError("it is not an adapter for SDXL's architecture: nothing in it matches block W4 or W5.")
    peft = {k.removeprefix("unet."): v for k, v in json.loads(metadata.get("lora_adapter_metadata", "{}")).items()}
    pairs = {name: _pair(name, parts, peft) for name, parts in modules.items()}
    adapter = Adapter(pairs, origin, _describe(others), metadata.get(_NAME, ""))
    if verify and "blora_weights" in metadata and metadata["blora_weights"] != adapter.fingerprint:
        return replace(adapter, origin=origin.but(pictures=()))  # Altered since, so no longer what those made.
    return adapter


def _pair(module: str, parts: Mapping[Part, Matrix], peft: Mapping[str, Any]) -> Pair:
    down, up = parts.get("down"), parts.get("up")
    if down is None or up is None or down.ndim != 2 or up.shape[1:] != down.shape[:1] or not down.size:
        raise InputError(f"it is damaged: {module} lacks a matching pair of matrices.")
    scale = parts["alpha"].item() / len(down) if "alpha" in parts else _peft_scale(module, len(down), peft)
    pair = Pair(down, up if scale == 1 else up * np.float32(scale))
    if not all(np.isfinite(matrix).all() for matrix in pair):
        raise InputError(f"it holds non-finite weights (NaN or infinity) in {module}.")
    return pair


def _peft_scale(module: str, rank: int, config: Mapping[str, Any]) -> float:
    patterns = config.get("alpha_pattern") or {}
    own = (alpha for name, alpha in patterns.items() if f".{module}".endswith("." + name.lstrip("^").replace("\\", "")))
    alpha: float = next(own, config.get("lora_alpha", rank))
    return alpha / (math.sqrt(rank) if config.get("use_rslora") else rank)


def _describe(keys: list[str]) -> str:
    def place(key: str) -> str:
        if (found := parse_key(key)) and block_of(found[0]):
            return f"block {block_of(found[0])}"
        return "the text encoders" if key.startswith(("lora_te", "text_encoder")) else "layers other than attention"

    return f"Left out {len(keys)} tensors, from {', '.join(sorted(set(map(place, keys))))}." if keys else ""
