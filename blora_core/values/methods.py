"""The ways of giving one picture another's style, and what each has learned. docs/methods.md compares them."""

from typing import Literal

from .blocks import CONTENT, STYLE, Block
from .settings import Profile, Training, TrainingMethod

Method = Literal["b-lora", "consislora", "instant", "controlnet", "ziplora", "styledrop", "style-aligned"]
NAMES: dict[str, str] = {
    "b-lora": "B-LoRA",
    "consislora": "Closer likeness",
    "consislora-style": "Closer likeness, as a style",
    "instant": "Instant",
    "controlnet": "DreamBooth with ControlNet",
    "dreambooth": "DreamBooth",
    "ziplora": "ZipLoRA",
    "styledrop": "StyleDrop",
    "style-aligned": "StyleAligned",
}
STYLE_PROMPT = "A picture in [v] style"
# A step's time against B-LoRA's, and the free GiB that SDXL needs for it. Both are from `benchmarks/methods.py`.
STEP_COST: dict[str, float] = {"dreambooth": 1.3, "styledrop": 1.3, "ziplora": 4.1}
LEAST_GIB: dict[str, float] = {"dreambooth": 8, "controlnet": 8, "styledrop": 8, "ziplora": 8, "style-aligned": 8}


def training_by(method: TrainingMethod, usual: Training) -> Training:
    """Each paper's settings, in proportion to those that suit the model for B-LoRA: 1000 steps at 5e-5 on SDXL."""
    steps, lr, own = usual.steps, usual.lr, usual.but(method=method, blocks=(CONTENT, STYLE))
    match method:
        case "consislora":
            return own.but(steps=steps + steps // 2, noise_steps=steps // 2, lr=4 * lr)
        case "consislora-style":
            return own.but(lr=2 * lr, prompt="An image in the style of [v]")
        case "dreambooth":
            return own.but(blocks=tuple(Block))
        case "styledrop":
            return own.but(blocks=tuple(Block), steps=max(steps * 2 // 5, 1), lr=4 * lr, prompt=STYLE_PROMPT)
        case "ziplora":
            return own.but(blocks=tuple(Block), steps=max(steps // 10, 1), batch=1)
    return own


def first_phase(style: Training) -> Training:
    """What ConsisLoRA learns of a picture before its style."""
    return training_by("consislora", style.but(lr=style.lr / 2, prompt=Training().prompt))


def why_not(method: Method, profile: Profile) -> str:
    """Empty if the model has all that the method needs."""
    if method == "instant" and not (profile.ip_adapter and profile.image_encoder):
        return "Instant cannot be used: this model has no IP-Adapter."
    if method == "controlnet" and not profile.controlnet:
        return f"{NAMES[method]} cannot be used: this model has no ControlNet."
    return ""
