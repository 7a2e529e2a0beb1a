"""Which base model is meant, and what can be known of it without loading it."""

import json
import re
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ..errors import InputError
from ..installation import bundled
from .finishers import PAINTER, TILES, Finisher
from .settings import DRAFT_SAMPLING, SDXL_AUXILIARY_MODELS, AuxiliaryModel, Profile
from .value import Digest, Value, digest

SDXL = "stabilityai/stable-diffusion-xl-base-1.0"
MINI = "mini"
NO_CARD = "SDXL needs an NVIDIA card or a Mac with 24 GB."
SDXL_TEXT_WIDTH = 2048
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FEW_STEPS = re.compile(r"(?i:lightning|turbo|hyper[ _-]?sd(?:xl)?|dmd2)(?![a-z])")


class ModelName(Value):
    """How files refer to a base model. It holds no path, since files get shared."""

    id: Digest
    name: str


class ModelSpec(Value):
    source: str  # A hub id, a diffusers folder or a checkpoint file.
    model: ModelName
    profile: Profile = Profile()
    text_width: int = SDXL_TEXT_WIDTH

    @property
    def finisher(self) -> Finisher:
        return PAINTER if self.profile.finish else TILES


class Survey(Value):
    """What a machine has to work with."""

    devices: tuple[str, ...]
    model: str  # The one that suits them.
    problems: tuple[str, ...] = ()  # Of cards that it has and cannot use, each with its cure.

    def spec(self, choice: str | None) -> ModelSpec:
        """The chosen model, or else the one that suits. Its note says what is wrong with the cards."""
        spec = find_model(choice or self.model)
        advice = self.problems or ([NO_CARD] if self.model == MINI and spec.finisher.paints else [])
        return spec.but(profile=spec.profile.but(note=" ".join([spec.profile.note, *advice]).strip()))


def find_model(choice: str) -> ModelSpec:
    """Resolve what `--model` takes: `mini`, a folder, a checkpoint file or a hub id."""
    path = bundled("assets") / MINI if choice == MINI else Path(choice).expanduser().resolve()
    if path.is_dir():
        return _folder(path)
    if path.is_file() and path.suffix == ".safetensors":
        return _checkpoint(path)
    if path.is_file():
        raise InputError(f"{path.name} is not a .safetensors file. Other checkpoints can run code, so none is loaded.")
    if HUB_ID.fullmatch(choice) and not choice.endswith((".safetensors", ".ckpt")):
        model = ModelName(id=digest(choice), name="SDXL" if choice == SDXL else choice)
        return ModelSpec(source=choice, model=model, profile=_profile_by_name(choice))
    raise InputError(f"The model {choice} was not found: give `mini`, a hub id, a folder or a .safetensors file.")


def find_controlnet(choice: str) -> AuxiliaryModel:
    if (folder := Path(choice).expanduser().resolve()).is_dir():
        return AuxiliaryModel(name=folder.name, source=str(folder))
    if not HUB_ID.fullmatch(choice):
        raise InputError(f"The ControlNet {choice} was not found: give a hub id or a folder.")
    return AuxiliaryModel(name=choice, source=choice)


def checkpoint_keys(path: Path) -> set[str]:
    try:
        with safe_open(path, framework="np") as tensors:
            return set(tensors.keys())
    except SafetensorError:
        raise InputError(f"{path.name} is not the model itself, or it is incomplete: download it again.") from None


def _checkpoint(path: Path) -> ModelSpec:
    keys, profile = checkpoint_keys(path), _profile_by_name(path.stem)
    if any(key.startswith("edm_") for key in keys):
        raise InputError(f"{path.name} is an EDM model, such as Playground 2.5. B-LoRA needs SDXL's noise schedule.")
    if "v_pred" in keys:  # The draft's LoRA is for predicting noise.
        profile = profile.but(draft=None)
    if "ztsnr" in keys:  # Such a model must start from the very last timestep.
        profile = profile.but(sampling=profile.sampling.but(spacing="trailing"))
    return ModelSpec(source=str(path), model=ModelName(id=_fingerprint(path), name=path.stem), profile=profile)


def _profile_by_name(name: str) -> Profile:
    """Nothing but its name says that a model was distilled to a few steps."""
    profile = Profile().but(**SDXL_AUXILIARY_MODELS)
    if not _FEW_STEPS.search(name):
        return profile
    stated = re.search(r"(?i)(?<!\d)([1-8])[ _-]?step", name)
    sampling = DRAFT_SAMPLING.but(steps=stated[1] if stated else 4)
    note = f"By its name this is a few-step model, so it draws with {sampling.steps} trailing steps and no guidance."
    return profile.but(sampling=sampling, note=note, draft=None)


def _folder(path: Path) -> ModelSpec:
    unet, vae = _config(path, "unet"), _config(path, "vae")
    if unet.get("addition_embed_type") != "text_time" or len(unet["block_out_channels"]) != 3:
        raise InputError(f"{path.name} has the wrong architecture: it is not an SDXL model.")
    weights = sorted(path.glob("unet/*.safetensors"))
    if not weights:
        raise InputError(f"{path.name} has no .safetensors weights. Other formats can run code, so none is loaded.")
    profile = _profile_by_name(path.name) if unet.get("transformer_layers_per_block") == [1, 2, 10] else Profile()
    profile = profile.but(side=unet["sample_size"] * 2 ** (len(vae["block_out_channels"]) - 1))
    if (path / "blora.json").exists():
        stated = Profile.parse((path / "blora.json").read_bytes())
        profile = profile.but(**stated.model_dump(exclude_unset=True))
    for role, auxiliary in profile.auxiliary_models.items():
        if (path / auxiliary.source).is_dir():
            profile = profile.but(**{role: auxiliary.but(source=str(path / auxiliary.source))})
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
