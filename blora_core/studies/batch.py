"""One request for many photos, none of which is learned."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..requests.request import Picture, Request
from ..store.marks import mark_of, save_mark
from ..store.output import Output
from ..store.study import Heading, Study
from ..studio import Studio
from ..values.credits import is_result
from ..values.recipe import random_seed
from ..values.text import counted
from .table import study_of


def batch_study(studio: Studio, request: Request, photos: Sequence[Picture], left_out: Sequence[str] = ()) -> Study:
    """All have one seed, so that they look like a set. A photo that cannot be drawn costs only itself."""
    if not request.styles:
        raise InputError("A batch takes some photos and a style.")
    problems = [(photo, problem_with(studio, request, photo)) for photo in photos]
    photos = [photo for photo, problem in problems if not problem]
    left_out = [*left_out, *(f"{photo.name}: {problem}" for photo, problem in problems if problem)]
    if not photos:
        raise InputError(problems[0][1] if problems else next(iter(left_out), "A batch takes some photos and a style."))
    styles = " + ".join(style.name for style in request.styles)
    study = study_of(
        studio,
        ([request.but(source=photo)] for photo in photos),
        title="",
        kind="batch",
        rows=[Heading.of(studio.cards.get(photo.card)).but(label=photo.name) for photo in photos],
        columns=[Heading(label=styles)],
        left_out=left_out,
    )
    sizes = {output.recipe.result_size for output in study.outputs}
    size = "{}x{}".format(*min(sizes)) if len(sizes) == 1 else f"up to {max(sizes)[0]} px wide"
    return study.but(title=f"{counted(len(photos), 'photo')} in {styles}, {size}")


def problem_with(studio: Studio, request: Request, photo: Picture) -> str:
    """Why one photo cannot be drawn as the others are, if it cannot."""
    try:
        studio.estimate(studio.resolve(request.but(source=photo)))
    except InputError as error:
        return str(error)
    return ""


def without_results(paths: Sequence[Path]) -> list[Path]:
    """The studio's own results are not photos, unless nothing else was given."""
    return [path for path in paths if not is_result(path)] or list(paths)


def redo(studio: Studio, batch: Study, key: str) -> Study:
    """The batch with one picture drawn from another seed, in place of the old one."""
    old = next((output for output in batch.outputs if output.key == key), None)
    if not old:
        return batch
    new = studio.resolve(studio.recall(old).edited(seed=random_seed()))
    outputs = [Output.cell(new.recipe, new.stored_request) if one.key == key else one for one in batch.outputs]
    redone = batch.but(cells=[[one.recipe] for one in outputs], requests=[one.request for one in outputs], opened_as="")
    if redone.cells != batch.cells:
        studio.start(redone)
        save_mark(studio.library, mark_of(studio.library, batch.key).but(key=redone.key))
        studio.forget(batch)
    return redone
