"""The one description of a result, and the PNG that carries it."""

import math
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from PIL import Image
from PIL.PngImagePlugin import PngImageFile
from pydantic import Field, model_validator

from ..errors import InputError
from .adapter import Trigger
from .blocks import STYLE, Block
from .credits import Credits
from .delivery import noted_png
from .framing import SIDE, Crop, Share, Size, View
from .methods import DEFAULT_METHOD, METHODS, Method, MethodName
from .model_spec import ModelName
from .prompts import PLACEHOLDER, PRESETS, compose
from .settings import DRAFT_SAMPLING, AuxiliaryModel, Profile, Sampling
from .source import Source
from .value import Digest, Seed, Stored, Text, Value, digest

KEEP_COLOURS = 0.45  # The supplement advises 0.4 to 0.5.
Weight = Annotated[float, Field(ge=0, le=3, title="strength (alpha)")]
Side = Annotated[int, Field(ge=32, le=2048, multiple_of=8)]
ResultSide = Annotated[int, SIDE]
MOST_VARIATIONS = 30
BRUSH, PRESET = Field(ge=0.25, le=4), Field(ge=1, le=len(PRESETS))


def random_seed() -> int:
    """Short enough to read in a caption and to type."""
    return secrets.randbelow(100_000)


class AdapterRef(Value):
    """Some blocks of one adapter, at one strength. With none it only names a picture, which need not be learned."""

    always_in_id = ("weight",)

    adapter: Digest
    name: Text
    trigger: Trigger
    blocks: tuple[Block, ...]
    weight: Weight = 1.0


class Finish(Value):
    """How a model's small picture is painted up to full size."""

    size: tuple[ResultSide, ResultSide]
    brush: Annotated[float, BRUSH] = 1.0
    pictures: dict[Digest, tuple[View, ...]] = {}  # By adapter. An imported one has none.


class LoraTerm(NamedTuple):
    """One block of one adapter, as it is added to the base model."""

    adapter: str
    block: Block
    weight: float


