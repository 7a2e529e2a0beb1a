"""A recipe in a designer's words: for captions and file names."""

from .methods import DEFAULT_METHOD
from .prompts import PLACEHOLDER, decompose
from .recipe import Recipe
from .text import file_name


def subject(recipe: Recipe) -> str:
    return next((part.name for part in (recipe.source, recipe.content) if part), "")


def names_by_card(recipe: Recipe) -> dict[str, str]:
    """The name of each picture that it needs."""
    names = {ref.adapter: ref.name for ref in (*recipe.refs, recipe.merged) if ref}
    return names | {recipe.source.card: recipe.source.name} if recipe.source else names


def heading(recipe: Recipe) -> str:
    return " + ".join(filter(None, [subject(recipe), *(style.name for style in recipe.styles)])) or recipe.prompt


def details(recipe: Recipe) -> str:
    parts = [
        recipe.by != DEFAULT_METHOD and recipe.by.label,
        recipe.styles and f"strength {recipe.styles[0].weight:g}",
        recipe.finish and recipe.finish.brush != 1 and f"brush {recipe.finish.brush:g}",
        recipe.source and recipe.source.keep_layout and f"composition {recipe.source.keep_layout:g}",
        f"seed {recipe.seed}",
        recipe.variations and f"variation {recipe.variations[-1]}",
        recipe.draft and "draft",
    ]
    return " · ".join(str(part) for part in parts if part)


def caption(recipe: Recipe) -> str:
    return f"{heading(recipe)} · {details(recipe)}"


def typed_words(recipe: Recipe) -> str:
    """What a designer would type for its prompt."""
    return decompose(recipe.prompt, content=bool(recipe.content), style=bool(recipe.styles))


def plain_prompt(recipe: Recipe) -> str:
    """With the pictures' names in place of their triggers."""
    names = {"[c]": recipe.content.name if recipe.content else "", "[s]": " and ".join(s.name for s in recipe.styles)}
    return PLACEHOLDER.sub(lambda found: f"[{names[found[0]]}]", recipe.main_prompt)


def file_stem(recipe: Recipe, start: str = "") -> str:
    """It starts with its subject, its words, or what is given. One photo can be delivered at several sizes."""
    size = "{}x{}".format(*recipe.result_size) if recipe.source else ""
    rest = map(file_name, [*(style.name for style in recipe.styles[:2]), details(recipe), size])
    return "_".join(filter(None, [start or file_name(subject(recipe) or typed_words(recipe)), *rest]))
