"""A recipe in a designer's words: for captions, file names and advice."""

from .methods import NAMES
from .prompts import OTHER_SYNTAX, PLACEHOLDER, decompose
from .recipe import Recipe
from .text import file_name


def subject(recipe: Recipe) -> str:
    return next((part.name for part in (recipe.source, recipe.content) if part), "")


def heading(recipe: Recipe) -> str:
    return " + ".join(filter(None, [subject(recipe), *(style.name for style in recipe.styles)])) or recipe.prompt


def details(recipe: Recipe) -> str:
    parts = [
        recipe.method != "b-lora" and NAMES[recipe.method],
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


def advice(recipe: Recipe) -> list[str]:
    """On words that will not do what they may have been meant to."""
    sentences, texts = [], recipe.block_texts.values()
    if found := OTHER_SYNTAX.search("\n".join([recipe.prompt, recipe.negative, *recipe.block_prompts.values()])):
        sentences.append(f"{found[0]} is read as plain words: weights, BREAK and <lora:…> belong to other tools.")
    if recipe.adapters and not any(part.trigger in text for part in recipe.refs for text in texts):
        sentences.append("The prompt names neither picture. Put in [c] for the content, or [s] for the style.")
    if recipe.negative and recipe.effective_sampling.guidance <= 1:
        sentences.append("The negative prompt does nothing in a draft, or with guidance of 1 or less.")
    return sentences
