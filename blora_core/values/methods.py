"""One object for each way of giving one picture another's style. docs/methods.md compares them."""

from dataclasses import dataclass
from typing import Annotated

from . import training
from .settings import Profile, Sampler, Sampling
from .training import TrainingMethod
from .value import one_of


@dataclass(frozen=True)
class Method:
    name: str  # As commands take it and files store it.
    label: str
    # How its adapters are learned.
    content: TrainingMethod | None = None  # Without one, the content's edges are followed.
    style: TrainingMethod | None = None  # Without one, a guide looks at the style's pictures.
    merge: TrainingMethod | None = None  # Of those two into the one that it draws with.
    # How it draws.
    edges: float = 0  # ControlNet's scale for a content that is not learned.
    image_prompt: bool = False  # Its guide is the IP-Adapter, on all of the style's pictures.
    shared_attention: bool = False  # Its guide draws beside the inversion of the style's first picture.
    sampler: Sampler | None = None  # The only one that it works with.
    guidance: float | None = None  # Its paper's, for a model that takes guidance.
    # What it needs.
    needs: tuple[str, ...] = ()  # Of `Profile.auxiliary_models`.
    least_gib: float = 0  # Free on the card, for SDXL.

    @property
    def takes_one_style(self) -> bool:
        return bool(self.merge or not self.style)

    def why_not(self, profile: Profile) -> str:
        """Why a model cannot do it, or nothing if it can."""
        if all(role in profile.auxiliary_models for role in self.needs):
            return ""
        return f"{self.label} cannot be used: this model has no {_LACKING[self.needs[0]]}."

    def sampling(self, usual: Sampling) -> Sampling:
        """The settings that it draws with unless it is told otherwise, given the model's own."""
        return usual.overridden(sampler=self.sampler, guidance=self.guidance if usual.guidance > 1 else None)


_LACKING = {"ip_adapter": "IP-Adapter", "controlnet": "ControlNet"}

DEFAULT_METHOD = Method("b-lora", "B-LoRA", training.B_LORA, training.B_LORA)
PREVIEW_METHOD = Method("instant", "Instant", edges=0.6, image_prompt=True, needs=("ip_adapter", "image_encoder"))
_OTHERS = (
    Method("consislora", "Closer likeness", training.CONSISLORA, training.CONSISLORA_STYLE),
    PREVIEW_METHOD,
    Method(
        "controlnet",
        "DreamBooth with ControlNet",
        style=training.DREAMBOOTH,
        edges=0.5,
        needs=("controlnet",),
        least_gib=8,
    ),
    Method("ziplora", "ZipLoRA", training.DREAMBOOTH, training.DREAMBOOTH, merge=training.ZIPLORA, least_gib=8),
    Method("styledrop", "StyleDrop", training.DREAMBOOTH, training.STYLEDROP, least_gib=8),
    Method(
        "style-aligned",
        "StyleAligned",
        training.DREAMBOOTH,
        shared_attention=True,
        sampler="ddim",
        guidance=10,
        least_gib=8,
    ),
)
METHODS = {method.name: method for method in (DEFAULT_METHOD, *_OTHERS)}
MethodName = Annotated[str, one_of(METHODS)]


def usable_methods(profile: Profile) -> list[Method]:
    return [method for method in METHODS.values() if not method.why_not(profile)]
