"""A picture that a result is laid over, which need not have been learned."""

from typing import Annotated

from pydantic import Field

from .framing import View
from .value import Digest, Text, Value

KEEP_LAYOUT = 0.7  # For a source that is not learned.
MOST_KEPT = 0.6  # Of the steps, that the slider's far end leaves out.


class Mask(Value):
    """White is restyled and black is kept. A file with transparency is white wherever it is opaque."""

    file: Digest
    inverted: bool = False

    def key_for(self, view: View) -> str:
        return view.key if self.file == view.upload else mask_key(view.upload, self.file)


class Source(Value):
    card: Digest
    name: Text
    view: View
    edges: Annotated[float, Field(ge=0, le=2)] = 0.0  # ControlNet's scale.
    img2img_strength: Annotated[float, Field(gt=0, le=1, alias="redraw", title="redraw")] = 1.0
    controlnet: Text = ""  # Its name.
    mask: Mask | None = None
    transparent: bool = False  # Whether the result has the source's transparency.

    @property
    def keep_layout(self) -> float:
        return min(round((1 - self.img2img_strength) / MOST_KEPT, 4), 1)

    @property
    def steers(self) -> bool:
        """Whether the model's drawing follows it in any way."""
        return bool(self.edges or self.img2img_strength < 1 or self.mask)

    @property
    def masked_by_itself(self) -> bool:
        return bool(self.mask and self.mask.file == self.view.upload)

    @property
    def mask_key(self) -> str | None:
        return self.mask.key_for(self.view) if self.mask else None

    @property
    def keys(self) -> list[str]:
        """The library's files that it needs."""
        return list(filter(None, [self.view.key, self.mask_key]))


def mask_key(upload: str, mask: str) -> str:
    """A mask goes when its picture does."""
    return f"masks/{upload}-{mask}"


def steps_taken(steps: int, img2img_strength: float) -> int:
    return max(int(steps * img2img_strength), 1)
