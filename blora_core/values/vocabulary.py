"""The words that a small model knows, and what becomes of the others."""

import re
from collections.abc import Iterable, Sequence

from .model_spec import ModelSpec
from .prompts import PLACEHOLDER
from .recipe import Recipe
from .settings import Profile

_GRAMMAR = {"a", "an", "and", "the", "of", "in", "with", "made", "style", "picture"}  # The usual prompts' own.
_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")


def ignored_in(text: str, profile: Profile) -> list[str]:
    """The words of a text that the model does not know."""
    if not profile.ignores_other_words:
        return []
    known = {*_GRAMMAR, *profile.subjects, *profile.materials}
    return [word for word in _WORD.findall(PLACEHOLDER.sub(" ", text)) if word.lower() not in known]


def ignored_words(recipes: Iterable[Recipe], profile: Profile) -> list[str]:
    """The words of these recipes that the model does not know, each once."""
    texts = dict.fromkeys(map(_prompts, recipes))
    return list(dict.fromkeys(word for text in texts for word in ignored_in(text, profile)))


def lacks_a_subject(recipe: Recipe, profile: Profile) -> bool:
    """Whether neither a picture nor a word that the model knows says what is to be drawn."""
    if recipe.subject_id or not profile.ignores_other_words:
        return False
    return set(profile.subjects).isdisjoint(_WORD.findall(" ".join(recipe.block_texts.values()).lower()))


def about(words: Sequence[str], spec: ModelSpec) -> str:
    """Names ignored words, and offers the known ones."""
    named = ", ".join(f"“{word[:30]}”" for word in words[:5]) + (f" and {len(words) - 5} more" if words[5:] else "")
    subjects, materials = ", ".join(spec.profile.subjects), ", ".join(spec.profile.materials)
    return f"The {spec.model.name} model ignores {named}. It knows the shapes {subjects}, and the colours {materials}."


def with_known(words: str, chosen: str, profile: Profile) -> str:
    """Words that the model knows: a chosen one, and the subject or the material that these words had besides."""
    own = [chosen, *_WORD.findall(words.lower())]
    subject = next((word for word in own if word in profile.subjects), "")
    material = next((f"made of {word}" for word in own if word in profile.materials), "")
    return f"{subject} {material}".strip()


def _prompts(recipe: Recipe) -> str:
    """All that was typed, without the pictures' own triggers."""
    text = "\n".join([recipe.prompt, recipe.negative, *recipe.block_prompts.values()])
    for ref in recipe.refs:
        text = text.replace(ref.trigger, " ")
    return text
