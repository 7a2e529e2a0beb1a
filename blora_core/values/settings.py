"""How to sample, and what suits a model. Every default is the paper's."""

from typing import Annotated, Literal

from pydantic import Field

from .training import Training
from .value import Value

Sampler = Literal["euler", "dpm++", "ddim"]
Spacing = Literal["model", "leading", "trailing"]
FAST_SAMPLER_STEPS = 20
STEPS, GUIDANCE = Field(ge=1, le=500), Field(ge=0, le=30)


class Sampling(Value):
    always_in_id = ("sampler", "steps", "guidance")

    sampler: Sampler = "euler"
    steps: Annotated[int, STEPS] = 50
    guidance: Annotated[float, GUIDANCE] = 5.0
    spacing: Spacing = "model"

    def using(self, sampler: Sampler | None) -> "Sampling":
        """These settings under another sampler. The point of DPM++ is that it needs fewer steps."""
        steps = min(self.steps, FAST_SAMPLER_STEPS) if sampler == "dpm++" else self.steps
        return self.overridden(sampler=sampler, steps=steps)


DRAFT_SAMPLING = Sampling(steps=8, guidance=1, spacing="trailing")


class AuxiliaryModel(Value):
    """A further model that a base model can work with. It is downloaded when it is first used."""

    name: str
    source: str  # A hub id, or a folder. In a `blora.json` that may be relative.
    file: str = ""  # Its weights, where diffusers would not find them by itself.
    gigabytes: float = 0


SDXL_AUXILIARY_MODELS = {
    "draft": AuxiliaryModel(
        name="SDXL-Lightning",
        source="ByteDance/SDXL-Lightning",
        file="sdxl_lightning_8step_lora.safetensors",
        gigabytes=0.4,
    ),
    "controlnet": AuxiliaryModel(
        name="diffusers/controlnet-canny-sdxl-1.0",
        source="diffusers/controlnet-canny-sdxl-1.0",
        file="diffusion_pytorch_model.fp16.safetensors",
        gigabytes=2.5,
    ),
    "ip_adapter": AuxiliaryModel(
        name="IP-Adapter", source="h94/IP-Adapter", file="sdxl_models/ip-adapter_sdxl_vit-h.safetensors", gigabytes=0.7
    ),
    "image_encoder": AuxiliaryModel(  # Not the one beside that file, which is ViT-bigG.
        name="CLIP ViT-H", source="h94/IP-Adapter", file="models/image_encoder/model.safetensors", gigabytes=2.5
    ),
}


class Profile(Value):
    """What suits a model: the contents of `blora.json` in its folder."""

    side: Annotated[int, Field(ge=32, le=2048)] = 1024
    square_only: bool = False
    finish: bool = False  # Whether its small pictures are painted up to full size. See `ModelSpec.finisher`.
    training: Training = Training()
    sampling: Sampling = Sampling()
    note: str = ""
    methods_note: str = ""  # For where methods are compared.
    subjects: tuple[str, ...] = ("backpack", "teapot", "bicycle", "lighthouse")
    materials: tuple[str, ...] = ("gold", "wood", "glass", "wool", "steel")
    ignores_other_words: bool = False  # Whether those subjects and materials are all that it knows.
    draft: AuxiliaryModel | None = None  # A LoRA for `DRAFT_SAMPLING`.
    controlnet: AuxiliaryModel | None = None  # For Canny edges.
    ip_adapter: AuxiliaryModel | None = None
    image_encoder: AuxiliaryModel | None = None  # The IP-Adapter's.

    @property
    def auxiliary_models(self) -> dict[str, AuxiliaryModel]:
        return {role: auxiliary for role in SDXL_AUXILIARY_MODELS if (auxiliary := getattr(self, role))}
