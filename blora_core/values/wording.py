"""A recipe in a designer's words: for captions and file names."""

from .framing import Crop
from .methods import DEFAULT_METHOD
from .prompts import PLACEHOLDER, decompose
from .recipe import Recipe
from .text import file_name, shortened, tag

SUBJECT_BYTES = 84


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
    """It starts with its subject or with what is given, and has at most 240 bytes. A photo's ends with its size."""
    words = typed_words(recipe)
    first = shortened(start, SUBJECT_BYTES) or file_name(subject(recipe), SUBJECT_BYTES)
    styles = file_name("_".join(style.name for style in recipe.styles), 44)
    size = "{}x{}".format(*recipe.result_size) if recipe.source else ""
    parts = [first, file_name(words, 40), styles, file_name(details(recipe)), _tag_of_the_rest(recipe, words), size]
    return "_".join(filter(None, parts))


def _tag_of_the_rest(recipe: Recipe, words: str) -> str:
    """Stands for the choices that a file's name does not spell out. Most results have none."""
    source = recipe.source
    rest = [
        file_name(words, 2000).replace("-", " ") != words and words,
        recipe.block_prompts,
        recipe.negative,
        recipe.aligned_with,
        recipe.keep_colours,
        recipe.preset != 1 and recipe.preset,
        recipe.content and recipe.content.weight != 1 and recipe.content.weight,
        [style.weight for style in recipe.styles[1:]],
        source and source.mask and source.mask.identity(),
        recipe.framing != Crop() and recipe.framing.identity(),
    ]
    return tag(*(str(choice or "") for choice in rest)) if any(rest) else ""
