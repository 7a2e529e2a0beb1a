"""Scheduler a recipe of B-LoRA's into another method's, with the cards that this has to learn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError
from ..values.methods import NAMES, training_by, why_not
from ..values.recipe import AdapterRef, Recipe
from ..values.source import KEEP_LAYOUT, Composition
from ..values.training import STYLE_PROMPT
from .card import Card

if TYPE_CHECKING:
    from .recipes import Recipes

INSTANT_EDGES, BASELINE_EDGES, ALIGNED_GUIDANCE = 0.6, 0.5, 10


@dataclass(frozen=True)
class Conversion:
    """Converting a recipe that is already its method's changes nothing."""

    recipes: "Recipes"
    recipe: Recipe

    def converted(self) -> Recipe:
        recipe = self.recipe
        if problem := why_not(recipe.method, self.recipes.spec.profile):
            raise InputError(problem)
        if recipe.method in ("ziplora", "style-aligned") and len(recipe.styles) != 1:
            raise InputError(f"{NAMES[recipe.method]} takes exactly one style.")
        ways = {
            "b-lora": lambda: self._learned("b-lora", "b-lora"),
            "consislora": lambda: self._learned("consislora", "consislora-style"),
            "styledrop": lambda: self._learned("dreambooth", "styledrop"),
            "controlnet": self._controlnet,
            "instant": self._instant,
            "ziplora": self._ziplora,
            "style-aligned": self._style_aligned,
        }
        return ways[recipe.method]()

    def _learned(self, content_by: str, style_by: str) -> Recipe:
        content = self.recipe.content
        return self.recipe.but(
            content=content and self._card(content, content_by).as_content(content.weight),
            styles=[self._card(style, style_by, style=True).as_style(style.weight) for style in self.recipe.styles],
            merged=None,
            references=(),
        )

    def _controlnet(self) -> Recipe:
        styles = [self._card(style, "dreambooth", style=True).as_style(style.weight) for style in self.recipe.styles]
        return self._by_edges(BASELINE_EDGES, styled=True).but(styles=styles, merged=None, references=())

    def _instant(self) -> Recipe:
        if len(self.recipe.styles) != 1:
            raise InputError("Instant takes one style: a picture, or a moodboard.")
        return self._looking_at(self._by_edges(INSTANT_EDGES, styled=False), pictures=None)

    def _style_aligned(self) -> Recipe:
        recipe, profile = self.recipe, self.recipes.spec.profile
        if recipe.draft or recipe.source:
            raise InputError("StyleAligned can neither draw a draft nor keep a composition.")
        content = recipe.content and self._card(recipe.content, "dreambooth").as_content(recipe.content.weight)
        usual = recipe.sampling.guidance == profile.sampling.guidance > 1
        sampling = recipe.sampling.but(sampler="ddim", guidance=ALIGNED_GUIDANCE if usual else recipe.sampling.guidance)
        prompt = self._prompt(content=bool(content), styled=False)
        return self._looking_at(recipe.but(content=content, prompt=prompt, sampling=sampling), pictures=1)

    def _ziplora(self) -> Recipe:
        recipe, (style,) = self.recipe, self.recipe.styles
        if not recipe.content:
            raise InputError("ZipLoRA takes a content as well.")
        subject, look = self._card(recipe.content, "dreambooth"), self._card(style, "dreambooth", style=True)
        if not (subject.learned_here and look.learned_here):
            raise InputError("ZipLoRA learns its merge from the two pictures, so it cannot take adapter files.")
        training = training_by("ziplora", self.recipes.spec.profile.training)
        pictures, parents = (subject.origin.pictures[0], look.origin.pictures[0]), (subject.origin, look.origin)
        origin = subject.origin.but(training=training, pictures=pictures, parents=parents)
        merge = Card(
            id=origin.id,
            name=f"{subject.name} + {look.name}",
            origin=origin,
            blocks=training.blocks,
            text_width=subject.text_width,
        )
        self.recipes.derived[merge.id] = merge
        parts = {
            "content": subject.named_only(),
            "styles": [look.named_only(style.weight)],
            "merged": merge.as_content(),
        }
        return recipe.but(**parts, references=())

    def _by_edges(self, edges: float, *, styled: bool) -> Recipe:
        """The content's picture is followed instead of learned."""
        recipe, source = self.recipe, self.recipe.source
        if recipe.content and not source:
            asked = (
                Composition(edges=edges)
                if self.recipes.spec.profile.controlnet
                else Composition(keep_layout=KEEP_LAYOUT)
            )
            source = self.recipes.source(self.recipes.card(recipe.content.adapter), asked)
        texts = {"prompt": self._prompt(content=False, styled=styled), "preset": 1}
        return recipe.but(content=None, source=source, **texts)

    def _looking_at(self, recipe: Recipe, pictures: int | None) -> Recipe:
        (style,) = recipe.styles
        card = self.recipes.card(style.adapter)
        if not card.views:
            raise InputError(f"{NAMES[recipe.method]} looks at the style's picture, and {card.name} came without one.")
        views = [view.but(shape=None) for view in card.views[:pictures]]
        return recipe.but(styles=[card.named_only(style.weight)], references=views, merged=None)

    def _prompt(self, *, content: bool, styled: bool) -> str:
        """Without the triggers of what is not learned."""
        prompt = self.recipe.main_prompt
        prompt = prompt if content else prompt.replace("[c]", "picture")
        return prompt if styled else prompt.replace(" in [s] style", "").replace("[s]", "")

    def _card(self, part: AdapterRef, method: str, *, style: bool = False) -> Card:
        """Its pictures' card for that method. An adapter file is used as it is."""
        card = self.recipes.card(part.adapter)
        own = card.origin.training
        if not (card.learned_here and own) or own.method == method:
            return card
        usual = (
            own if own.method == "b-lora" and card.made_for(self.recipes.spec) else self.recipes.spec.profile.training
        )
        training = training_by(method, usual)
        derived = card.trained_with(training.but(prompt=STYLE_PROMPT) if style and method == "dreambooth" else training)
        return self.recipes.derived.setdefault(
            derived.id, self.recipes.library.find_card(derived.id) or derived.but(chosen=0)
        )
