"""The way between the Create tab's controls and a `Recipe`."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from blora_core.errors import InputError
from blora_core.store.card import Card
from blora_core.studio import Studio
from blora_core.values import wording
from blora_core.values.blocks import Block
from blora_core.values.framing import Shape
from blora_core.values.methods import training_by
from blora_core.values.prompts import compose
from blora_core.values.recipe import DRAWING_SETTINGS, KEEP_COLOURS, SETTINGS, Recipe, random_seed
from blora_core.values.settings import Profile
from blora_core.values.source import Composition, Mask
from blora_core.values.training import Training

from ..runtime.workspace import Role
from .form import RATIOS

Values = dict[str, Any]  # By the control's name.
Restored = tuple[Recipe, Recipe]
# What a chip says for each control that is folded away.
_CHIPS = {
    "preset": "Preset {}",
    **{block.value: f"{block}: {{}}" for block in Block},
    "exact": "Words exactly as typed",
    "content_alpha": "Content strength {}",
    "keep_colours": "Original colours {}",
    "size": "Size {}",
    "finish": "No finish",
    "invert": "Mask inverted",
    "closer": "Learn for closer likeness",
    "train_steps": "Learn for {} steps",
    "rank": "Learn at rank {}",
    "lr": "Learn at rate {}",
}
_FOLDED = {
    name: f"{setting.label} {{}}" for name, setting in SETTINGS.items() if name not in ("brush", "draft")
} | _CHIPS


def training_of(values: Values, profile: Profile, role: Role) -> Training:
    usual = profile.training.overridden(steps=values["train_steps"], rank=values["rank"], lr=values["lr"])
    return training_by("consislora" if role == "content" else "consislora-style", usual) if values["closer"] else usual


def recipe_of(values: Values, cards: Mapping[Role, Card], studio: Studio) -> Recipe:
    photo, finish = cards.get("content"), values.get("finish", False)
    content = photo.as_content(values["content_alpha"]) if photo and not is_as_is(values, photo) else None
    weights: dict[Role, float] = {"style": values["alpha"], "blend": values["blend"]}
    styles = [cards[role].as_style(weight) for role, weight in weights.items() if role in cards]
    words, seed = values["words"].strip(), values["seed"].strip()
    if seed and not seed.isdecimal():
        raise InputError("The seed must be a whole number, or empty for a new one each time.")
    choices: Values = {name: values.get(name) for name in SETTINGS} | {
        "keep_colours": values["keep_colours"] if values["keep"] and photo else 0,
        "seed": seed or random_seed(),
        "prompt": words if values["exact"] or not words else compose(words, content=bool(content), style=bool(styles)),
        "block_prompts": {block: values[block] for block in Block if values[block].strip()},
    }
    if photo:
        asked = Composition(keep_layout=values["keep_layout"], mask=mask_of(values, photo))
        choices["source"] = (
            studio.recipes.own_source(photo, asked, finish=finish) if content else studio.recipes.source(photo, asked)
        )
    return studio.recipes.new(content, styles, shape=_shape(values), finish=finish, **choices)


def is_as_is(values: Values, photo: Card) -> bool:
    return bool(values["as_is"] and photo.uploads)


def mask_of(values: Values, photo: Card) -> Mask | None:
    """A mask counts only for the picture that it was made for."""
    upload, _, file = values["mask"].partition("-")
    return Mask(file=file, inverted=values["invert"]) if upload in photo.uploads[:1] else None


def values_of(recipe: Recipe, studio: Studio) -> Values:
    """The inverse of `recipe_of`. Another model's size and sampling would not suit this one, and are left out."""
    same_model = recipe.model.id == studio.spec.model.id
    roles = {"content": bool(recipe.content), "style": bool(recipe.styles)}
    values = {name: value for name, value in recipe.settings.items() if same_model or name not in DRAWING_SETTINGS}
    values |= {
        "words": wording.typed_words(recipe),
        "exact": bool(recipe.prompt) and compose(wording.typed_words(recipe), **roles) != recipe.prompt,
        "keep": bool(recipe.keep_colours),
        "keep_colours": recipe.keep_colours or KEEP_COLOURS,
        "content_alpha": recipe.content.weight if recipe.content else 1,
        "seed": str(recipe.seed),
        "count": 1,
    }
    source, mask = recipe.source, recipe.source and recipe.source.mask
    values |= {
        "as_is": bool(source and not recipe.content),
        "keep_layout": source.keep_layout if source else 0,
        "mask": f"{source.view.upload}-{mask.file}" if source and mask else "",
        "invert": bool(mask and mask.inverted),
    }
    values |= {block.value: recipe.block_prompts.get(block, "") for block in Block}
    values |= {name: style.weight for name, style in zip(("alpha", "blend"), recipe.styles, strict=False)}
    return values | _shape_values(recipe, studio) if same_model else values


def with_restored(recipe: Recipe, restored: Restored | None) -> Recipe:
    """With each part of a restored recipe that the controls cannot express, until its controls are changed."""
    if not restored:
        return recipe
    original, nearest = restored
    parts = {name: getattr(original, name) for name in carried(recipe, restored)}
    if "styles" not in parts and [style.adapter for style in recipe.styles] == [
        style.adapter for style in nearest.styles
    ]:
        parts["styles"] = recipe.styles + original.styles[2:]
    return recipe.but(**parts)


def carried(recipe: Recipe, restored: Restored) -> list[str]:
    original, nearest = restored
    return [
        name
        for name in Recipe.model_fields
        if getattr(original, name) != getattr(nearest, name) == getattr(recipe, name)
    ]


def chips(values: Values, defaults: Values) -> dict[str, str]:
    """By control, each folded setting that is not at its default."""
    changed = (name for name in _FOLDED if name in values and values[name] != defaults[name])
    return {name: _FOLDED[name].format(values[name]) for name in changed}


def _shape(values: Values) -> Shape:
    if values["size"].strip():
        return Shape.typed(values["size"], values["width"].strip())
    return Shape.typed(
        values["ratio"] if values["ratio"] != RATIOS[0] else "", values["width"].strip().removesuffix("px")
    )


def _shape_values(recipe: Recipe, studio: Studio) -> Values:
    """The plainest that give its size."""
    finish, plain = bool(recipe.finish), {"ratio": RATIOS[0], "width": "", "size": ""}
    for width, ratio in product(("", str(recipe.result_size[0])), RATIOS):
        values = plain | {"ratio": ratio, "width": width}
        with suppress(InputError):
            tried = studio.recipes.shaped(recipe, _shape(values), finish=finish)
            if (tried.size, tried.result_size) == (recipe.size, recipe.result_size):
                return values | {"finish": finish}
    return plain | {"size": "{}x{}".format(*recipe.result_size), "finish": finish}
