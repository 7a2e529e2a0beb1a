"""Which base model is meant, and what can be known of it without loading it."""

import json
import re
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..installation import bundled
from .settings import Profile
from .value import Digest, Value, digest

SDXL = "stabilityai/stable-diffusion-xl-base-1.0"
MINI = "mini"
SDXL_TEXT_WIDTH = 2048
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class ModelName(Value):
    """How files refer to a base model. It holds no path, since files get shared."""

    id: Digest
    name: str


class ModelSpec(Value):
    source: str  # A hub id, a diffusers folder or a checkpoint file.
    model: ModelName
    profile: Profile = Profile()
    text_width: int = SDXL_TEXT_WIDTH


def find_model(choice: str) -> ModelSpec:
    """Resolve what `--model` takes: `mini`, a folder, a checkpoint file or a hub id."""
    path = bundled("assets") / MINI if choice == MINI else Path(choice).expanduser().resolve()
    if path.is_dir():
        return _folder(path)
    if path.is_file() and path.suffix == ".safetensors":
        return ModelSpec(source=str(path), model=ModelName(id=_fingerprint(path), name=path.stem))
    if path.is_file():
        raise InputError(f"{path.name} is not a .safetensors file. Other checkpoints can run code, so none is loaded.")
    if HUB_ID.fullmatch(choice) and not choice.endswith((".safetensors", ".ckpt")):
        return ModelSpec(source=choice, model=ModelName(id=digest(choice), name="SDXL" if choice == SDXL else choice))
    raise InputError(f"The model {choice} was not found: give `mini`, a hub id, a folder or a .safetensors file.")


def _folder(path: Path) -> ModelSpec:
    unet, vae = _config(path, "unet"), _config(path, "vae")
    if unet.get("addition_embed_type") != "text_time" or len(unet["block_out_channels"]) != 3:
        raise InputError(f"{path.name} has the wrong architecture: it is not an SDXL model.")
    weights = sorted(path.glob("unet/*.safetensors"))
    if not weights:
        raise InputError(f"{path.name} has no .safetensors weights. Other formats can run code, so none is loaded.")
    profile = Profile(side=unet["sample_size"] * 2 ** (len(vae["block_out_channels"]) - 1))
    if (path / "blora.json").exists():
        stated = Profile.parse((path / "blora.json").read_bytes())
        profile = profile.but(**stated.model_dump(exclude_unset=True))
    model = ModelName(id=_fingerprint(weights[0]), name=path.name)
    return ModelSpec(source=str(path), model=model, profile=profile, text_width=unet["cross_attention_dim"])


def _config(folder: Path, part: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / part / "config.json").read_bytes()))
    except (OSError, ValueError):
        raise InputError(f"{folder.name} is not a diffusers model folder: {part}/config.json is unreadable.") from None


def _fingerprint(weights: Path) -> str:
    """A hash of 256 samples of the file: it tells fine-tunes apart, survives a move, and takes no time."""
    size, samples = weights.stat().st_size, []
    with weights.open("rb") as file:
        for place in range(256):
            file.seek(size * place // 256)
            samples.append(file.read(4096))
    return digest(str(size), *samples)
