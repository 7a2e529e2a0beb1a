"""The options of `blora stylize`, and the recipe that they come to."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator

from ..errors import InputError
from ..store.card import Card
from ..store.files import without_system_files
from ..studio import Studio
from ..values.blocks import Block
from ..values.framing import Shape
from ..values.prompts import compose
from ..values.recipe import DRAWING_SETTINGS, SETTINGS, AdapterRef, Recipe
from ..values.source import KEEP_LAYOUT, Composition, Source
from ..values.value import Value


class Options(Value):
    """None leaves a thing as the earlier recipe has it, or as is usual."""

    content: Path | None = None
    style: tuple[Path, ...] = ()
    source: Path | None = None
    mask: Path | None = None
    recipe: Path | None = None
    prompt: str | None = None
    words: str | None = None
    alpha: tuple[float, ...] = ()
    content_alpha: float | None = None
    block_prompt: dict[Block, str] = {}
    size: str | None = None
    width: int | None = None
    no_finish: bool = False
    keep_layout: float | None = None
    edges: float | None = None
    redraw: float | None = None
    invert_mask: bool = False
    controlnet: str | None = None
    variation: tuple[int, ...] = ()
    whole: bool = False
    content_trigger: str | None = None
    style_trigger: str | None = None
    settings: dict[str, Any] = {}  # Those of `SETTINGS`.

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        if unknown := given.keys() - set(NAMES):
            raise InputError(f"There is no option {min(unknown)}. The options are: {', '.join(NAMES)}.")
        made = {name: value for name, value in given.items() if value is not None}
        # True stands for an option that is given without its value.
        settings = {
            name: (SETTINGS[name].bare or True) if made[name] is True else made[name] for name in made.keys() & SETTINGS
        }
        return cls.model_validate({name: made[name] for name in made.keys() - SETTINGS} | {"settings": settings})

    @classmethod
    def among(cls, arguments: Namespace) -> Self:
        return cls.of({name: getattr(arguments, name, None) for name in NAMES})

    @property
    def inputs(self) -> list[Path]:
        named = list(filter(None, [self.content, *self.style, self.source, self.mask, self.recipe]))
        return [*named, *without_system_files(filter(Path.is_dir, named))]

    @field_validator("style", "alpha", "variation", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return given if isinstance(given, list | tuple) else [given]

    @field_validator("size", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        return "x".join(map(str, given)) if isinstance(given, list | tuple) else given

    @field_validator("block_prompt", mode="before")
    @classmethod
    def _by_block(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return given
        pairs = [str(text).partition("=") for text in (given if isinstance(given, list | tuple) else [given])]
        for block, equals, prompt in pairs:
            if not equals or block.upper() not in Block.__members__:
                raise InputError(
                    f'{block + equals + prompt!r} is not a block from W0 to W7 and its prompt, like W4="A [c]"'
                )
        return {block.upper(): prompt for block, _, prompt in pairs}


NAMES = [*(name for name in Options.model_fields if name != "settings"), *SETTINGS]


class Order:
    """Takes the options' files into a library once, and makes recipes of them."""

    def __init__(self, studio: Studio, options: Options) -> None:
        if options.prompt and options.words:
            raise InputError("Give either words, which are put into the prompt, or a whole prompt.")
        if options.no_finish and "brush" in options.settings:
            raise InputError("A brush is not allowed with no finish.")
        self.studio, self.options, self.shape = studio, options, Shape.typed(options.size, options.width)
        self.earlier = studio.recipes.relinked(Recipe.from_png(options.recipe)) if options.recipe else None
        self.notes: list[str] = []  # On what was left out of adapter files.
        self.content = self._card(options.content, options.content_trigger) if options.content else None
        self.styles = self._styles()

    def recipe(self, photo: Card | None = None) -> Recipe:
        """The earlier recipe, or the usual one, with whatever the options change. `photo` is one of a batch."""
        options, earlier, recipes = self.options, self.earlier, self.studio.recipes
        usually = bool(earlier.finish) if earlier else self.studio.spec.profile.finish
        finish = not options.no_finish and (usually or "brush" in options.settings)
        content = earlier.content if earlier else None
        content = self.content.as_content(content.weight if content else 1) if self.content else content
        content = content and content.overridden(weight=options.content_alpha)
        words = options.words and compose(options.words, content=bool(content), style=bool(self.styles))
        choices: dict[str, Any] = options.settings | {
            "prompt": words or options.prompt,
            "block_prompts": (earlier.block_prompts if earlier else {}) | options.block_prompt,
            "variations": (earlier.variations if earlier else ()) + options.variation,
            "source": self._source(photo, content, finish=finish),
        }
        if not earlier:
            return recipes.new(content, self.styles, shape=self.shape, finish=finish, **choices)
        recipe = earlier.but(content=content, styles=self.styles, **{"source": None} | Recipe.own_choices(choices))
        if recipe.method != earlier.method or (recipe.method != "b-lora" and (options.content or options.style)):
            recipe = recipes.by_method(recipe, recipe.method)
        another_subject = photo or options.source or (options.content and finish)
        if self.shape.given or another_subject or recipe.method != earlier.method or finish != bool(earlier.finish):
            recipe = recipes.shaped(recipe, self.shape, finish=finish)
        elif finish and options.style:
            recipe = recipes.finished(recipe, Shape(size=earlier.result_size))
        return recipe.with_choices({name: choices.get(name) for name in DRAWING_SETTINGS})

    def _styles(self) -> Sequence[AdapterRef]:
        options, styles = self.options, self.earlier.styles if self.earlier else ()
        if options.style:
            weights = [style.weight for style in styles] + [1 / len(options.style)] * len(options.style)
            cards = [self._card(path, options.style_trigger) for path in options.style]
            styles = tuple(card.as_style(weight) for card, weight in zip(cards, weights, strict=False))
        if not (options.alpha and styles):
            return styles
        if len(options.alpha) != len(styles):
            raise InputError(f"Give one --alpha for each of the {len(styles)} styles.")
        return [style.but(weight=alpha) for style, alpha in zip(styles, options.alpha, strict=True)]

    def _source(self, photo: Card | None, content: AdapterRef | None, *, finish: bool) -> Source | None:
        """The photo, or else the earlier recipe's source, or else the content's own picture if it is called for."""
        options, studio = self.options, self.studio
        before = self.earlier.source if self.earlier else None
        if options.source and not photo:
            photo = studio.intake.pictures([options.source], studio.spec.profile.training)
        if photo:
            return studio.recipes.source(photo, self._composition(photo, before.keep_layout if before else KEEP_LAYOUT))
        if before and not options.content:
            card = studio.library.find_card(before.card)
            return studio.recipes.composed(before, self._composition(card)) if card else before
        card = studio.library.find_card(content.adapter) if content else None
        asked = self._composition(card, before.keep_layout if before else None)
        if not card and asked.needs_a_picture:
            raise InputError("There is no composition to keep: give a source, or a content picture.")
        return studio.recipes.own_source(card, asked, finish=finish) if card else None

    def _composition(self, card: Card | None, keep_layout: float | None = None) -> Composition:
        options = self.options
        asked = Composition(keep_layout=keep_layout, edges=options.edges, redraw=options.redraw)
        if options.mask:
            if not (card and card.uploads):
                raise InputError("A mask needs a picture: give a source, or a content picture.")
            asked = asked.but(mask=self.studio.intake.mask(options.mask, card, inverted=options.invert_mask))
        return asked.overridden(keep_layout=options.keep_layout)

    def _card(self, path: Path, trigger: str | None) -> Card:
        baseline = self.options.settings.get("method") in ("controlnet", "styledrop", "style-aligned")
        card = card_of(self.studio, path, trigger, whole=self.options.whole or baseline)
        if card.left_out:
            self.notes.append(f"{path.name}: {card.left_out}")
        return card


def card_of(studio: Studio, path: Path, trigger: str | None = None, *, whole: bool = False) -> Card:
    """A folder is several pictures of one subject, or a moodboard."""
    if not path.is_dir():
        return studio.intake.files([path], trigger=trigger, whole=whole)
    return studio.intake.pictures(without_system_files([path]), studio.spec.profile.training, name=path.resolve().name)
