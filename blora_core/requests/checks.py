"""Refuses a recipe that a model could not draw from a library. A stored one may be from anywhere."""

from ..errors import InputError
from ..store.library import Library
from ..values.model_spec import ModelSpec
from ..values.recipe import Recipe
from ..values.source import Source


def check_model(recipe: Recipe, spec: ModelSpec) -> None:
    if recipe.model.id != spec.model.id:
        raise InputError(f"This recipe was made with the model {recipe.model.name}, not with this {spec.model.name}.")


def check_recipe(recipe: Recipe, library: Library, spec: ModelSpec) -> None:
    profile, name = spec.profile, spec.model.name
    check_model(recipe, spec)
    if profile.square_only and recipe.size != (profile.side, profile.side):
        raise InputError(f"By itself, the model {name} draws only at the size {profile.side}x{profile.side}.")
    if recipe.draft and not profile.draft:
        raise InputError(f"The model {name} has no few-step LoRA, so it cannot draw a draft.")
    if recipe.draft and recipe.aligned_with:
        raise InputError("A picture of a matching set cannot be drawn as a draft.")
    if problem := recipe.by.why_not(profile):
        raise InputError(problem)
    if not all(library.has(view.key) for view in recipe.references):
        raise InputError(f"{recipe.styles[0].name} is not in this library: add its picture again.")
    if recipe.source:
        _check_source(recipe.source, library, spec)
    for ref in recipe.refs:
        views = recipe.finish.pictures.get(ref.adapter, ()) if recipe.finish else ()
        if not all(library.has(view.key) for view in views):
            raise InputError(f"The finish needs the picture of {ref.name}: add it again, or do without one.")


def _check_source(source: Source, library: Library, spec: ModelSpec) -> None:
    controlnet = spec.profile.controlnet
    if not library.has(source.view.key):
        raise InputError(f"{source.name} is not in this library: add it again.")
    if source.mask_key and not library.has(source.mask_key):
        raise InputError(f"The mask of {source.name} is not in this library: give it again, or do without one.")
    if source.edges and not (controlnet and controlnet.name == source.controlnet):
        wanted = f"the ControlNet {source.controlnet}" if source.controlnet else "a ControlNet"
        raise InputError(f"Following edges takes {wanted}, which {spec.model.name} lacks. Give it with --controlnet.")
