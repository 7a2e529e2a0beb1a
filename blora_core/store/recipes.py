"""Makes recipes that suit one model from the cards of one library."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from ..errors import InputError
from ..values.adapter import imported_id, read_adapter
from ..values.blocks import STYLE
from ..values.model_spec import ModelSpec
from ..values.picture import Size, training_size
from ..values.recipe import Finish, Ingredient, Recipe, finish_size
from .card import Card
from .library import Library
from .output import Output

FINISH_SIDE, SAMPLE_SIDE = 1024, 256


@dataclass(frozen=True)
class Recipes:
    spec: ModelSpec
    library: Library

    def new(
        self,
        content: Ingredient | None = None,
        styles: Sequence[Ingredient] = (),
        *,
        size: Size | None = None,
        ratio: Size | None = None,
        finish: bool | None = None,
        **choices: Any,
    ) -> Recipe:
        """A recipe with the model's own settings wherever a choice is None. Its size follows the content's."""
        own_size = self._size(self.library.find_card(content.adapter) if content else None)
        usual = {"model": self.spec.model, "size": own_size, "sampling": self.spec.profile.sampling}
        recipe = Recipe.model_validate(usual | {"content": content, "styles": styles} | Recipe.own_choices(choices))
        if finish is None:
            finish = self.spec.profile.finish or choices.get("brush") is not None
        if ratio and not size:
            size = finish_size(ratio, FINISH_SIDE) if finish else training_size(ratio, self.spec.profile.side)
        return (self.finished(recipe, size) if finish else recipe.overridden(size=size)).with_choices(choices)

    def finished(self, recipe: Recipe, size: Size | None = None, side: int = FINISH_SIDE) -> Recipe:
        """The recipe with a finish from its cards' pictures. Without a size, it has the content's aspect."""
        self._check_finish()
        cards = self.library.find_cards(part.adapter for part in recipe.ingredients)
        pictures = {card.id: card.views for card in cards if card.views}
        subject = pictures.get(recipe.content.adapter) if recipe.content else None
        size = size or finish_size(self.library.shape(subject[0]) if subject else recipe.size, side)
        finish = recipe.finish or Finish(size=size)
        return recipe.but(finish=finish.but(size=size, pictures=pictures))

    def reconstruction(self, card: Card) -> Recipe:
        """All of an adapter's blocks, under the prompt that it was trained with, as the model alone draws them."""
        prompt, trigger = card.origin.prompt, card.origin.trigger
        unfinished = partial(self.new, size=self._size(card), finish=False)
        if card.blocks == (STYLE,):
            return unfinished(styles=[card.as_style()], prompt=prompt.replace(trigger, "[s]"))
        colours = float(STYLE in card.blocks)
        return unfinished(card.as_content(), keep_colours=colours, prompt=prompt.replace(trigger, "[c]"))

    def samples(self, card: Card) -> dict[str, Output]:
        """What a card shows of its adapter, by label."""
        stored = self.library.find_card(card.id)
        return _samples(self, stored) if stored else {}

    def _samples(self, card: Card) -> dict[str, Output]:
        with suppress(InputError):  # A card that cannot be drawn must not break the page that lists it.
            card.check_fit(self.spec)
            recipes = {"Redrawn": self.reconstruction(card)}
            if len(card.blocks) > 1 and STYLE in card.blocks:
                recipes["Content only"] = self.new(card.as_content(), finish=False)
                prompt = f"A {self.spec.profile.subjects[0]} in [s] style"
                recipes["Style only"] = self.new(styles=[card.as_style()], prompt=prompt, finish=False)
            if self.spec.profile.finish:
                recipes = {label: self.finished(recipe, side=SAMPLE_SIDE) for label, recipe in recipes.items()}
            return {label: Output.cell(recipe) for label, recipe in recipes.items()}
        return {}

    def relinked(self, recipe: Recipe) -> Recipe:
        """A stored recipe, with each adapter under the id that it has in this library."""
        ids = {part.adapter: self._id_here(part) for part in recipe.ingredients}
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
        if recipe.finish:
            self._check_finish()
            for part in recipe.ingredients:
                if not all(self.library.has(view.key) for view in recipe.finish.pictures.get(part.adapter, ())):
                    raise InputError(f"The finish needs the picture of {part.name}: add it again, or do without one.")

    def _check_finish(self) -> None:
        if not self.spec.profile.finish:
            raise InputError(f"The model {self.spec.model.name} draws its own detail: it has no finish and no brush.")

    def _size(self, card: Card | None) -> Size:
        learned_at = card.origin.size if card and card.made_for(self.spec) else None
        return learned_at or (self.spec.profile.side, self.spec.profile.side)

    def _id_here(self, part: Ingredient) -> str:
        """An adapter is known by what made it where it was learned, and by its weights where it was imported."""
        if self.library.find_card(part.adapter):
            return part.adapter
        for card in self.library.cards():
            if card.origin.trigger == part.trigger and self.library.has(card.key):
                with suppress(InputError):
                    adapter = read_adapter(self.library.path(card.key))
                    if part.adapter in (imported_id(adapter), card.origin.known and card.origin.id):
                        return card.id
        return part.adapter


_samples = lru_cache(maxsize=256)(Recipes._samples)  # The Library tab asks for a dozen cards' at every tick.
