"""Makes recipes that suit one model from the cards of one library."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from ..errors import InputError
from ..values.blocks import STYLE
from ..values.framing import Shape, Size, bounded_size
from ..values.methods import why_not
from ..values.model_spec import ModelSpec
from ..values.recipe import AdapterRef, Finish, Recipe
from ..values.source import MOST_KEPT, Composition, Source
from .card import Card
from .library import Library
from .methods import Conversion
from .output import Output

FINISH_SIDE, SAMPLE_SIDE = 1024, 256


@dataclass(frozen=True)
class Recipes:
    spec: ModelSpec
    library: Library
    derived: dict[str, Card] = field(default_factory=dict, compare=False)  # What its recipes' methods add, unsaved.

    def find_card(self, card_id: str) -> Card | None:
        return self.derived.get(card_id) or self.library.find_card(card_id)

    def card(self, card_id: str) -> Card:
        return self.derived.get(card_id) or self.library.card(card_id)

    def by_method(self, recipe: Recipe, method: str) -> Recipe:
        return Conversion(self, recipe.but(method=method)).converted()

    def new(
        self,
        content: AdapterRef | None = None,
        styles: Sequence[AdapterRef] = (),
        *,
        shape: Shape = Shape(),
        size: Size | None = None,
        finish: bool | None = None,
        **choices: Any,
    ) -> Recipe:
        """A recipe with the model's own settings wherever a choice is None. Its size follows the content's."""
        usual = {"model": self.spec.model, "size": self._size(None), "sampling": self.spec.profile.sampling}
        recipe = Recipe.model_validate(usual | {"content": content, "styles": styles} | Recipe.own_choices(choices))
        if finish is None:
            finish = self.spec.profile.finish or choices.get("brush") is not None
        shape = shape.overridden(size=size)
        recipe = self.shaped(recipe, shape, finish=finish).with_choices(choices)
        return (
            self.shaped(self.by_method(recipe, recipe.method), shape, finish=finish)
            if recipe.method != "b-lora"
            else recipe
        )

    def shaped(self, recipe: Recipe, shape: Shape, *, finish: bool) -> Recipe:
        """A size that the model can draw is drawn as it is. Any other is drawn at the model's own, and resized."""
        card = self.find_card(recipe.content.adapter) if recipe.content else None
        recipe, side = recipe.but(size=self._size(card), output_size=None), self.spec.profile.side
        if finish:
            return self.finished(recipe, shape)
        recipe = recipe.but(finish=None)
        if shape.size and (self.spec.profile.square_only or all(n % 8 == 0 and n <= 2048 for n in shape.size)):
            return recipe.but(size=shape.size)
        original = self.library.shape(recipe.source.view) if recipe.source else recipe.size
        if not shape.given and (self.spec.profile.square_only or not recipe.source):
            return recipe
        wanted = recipe.but(output_size=shape.of(original, side)).result_size
        drawn = bounded_size(wanted, side, longest=2048, step=8)
        return recipe.but(size=drawn, output_size=wanted if wanted != drawn else None)

    def finished(self, recipe: Recipe, shape: Shape = Shape(), side: int = FINISH_SIDE) -> Recipe:
        """The recipe with a finish from its cards' pictures."""
        self._check_finish()
        cards = filter(None, (self.find_card(part.adapter) for part in recipe.refs))
        pictures = {card.id: card.views for card in cards if card.views}
        subject = (
            [recipe.source.view] if recipe.source else pictures.get(recipe.content.adapter if recipe.content else "")
        )
        size = shape.of(self.library.shape(subject[0]) if subject else recipe.size, side)
        return recipe.but(finish=(recipe.finish or Finish(size=size)).but(size=size, pictures=pictures))

    def source(self, card: Card, composition: Composition = Composition()) -> Source:
        """A card's first picture, to be restyled as it lies."""
        if not card.uploads:
            raise InputError(f"{card.name} came without its picture, so it has no composition to keep.")
        view = card.views[0].but(shape=None)
        return self.composed(Source(card=card.id, name=card.label, view=view), composition)

    def composed(self, source: Source, asked: Composition) -> Source:
        controlnet = self.spec.profile.controlnet
        if asked.keep_layout is not None:
            source = source.but(
                edges=asked.keep_layout if controlnet else 0,
                img2img_strength=round(1 - MOST_KEPT * asked.keep_layout, 6),
            )
        source = source.overridden(edges=asked.edges, img2img_strength=asked.redraw, mask=asked.mask)
        fills_the_gaps = source.masked_by_itself and source.mask and source.mask.inverted
        transparent = self.library.is_cutout(source.view) and not fills_the_gaps
        name = (source.controlnet or (controlnet.name if controlnet else "")) if source.edges else ""
        return source.but(transparent=transparent, controlnet=name)

    def own_source(self, content: Card, asked: Composition, *, finish: bool) -> Source | None:
        """The content's picture, where anything calls for it. Without that, a result is exactly the paper's."""
        cutout = finish and content.views and self.library.is_cutout(content.views[0])
        return self.source(content, asked) if asked.needs_a_picture or cutout else None

    def reconstruction(self, card: Card) -> Recipe:
        """All of an adapter's blocks, under the prompt that it was trained with, as the model alone draws them."""
        prompt, trigger = card.origin.prompt, card.origin.trigger
        unfinished = partial(self.new, size=self._size(card), finish=False)
        if card.blocks == (STYLE,):
            return unfinished(styles=[card.as_style()], prompt=prompt.replace(trigger, "[s]"))
        colours = float(STYLE in card.blocks and not card.origin.whole)
        return unfinished(card.as_content(), keep_colours=colours, prompt=prompt.replace(trigger, "[c]"))

    def samples(self, card: Card) -> dict[str, Output]:
        """What a card shows of its adapter, by label."""
        stored = self.library.find_card(card.id)
        return _samples(self, stored) if stored else {}

    def _samples(self, card: Card) -> dict[str, Output]:
        with suppress(InputError):  # A card that cannot be drawn must not break the page that lists it.
            card.check_fit(self.spec)
            recipes = {"Redrawn": self.reconstruction(card)}
            if len(card.blocks) > 1 and STYLE in card.blocks and not card.origin.whole:
                recipes["Content only"] = self.new(card.as_content(), finish=False)
                prompt = f"A {self.spec.profile.subjects[0]} in [s] style"
                recipes["Style only"] = self.new(styles=[card.as_style()], prompt=prompt, finish=False)
            if self.spec.profile.finish:
                recipes = {label: self.finished(recipe, side=SAMPLE_SIDE) for label, recipe in recipes.items()}
            return {label: Output.cell(recipe) for label, recipe in recipes.items()}
        return {}

    def relinked(self, recipe: Recipe) -> Recipe:
        """A stored recipe, with each adapter under the id that it has in this library."""
        ids = {
            part.adapter: part.adapter if part.adapter in self.derived else self.library.id_of(part)
            for part in recipe.refs
        }
        content = recipe.content and recipe.content.but(adapter=ids[recipe.content.adapter])
        styles = [style.but(adapter=ids[style.adapter]) for style in recipe.styles]
        finish = recipe.finish
        if finish:
            finish = finish.but(pictures={ids.get(old, old): views for old, views in finish.pictures.items()})
        return recipe.but(content=content, styles=styles, finish=finish)

    def check(self, recipe: Recipe) -> None:
        profile, name = self.spec.profile, self.spec.model.name
        if recipe.model.id != self.spec.model.id:
            raise InputError(f"This recipe was made with the model {recipe.model.name}, not with this {name}.")
        if profile.square_only and recipe.size != (profile.side, profile.side):
            raise InputError(f"By itself, the model {name} draws only at the size {profile.side}x{profile.side}.")
        if recipe.draft and not profile.draft:
            raise InputError(f"The model {name} has no few-step LoRA, so it cannot draw a draft.")
        if recipe.draft and recipe.aligned_with:
            raise InputError("A picture of a matching set cannot be drawn as a draft.")
        if problem := why_not(recipe.method, profile):
            raise InputError(problem)
        if not all(self.library.has(view.key) for view in recipe.references):
            raise InputError(f"{recipe.styles[0].name} is not in this library: add its picture again.")
        if recipe.source:
            self._check_source(recipe.source)
        if recipe.finish:
            self._check_finish()
            for part in recipe.refs:
                if not all(self.library.has(view.key) for view in recipe.finish.pictures.get(part.adapter, ())):
                    raise InputError(f"The finish needs the picture of {part.name}: add it again, or do without one.")

    def _check_source(self, source: Source) -> None:
        controlnet = self.spec.profile.controlnet
        if not all(map(self.library.has, source.keys)):
            raise InputError(f"{source.name}, or its mask, is not in this library: add it again.")
        if source.edges and not (controlnet and controlnet.name == source.controlnet):
            wanted = f"the ControlNet {source.controlnet}" if source.controlnet else "a ControlNet"
            raise InputError(
                f"Following edges takes {wanted}, which {self.spec.model.name} lacks. Give it with --controlnet."
            )

    def _check_finish(self) -> None:
        if not self.spec.profile.finish:
            raise InputError(f"The model {self.spec.model.name} draws its own detail: it has no finish and no brush.")

    def _size(self, card: Card | None) -> Size:
        learned_at = card.origin.size if card and card.made_for(self.spec) else None
        return learned_at or (self.spec.profile.side, self.spec.profile.side)


_samples = lru_cache(maxsize=256)(Recipes._samples)  # The Library tab asks for a dozen cards' at every tick.
