"""The way between the Create tab's controls and a `Recipe`."""

import secrets
from collections.abc import Mapping
from typing import Any

from blora_core.errors import InputError
from blora_core.store.card import Card
from blora_core.studio import Studio
from blora_core.values.blocks import Block
from blora_core.values.picture import parse_ratio, parse_size
from blora_core.values.prompts import compose
from blora_core.values.recipe import DRAWING_SETTINGS, KEEP_COLOURS, SETTINGS, Recipe
from blora_core.values.settings import Profile, Training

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
    "train_steps": "Learn for {} steps",
    "rank": "Learn at rank {}",
    "lr": "Learn at rate {}",
}
_FOLDED = {
    name: f"{setting.label} {{}}" for name, setting in SETTINGS.items() if name not in ("brush", "draft")
} | _CHIPS


def training_of(values: Values, profile: Profile) -> Training:
    return profile.training.overridden(steps=values["train_steps"], rank=values["rank"], lr=values["lr"])


def recipe_of(values: Values, cards: Mapping[Role, Card], studio: Studio) -> Recipe:
    content = cards["content"].as_content(values["content_alpha"]) if "content" in cards else None
    weights: dict[Role, float] = {"style": values["alpha"], "blend": values["blend"]}
    styles = [cards[role].as_style(weight) for role, weight in weights.items() if role in cards]
    words, seed, size = (values[name].strip() for name in ("words", "seed", "size"))
    if seed and not seed.isdecimal():
        raise InputError("The seed must be a whole number, or empty for a new one each time.")
    choices: Values = {name: values.get(name) for name in SETTINGS} | {
        "keep_colours": values["keep_colours"] if values["keep"] and content else 0,
        "seed": seed or secrets.randbelow(100_000),
        "prompt": words if values["exact"] or not words else compose(words, content=bool(content), style=bool(styles)),
        "block_prompts": {block: values[block] for block in Block if values[block].strip()},
        "size": parse_size(size) if size else None,
        "ratio": parse_ratio(values["ratio"]) if values["ratio"] != RATIOS[0] else None,
    }
    return studio.recipes.new(content, styles, finish=values.get("finish", False), **choices)


def values_of(recipe: Recipe, studio: Studio) -> Values:
    """The inverse of `recipe_of`. Another model's size and sampling would not suit this one, and are left out."""
    same_model, roles = (
        recipe.model.id == studio.spec.model.id,
        {"content": bool(recipe.content), "style": bool(recipe.styles)},
    )
    values = {name: value for name, value in recipe.settings.items() if same_model or name not in DRAWING_SETTINGS}
    values |= {
        "words": recipe.words,
        "exact": bool(recipe.prompt) and compose(recipe.words, **roles) != recipe.prompt,
        "keep": bool(recipe.keep_colours),
        "keep_colours": recipe.keep_colours or KEEP_COLOURS,
        "content_alpha": recipe.content.weight if recipe.content else 1,
        "seed": str(recipe.seed),
        "count": 1,
    }
    values |= {block.value: recipe.block_prompts.get(block, "") for block in Block}
    values |= {name: style.weight for name, style in zip(("alpha", "blend"), recipe.styles, strict=False)}
    return values | _shape_of(recipe, studio) if same_model else values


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


def _shape_of(recipe: Recipe, studio: Studio) -> Values:
    finished = bool(recipe.finish)
    for ratio in RATIOS:
        shape = parse_ratio(ratio) if ratio != RATIOS[0] else None
        if (
            studio.recipes.new(recipe.content, prompt="any", finish=finished, ratio=shape).result_size
            == recipe.result_size
        ):
            return {"ratio": ratio, "size": "", "finish": finished}
    return {"ratio": RATIOS[0], "size": "{}x{}".format(*recipe.result_size), "finish": finished}
