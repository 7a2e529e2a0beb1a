"""What a person asks for, in their own terms. The page, the commands and the APIs only fill or edit this."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from ..errors import InputError
from ..store.card import Card
from ..values.adapter import Trigger
from ..values.blocks import Block
from ..values.declaration import ONE_OR_SEVERAL, Option, options_of
from ..values.framing import SIDE, Shape, Share, View
from ..values.methods import DEFAULT_METHOD, METHODS, Method, MethodName
from ..values.recipe import BRUSH, KEEP_COLOURS, MOST_VARIATIONS, PRESET, Weight
from ..values.settings import GUIDANCE, STEPS, Sampler, Spacing
from ..values.source import Mask
from ..values.training import B_LORA, Training
from ..values.value import Digest, Seed, Text, Value

COMPOSITION, FINISH, SAMPLING = "composition", "finish", "sampling"  # Groups of options.


def shared_strength(styles: int) -> float:
    """Blended styles share a strength of 1, unless they are given their own."""
    return 1 / styles


class Picture(Value):
    """One picture, several of one subject, or an adapter file. Its crop, mask and frame go wherever it goes."""

    card: Digest
    name: Text
    trigger: Trigger = "[v]"  # By this an exported adapter is found again in another library.
    views: tuple[View, ...] = ()  # Its originals, each with its crop.
    training: Training | None = None  # The settings that it is learned with. Each method makes its own of them.

    pinned: bool = False  # Whether B-LoRA is to draw with this very adapter, though another method learned it.
    mask: Mask | None = None
    across: Share = 0.5
    down: Share = 0.5
    flattened: bool = False  # Whether the result does without its transparency.

    @property
    def reframed(self) -> bool:
        return (self.across, self.down) != (0.5, 0.5)

    @classmethod
    def of(cls, card: Card) -> Self:
        training = card.origin.training if card.learned_here else None
        return cls(card=card.id, name=card.label, trigger=card.origin.trigger, views=card.views, training=training)

    @classmethod
    def exactly(cls, card: Card) -> Self:
        """That adapter itself, as when it is given as a file."""
        return cls.of(card).but(pinned=card.learned_by not in (B_LORA, None))


class Request(Value):
    """None leaves a thing to `resolve`. A field with an `Option` is also an option of the command and of both APIs."""

    content: Picture | None = None
    source: Picture | None = None  # Restyled as it lies, without being learned.
    styles: Annotated[tuple[Picture, ...], Field(max_length=8)] = ()

    words: Annotated[Text, Option("Words", "They are put into the usual prompt, as on the page", "TEXT")] = ""
    prompt: Annotated[Text, Option("Prompt", "[c] and [s] stand for the triggers (default: A [c] in [s] style)")] = ""
    alpha: Annotated[
        tuple[Weight, ...],
        ONE_OR_SEVERAL,
        Field(title="strength (alpha)"),
        Option("Style strength", "From 0 to 3, once for each style (default: 1 in all)"),
    ] = ()
    content_alpha: Annotated[float, Field(ge=0, le=3), Option("Content strength", "The weight of its block")] = 1.0
    keep_colours: Annotated[
        float,
        Field(ge=0, le=3),
        Option("Original colours", "The weight of the content's own style", bare=KEEP_COLOURS),
    ] = 0.0
    preset: Annotated[int, PRESET, Option("Preset", "The paper's prompts by block; 4 suits busy scenes")] = 1
    block_prompt: Annotated[
        dict[Block, Text], Option("A block's own prompt", "Repeat it for others", 'W4="A [c]"')
    ] = {}
    negative: Annotated[Text, Option("Negative prompt", "What to steer away from. It needs guidance above 1")] = ""
    seed: Annotated[Seed, Option("Seed", "The same one gives the same picture")] = 0
    variation: Annotated[
        tuple[Seed, ...],
        ONE_OR_SEVERAL,
        Option("Variation", "A small change, by its own seed. Repeat it to go on", "N"),
    ] = ()
    method: Annotated[
        MethodName,
        Option(
            "Method",
            "B-LoRA, or another paper's way. Closer likeness keeps more of the content",
            choices=tuple(METHODS),
        ),
    ] = DEFAULT_METHOD.name
    draft: Annotated[
        bool, Option("Draft", "A rougher picture in a tenth of the time, by SDXL-Lightning", negatable=True)
    ] = False

    size: Annotated[str, Option("Size", "The default is a megapixel in the content's aspect", "WxH|W:H")] = ""
    width: Annotated[int | None, SIDE, Option("Width", "In that ratio, or in the content's", "N")] = None
    # `edited` gives these two to the picture that is framed. They stay here only where there is none.
    across: Annotated[Share, Option("Framing across", "Which part another shape takes, from left to right")] = 0.5
    down: Annotated[Share, Option("Framing down", "The same from top to bottom")] = 0.5

    keep_layout: Annotated[
        float | None,
        Field(ge=0, le=1, title="keep composition"),
        Option("Keep composition", "It sets the next two; 0.7 for a source, else 0", "K", COMPOSITION),
    ] = None
    edges: Annotated[float | None, Option("Edges", "ControlNet's scale, on Canny edges", "S", COMPOSITION)] = None
    redraw: Annotated[float | None, Option("Redraw", "img2img's strength; 1 is noise alone", "R", COMPOSITION)] = None

    sampler: Annotated[
        Sampler | None, Option("Sampler", "euler is the paper's, and dpm++ needs only 20 steps", group=SAMPLING)
    ] = None
    steps: Annotated[int | None, STEPS, Option("Steps", "How many the drawing takes", group=SAMPLING)] = None
    guidance: Annotated[
        float | None, GUIDANCE, Option("Guidance", "How closely the words are followed", group=SAMPLING)
    ] = None
    spacing: Annotated[
        Spacing | None, Option("Timesteps", "Lightning and Turbo models need trailing ones", group=SAMPLING)
    ] = None

    brush: Annotated[float | None, BRUSH, Option("Brush size", "From faithful to painterly", group=FINISH)] = None
    no_finish: Annotated[bool, Option("No finish", "The model's own 128 px picture", group=FINISH)] = False

    tiled: bool = False  # Without the finish, whether the model reaches the size itself. Or else the size waits.
    aligned_with: Text = ""  # In a matching set, the prompt of the picture whose attention it shares.
    controlnet: Text = ""  # The name of one that it must have in place of the model's own.
    drawn_before: Text = ""  # A stored result's prompt, which is drawn again even if the model ignores its words.

    @property
    def by(self) -> Method:
        return METHODS[self.method]

    @property
    def subject(self) -> Picture | None:
        """The picture that is masked and framed."""
        return self.source or self.content

    @property
    def strengths(self) -> list[float]:
        """One for each style."""
        count = len(self.styles)
        return [*self.alpha, *[shared_strength(count)] * count][:count] if count else []

    @property
    def shape(self) -> Shape:
        return Shape.typed(self.size, self.width)

    def edited(self, **changes: Any) -> Self:
        """With these changes, and without what they stand in place of."""
        request = self.but(**self._superseded_by(changes) | changes)
        frame = {name: getattr(request, name) for name in ("across", "down") if name in changes}
        if frame and request.subject:
            return request.with_subject(request.subject.but(**frame)).but(across=0.5, down=0.5)
        return request

    def with_subject(self, picture: Picture) -> Self:
        return self.but(source=picture) if self.source else self.but(content=picture)

    def with_pictures(self, change: Callable[[Picture], Picture]) -> Self:
        content, source = (picture and change(picture) for picture in (self.content, self.source))
        return self.but(content=content, source=source, styles=[change(style) for style in self.styles])

    def with_strength(self, alpha: float) -> Self:
        """With the first style at this strength."""
        return self.but(alpha=[alpha, *self.strengths[1:]])

    def varied(self, seed: int) -> Self:
        return self.but(variation=[*self.variation, seed][-MOST_VARIATIONS:])

    def _superseded_by(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        superseded: dict[str, Any] = {}
        if changes.keys() & {"words", "prompt"}:
            superseded |= {"words": "", "prompt": ""}
        if "keep_layout" in changes:
            superseded |= {"edges": None, "redraw": None}
        if changes.get("size") and ":" not in changes["size"]:
            superseded["width"] = None
        if changes.get("width") and self.shape.size:
            superseded["size"] = "{}:{}".format(*self.shape.size)
        return superseded

    @field_validator("size", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        return "x".join(map(str, given)) if isinstance(given, list | tuple) else given

    @field_validator("block_prompt", mode="before")
    @classmethod
    def _by_block(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return given
        prompts = {}
        for text in given if isinstance(given, list | tuple) else [given]:
            block, equals, prompt = str(text).partition("=")
            if not equals or block.upper() not in Block.__members__:
                raise InputError(f'{text!r} is not a block from W0 to W7 and its prompt, like W4="A [c]"')
            prompts[block.upper()] = prompt
        return prompts

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if self.prompt and self.words:
            raise InputError("Give either words, which are put into the prompt, or a whole prompt.")
        Shape.typed(self.size, self.width)
        return self


OPTIONS = options_of(Request)