class Recipe(Stored):
    always_in_id = (
        "format",
        "content",
        "styles",
        "keep_colours",
        "prompt",
        "preset",
        "block_prompts",
        "negative",
        "seed",
        "sampling",
    )

    model: ModelName
    content: AdapterRef | None = None
    styles: Annotated[tuple[AdapterRef, ...], Field(max_length=8)] = ()
    keep_colours: Annotated[float, Field(ge=0, le=3)] = 0.0  # The weight of the content's own style block.
    prompt: Text = ""  # Empty for the paper's prompt.
    preset: Annotated[int, PRESET] = 1
    block_prompts: Annotated[dict[Block, Text], Field(title="block prompt")] = {}
    negative: Text = ""
    seed: Seed = 0
    size: tuple[Side, Side]  # What the model draws.
    sampling: Sampling = Sampling()
    finish: Finish | None = None
    draft: bool = False
    source: Source | None = None
    across: Share = 0.5
    down: Share = 0.5
    # What the model's picture is resized to.
    output_size: Annotated[tuple[ResultSide, ResultSide] | None, Field(alias="delivered", title="size")] = None
    variations: Annotated[tuple[Seed, ...], Field(max_length=MOST_VARIATIONS)] = ()  # Each turns the noise a little.
    method: MethodName = DEFAULT_METHOD.name
    merged: AdapterRef | None = None  # ZipLoRA's merge of the content and the style.
    references: tuple[View, ...] = ()  # The style's pictures, for a method that looks at them instead of learning them.
    aligned_with: Text = ""  # The prompt of a picture that is drawn beside it, and whose attention it shares.

    @model_validator(mode="after")
    def _has_what_it_names(self) -> Self:
        if not (self.refs or self.prompt.strip()):
            raise InputError("There is nothing to draw: give a content picture, a style picture or a prompt.")
        for prompt in (self.prompt, self.negative, self.aligned_with, *self.block_prompts.values()):
            if missing := self._missing(prompt):
                raise InputError(f"A prompt uses {missing}, but no {_ROLES[missing]} is given.")
        return self

    @property
    def id(self) -> str:
        """Equal for recipes that draw the same picture, whatever their adapters are called."""
        names = {"content": {"name"}, "source": {"name"}, "merged": {"name"}, "styles": {"__all__": {"name"}}}
        return digest(self.identity(exclude=names))

    @property
    def drawn_alike(self) -> str:
        """Equal also for recipes that differ only in what they call their method."""
        return self.but(method=DEFAULT_METHOD.name).id

    @property
    def by(self) -> Method:
        return METHODS[self.method]

    @property
    def refs(self) -> tuple[AdapterRef, ...]:
        return (self.content, *self.styles) if self.content else self.styles

    @property
    def adapters(self) -> list[AdapterRef]:
        """The adapters whose weights it needs."""
        return [part for part in (*self.refs, self.merged) if part and part.blocks]

    @property
    def card_ids(self) -> list[str]:
        ids = [part.adapter for part in (*self.refs, self.merged) if part]
        return [*ids, self.source.card] if self.source else ids

    @property
    def picture_keys(self) -> list[str]:
        """The library's pictures that the model is shown."""
        return [*(self.source.keys if self.source else ()), *(view.key for view in self.references)]

    @property
    def effective_sampling(self) -> Sampling:
        """How it is sampled. A draft keeps the settings that it would be drawn with in full."""
        return DRAFT_SAMPLING if self.draft else self.sampling

    @property
    def follows_edges(self) -> bool:
        return bool(self.source and self.source.edges)

    @property
    def framing(self) -> Crop:
        return Crop(across=self.across, down=self.down)

    @property
    def enlarged(self) -> bool:
        """Whether it is delivered so much larger than it is drawn that it needs new detail."""
        return bool(self.output_size) and math.prod(self.result_size) > 1.3 * math.prod(self.size)

    @property
    def result_size(self) -> Size:
        return self.finish.size if self.finish else self.output_size or self.size

    @property
    def megapixels(self) -> float:
        return math.prod(self.result_size) / 1e6

    @property
    def lora_terms(self) -> list[LoraTerm]:
        """The terms of the weighted sum that is added to the base model."""
        terms = [LoraTerm(part.adapter, block, part.weight) for part in self.refs for block in part.blocks]
        if self.merged and self.styles:
            terms += [LoraTerm(self.merged.adapter, block, self.styles[0].weight) for block in self.merged.blocks]
        if self.content and self.content.blocks:
            terms.append(LoraTerm(self.content.adapter, STYLE, self.keep_colours))
        return [term for term in terms if term.weight]

    @property
    def main_prompt(self) -> str:
        return self.prompt or compose("", content=bool(self.content), style=bool(self.styles))

    @property
    def main_text(self) -> str:
        return self.spelled(self.main_prompt)

    @property
    def block_texts(self) -> dict[Block, str]:
        """The text that each of the eight blocks is given."""
        preset = {block: text for block, text in PRESETS[self.preset].prompts.items() if not self._missing(text)}
        own = preset | self.block_prompts
        return {block: self.spelled(own[block]) if block in own else self.main_text for block in Block}

    @property
    def subject_id(self) -> str:
        """The card of what it is a picture of, if any."""
        return self.source.card if self.source else self.content.adapter if self.content else ""

    def auxiliary_models(self, profile: Profile) -> list[AuxiliaryModel]:
        """The auxiliary models that it is drawn with."""
        used = {"draft": self.draft, "controlnet": self.follows_edges}
        used |= dict.fromkeys(("ip_adapter", "image_encoder"), self.by.image_prompt)
        return [auxiliary for role, auxiliary in profile.auxiliary_models.items() if used[role]]

    def spelled(self, prompt: str) -> str:
        """The prompt with the triggers in place."""
        return PLACEHOLDER.sub(lambda found: self._triggers[found[0]], prompt)

    def for_tile(self, number: int, size: Size) -> Self:
        """The recipe by which one tile of its enlarged picture gets new detail."""
        return self.but(size=size, seed=(self.seed + number) % 2**63)

    def with_own_noise(self) -> Self:
        """In a matching set the seed is the reference's, so each other picture makes its own of it."""
        if self.aligned_with in ("", self.prompt):
            return self
        return self.but(seed=int(digest(str(self.seed), self.prompt), 16) % 2**63)

    def with_alpha(self, alpha: float) -> Self:
        """The same recipe with the first style at this strength, for timing a change of mix."""
        return self.but(styles=[*(first.but(weight=alpha) for first in self.styles[:1]), *self.styles[1:]])

    def in_style_colours(self) -> Self:
        """The same recipe without its other sources of colour: the content's own, and the words that W5 reads."""
        usual = compose("", content=bool(self.content), style=bool(self.styles))
        return self.but(keep_colours=0, block_prompts=self.block_prompts | {STYLE: usual})

    @property
    def has_own_colours(self) -> bool:
        """Whether a finish needs it drawn `in_style_colours` as well."""
        plain = self.in_style_colours()
        differs = plain.block_texts != self.block_texts or plain.lora_terms != self.lora_terms
        return bool(self.finish and self.styles and differs)

    def to_png(
        self, picture: Image.Image, seconds: float = 0, request: str = "", credits: Credits | None = None
    ) -> bytes:
        notes = {"blora": self.model_dump_json(), "blora-request": request, "blora-seconds": f"{seconds:.2f}"}
        return noted_png(picture, notes, credits)

    @classmethod
    def from_png(cls, path: Path) -> Self:
        try:
            with PngImageFile(path) as png:
                return cls.parse(png.info["blora"])
        except FileNotFoundError:
            raise InputError(f"{path.name} cannot be opened: there is no such file.") from None
        except (OSError, SyntaxError, ValueError, KeyError):
            raise InputError(f"{path.name} holds no recipe: only an unedited PNG from B-LoRA Studio does.") from None

    @property
    def _triggers(self) -> dict[str, str]:
        styles = " and ".join(dict.fromkeys(style.trigger for style in self.styles))
        return {"[c]": self.content.trigger if self.content else "", "[s]": styles}

    def _missing(self, prompt: str) -> str | None:
        return next((name for name in PLACEHOLDER.findall(prompt) if not self._triggers[name]), None)


def seconds_to_draw(path: Path) -> float:
    with suppress(ValueError):
        return float(note_in(path, "blora-seconds"))
    return 0


def note_in(path: Path, keyword: str) -> str:
    """One of the texts that `Recipe.to_png` writes, or nothing."""
    with suppress(OSError, SyntaxError, ValueError), PngImageFile(path) as png:
        return str(png.info.get(keyword, ""))
    return ""


_ROLES = {"[c]": "content", "[s]": "style"}
