"""What is said before drawing, of words and settings that will not do what they may have been meant to."""

from collections.abc import Iterator, Sequence

from ..store.output import Output
from ..values import vocabulary
from ..values.model_spec import ModelSpec
from ..values.prompts import OTHER_SYNTAX
from ..values.recipe import Recipe
from .request import Request


def advice(outputs: Sequence[Output], spec: ModelSpec) -> list[str]:
    """For one picture, or for all of a study's."""
    recipes = [output.recipe for output in outputs]
    sentences = [sentence for recipe in recipes for sentence in _on_words(recipe)]
    if ignored := vocabulary.ignored_words(recipes, spec.profile):
        sentences.append(vocabulary.about(ignored, spec))
    if any(vocabulary.lacks_a_subject(recipe, spec.profile) for recipe in recipes):
        sentences.append(f"Nothing says what to draw. Add a content, or a shape such as {spec.profile.subjects[0]}.")
    for output in outputs[:1]:
        sentences += _on_settings(Request.parse(output.request or "{}"), output.recipe, spec)
    return list(dict.fromkeys(sentences))


def _on_words(recipe: Recipe) -> Iterator[str]:
    typed = "\n".join([recipe.prompt, recipe.negative, *recipe.block_prompts.values()])
    if found := OTHER_SYNTAX.search(typed):
        yield f"{found[0]} is read as plain words: weights, BREAK and <lora:…> belong to other tools."
    if recipe.prompt and recipe.adapters:
        texts = recipe.block_texts.values()
        if not any(ref.trigger in text for ref in recipe.refs for text in texts):
            yield "The prompt names neither picture. Put in [c] for the content, or [s] for the style."
    if recipe.negative and recipe.effective_sampling.guidance <= 1:
        yield "The negative prompt does nothing in a draft, or with guidance of 1 or less."


def _on_settings(request: Request, recipe: Recipe, spec: ModelSpec) -> Iterator[str]:
    if request.sampler not in (None, recipe.sampling.sampler):
        yield f"{recipe.by.label} works only with the sampler {recipe.sampling.sampler}, so that is used."
    if request.preset != recipe.preset:
        yield f"{recipe.by.label} does not learn the content, so a preset does nothing."
    if spec.finisher.paints and request.no_finish and request.shape.given and not request.tiled:
        yield "Without the finish, the model's own picture has its own size. The shape waits until the finish is added."
