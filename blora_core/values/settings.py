"""How to train and how to sample. Every default is the paper's."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from .blocks import CONTENT, STYLE, Block
from .declaration import Setting
from .value import Seed, Text, Value

Sampler = Literal["euler", "dpm++", "ddim"]
Spacing = Literal["model", "leading", "trailing"]
TrainingMethod = Literal["b-lora", "consislora", "consislora-style", "dreambooth", "styledrop", "ziplora"]
MAX_PICTURES = 10
FAST_SAMPLER_STEPS = 20


class Training(Value):
    always_in_id = ("steps", "rank", "lr", "batch", "seed", "blocks", "prompt")

    steps: Annotated[int, Field(ge=1, le=20_000)] = 1000
    rank: Annotated[int, Field(ge=1, le=512)] = 64
    lr: Annotated[float, Field(gt=0, le=1, title="learning rate (lr)")] = 5e-5
    batch: Annotated[int, Field(ge=1, le=16)] = 1
    seed: Seed = 0
    blocks: Annotated[tuple[Block, ...], Field(min_length=1)] = (CONTENT, STYLE)
    prompt: Text = "A [v]"  # `[v]` stands for the picture's trigger.
    method: TrainingMethod = "b-lora"
    noise_steps: Annotated[int, Field(ge=0)] = 0  # ConsisLoRA's first ones, before its own loss takes over.
    captions: tuple[Text, ...] = ()  # A prompt for each picture, in place of the one for all.

    @property
    def whole(self) -> bool:
        """Whether it learns a picture in all of the UNet, with no content block and no style block."""
        return self.method in ("dreambooth", "styledrop", "ziplora")

    def beside(self, usual: "Training") -> str:
        """How its numbers differ from the usual ones."""
        forms = {"steps": "{} steps", "rank": "rank {}", "lr": "rate {:g}"}
        return ", ".join(
            form.format(getattr(self, n)) for n, form in forms.items() if getattr(self, n) != getattr(usual, n)
        )

    @field_validator("blocks")
    @classmethod
    def _in_order(cls, blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        return tuple(sorted(set(blocks)))


class Sampling(Value):
    always_in_id = ("sampler", "steps", "guidance")

    sampler: Annotated[Sampler, Setting("Sampler", "euler is the paper's, and dpm++ needs only 20 steps")] = "euler"
    steps: Annotated[int, Field(ge=1, le=500), Setting("Steps", "How many the drawing takes")] = 50
    guidance: Annotated[float, Field(ge=0, le=30), Setting("Guidance", "How closely the words are followed")] = 5.0
    spacing: Annotated[Spacing, Setting("Timesteps", "Lightning and Turbo models need trailing ones")] = "model"

    def using(self, sampler: Sampler | None) -> "Sampling":
        """These settings under another sampler. The point of DPM++ is that it needs fewer steps."""
        steps = min(self.steps, FAST_SAMPLER_STEPS) if sampler == "dpm++" else self.steps
        return self.overridden(sampler=sampler, steps=steps)


DRAFT_SAMPLING = Sampling(steps=8, guidance=1, spacing="trailing")


class Companion(Value):
    """A further model that a base model can work with. It is downloaded when it is first used."""

    name: str
    source: str  # A hub id, or a folder. In a `blora.json` that may be relative.
    file: str = ""  # Its weights, where diffusers would not find them by itself.
    gigabytes: float = 0


SDXL_COMPANIONS = {
    "draft": Companion(
        name="SDXL-Lightning",
        source="ByteDance/SDXL-Lightning",
        file="sdxl_lightning_8step_lora.safetensors",
        gigabytes=0.4,
    ),
    "controlnet": Companion(
        name="diffusers/controlnet-canny-sdxl-1.0",
        source="diffusers/controlnet-canny-sdxl-1.0",
        file="diffusion_pytorch_model.fp16.safetensors",
        gigabytes=2.5,
    ),
    "ip_adapter": Companion(
        name="IP-Adapter", source="h94/IP-Adapter", file="sdxl_models/ip-adapter_sdxl_vit-h.safetensors", gigabytes=0.7
    ),
    "image_encoder": Companion(  # Not the one beside that file, which is ViT-bigG.
        name="CLIP ViT-H", source="h94/IP-Adapter", file="models/image_encoder/model.safetensors", gigabytes=2.5
    ),
}


class Profile(Value):
    """What suits a model: the contents of `blora.json` in its folder."""

    side: Annotated[int, Field(ge=32, le=2048)] = 1024
    square_only: bool = False
    finish: bool = False  # Whether its small pictures are painted up to full size.
    training: Training = Training()
    sampling: Sampling = Sampling()
    note: str = ""
    subjects: tuple[str, ...] = ("backpack", "teapot", "bicycle", "lighthouse")
    materials: tuple[str, ...] = ("gold", "wood", "glass", "wool", "steel")
    draft: Companion | None = None  # A LoRA for `DRAFT_SAMPLING`.
    controlnet: Companion | None = None  # For Canny edges.
    ip_adapter: Companion | None = None
    image_encoder: Companion | None = None  # The IP-Adapter's.

    @property
    def companions(self) -> dict[str, Companion]:
        return {role: companion for role in SDXL_COMPANIONS if (companion := getattr(self, role))}
