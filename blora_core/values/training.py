"""How an adapter is learned: its settings, and one object for each paper's way of training."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from pydantic import Field, field_validator

from .blocks import CONTENT, STYLE, Block
from .value import Seed, Text, Value, one_of

MAX_PICTURES = 10
USUAL_PROMPT, STYLE_PROMPT = "A [v]", "A picture in [v] style"  # `[v]` stands for the picture's trigger.


@dataclass(frozen=True)
class TrainingMethod:
    """Its steps and rate are multiples of those that suit the model for B-LoRA: 1000 steps at 5e-5 on SDXL."""

    name: str  # As files store it.
    label: str
    steps: Fraction = Fraction(1)
    noise_steps: Fraction = Fraction(0)
    lr: float = 1
    batch: int | None = None
    prompt: str | None = None
    style_prompt: str | None = None  # In place of that, for a picture that is learned as a style.
    whole: bool = False  # Whether it learns a picture in all of the UNet, with no content block and no style block.
    captioned: bool = False  # Whether an earlier result is learned under the prompt that it was drawn with.
    first_phase: "TrainingMethod | None" = None  # What must be learned of the same pictures before it.
    # From `benchmarks/methods.py`: a step's time against B-LoRA's, and the free GiB that SDXL needs.
    step_cost: float = 1
    least_gib: float = 0

    def settings(self, usual: "Training", *, as_style: bool = False) -> "Training":
        """The paper's own settings, given the model's for B-LoRA."""
        return usual.overridden(
            method=self.name,
            blocks=tuple(Block) if self.whole else (CONTENT, STYLE),
            steps=max(int(usual.steps * self.steps), 1),
            noise_steps=int(usual.steps * self.noise_steps),
            lr=usual.lr * self.lr,
            batch=self.batch,
            prompt=(as_style and self.style_prompt) or self.prompt,
        )

    def first_phase_of(self, training: "Training") -> "Training | None":
        if not self.first_phase:
            return None
        return self.first_phase.settings(training.but(lr=training.lr / self.lr, prompt=USUAL_PROMPT))


B_LORA = TrainingMethod("b-lora", "B-LoRA")
CONSISLORA = TrainingMethod("consislora", "Closer likeness", steps=Fraction(3, 2), noise_steps=Fraction(1, 2), lr=4)
CONSISLORA_STYLE = TrainingMethod(
    "consislora-style",
    "Closer likeness, as a style",
    lr=2,
    prompt="An image in the style of [v]",
    first_phase=CONSISLORA,
)
DREAMBOOTH = TrainingMethod(
    "dreambooth", "DreamBooth", style_prompt=STYLE_PROMPT, whole=True, step_cost=1.3, least_gib=8
)
STYLEDROP = TrainingMethod(
    "styledrop",
    "StyleDrop",
    steps=Fraction(2, 5),
    lr=4,
    prompt=STYLE_PROMPT,
    whole=True,
    captioned=True,
    step_cost=1.3,
    least_gib=8,
)
ZIPLORA = TrainingMethod("ziplora", "ZipLoRA", steps=Fraction(1, 10), batch=1, whole=True, step_cost=4.1, least_gib=8)

TRAINING_METHODS = {one.name: one for one in (B_LORA, CONSISLORA, CONSISLORA_STYLE, DREAMBOOTH, STYLEDROP, ZIPLORA)}
# Those that `blora train` offers. Of two phases it writes the last, whose file serves as a content and as a style.
FILE_METHODS = {(one.first_phase or one).name: one for one in (B_LORA, CONSISLORA_STYLE, DREAMBOOTH, STYLEDROP)}


class Training(Value):
    """Every default is the paper's."""

    always_in_id = ("steps", "rank", "lr", "batch", "seed", "blocks", "prompt")

    steps: Annotated[int, Field(ge=1, le=20_000)] = 1000
    rank: Annotated[int, Field(ge=1, le=512)] = 64
    lr: Annotated[float, Field(gt=0, le=1, title="learning rate (lr)")] = 5e-5
    batch: Annotated[int, Field(ge=1, le=16)] = 1
    seed: Seed = 0
    blocks: Annotated[tuple[Block, ...], Field(min_length=1)] = (CONTENT, STYLE)
    prompt: Text = USUAL_PROMPT
    method: Annotated[str, one_of(TRAINING_METHODS)] = B_LORA.name
    noise_steps: Annotated[int, Field(ge=0)] = 0  # ConsisLoRA's first ones, before its own loss takes over.
    captions: tuple[Text, ...] = ()  # A prompt for each picture, in place of the one for all.

    @property
    def by(self) -> TrainingMethod:
        return TRAINING_METHODS[self.method]

    def differences_from(self, usual: "Training") -> str:
        """Its steps, rank and rate in words, where they are not the usual ones."""
        forms = {"steps": "{} steps", "rank": "rank {}", "lr": "rate {:g}"}
        changed = (name for name in forms if getattr(self, name) != getattr(usual, name))
        return ", ".join(forms[name].format(getattr(self, name)) for name in changed)

    @field_validator("blocks")
    @classmethod
    def _in_order(cls, blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        return tuple(sorted(set(blocks)))
