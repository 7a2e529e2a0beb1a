"""What a control that redraws does: it changes only itself, on the recipe of the picture that is shown."""

from blora_core.store.card import Card
from blora_core.values.recipe import Recipe
from blora_core.values.source import Composition, Source

from ..runtime.event import PageEvent
from .learning import follow_as_is
from .result_pane import redraw, shown
from .slot import relearn


def follow_control(event: PageEvent) -> None:
    if event.click.id == "as_is":
        follow_as_is(event)
        return
    if event.click.id == "closer":
        relearn(event)
        return
    picture, values = shown(event), event.form
    if not picture:
        return
    recipe = picture.recipe
    match event.click.id:
        case "alpha" if recipe.styles:
            changed = recipe.with_alpha(values["alpha"])
        case "brush" if recipe.finish:
            changed = recipe.with_choices({"brush": values["brush"]})
        case "keep_layout" if card := event.studio.library.find_card(recipe.subject_id):
            changed = recipe.but(source=_kept(event, recipe, card))
        case "keep" if recipe.content or recipe.source:
            changed = recipe.but(keep_colours=values["keep_colours"] * values["keep"])
        case _:
            event.notice = "The picture on show has nothing that this changes. It applies when you press Create."
            return
    if changed != recipe:
        redraw(event, changed)


def _kept(event: PageEvent, recipe: Recipe, card: Card) -> Source | None:
    recipes, before = event.studio.recipes, recipe.source
    asked = Composition(keep_layout=event.form["keep_layout"], mask=before.mask if before else None)
    if recipe.content and recipe.content.adapter == card.id:
        return recipes.own_source(card, asked, finish=bool(recipe.finish))
    return recipes.source(card, asked)
