"""One recipe for many photos, none of which is learned."""

from collections.abc import Sequence

from ..errors import InputError
from ..store.card import Card
from ..store.marks import mark_of, save_mark
from ..store.study import Heading, Study
from ..studio import Studio
from ..values.recipe import Recipe, random_seed


def batch_study(pairs: Sequence[tuple[Card, Recipe]]) -> Study:
    photos, recipes = [photo for photo, _ in pairs], [recipe for _, recipe in pairs]
    if not (recipes and recipes[0].styles):
        raise InputError("A batch takes some photos and a style.")
    styles = " + ".join(style.name for style in recipes[0].styles)
    sizes = {recipe.result_size for recipe in recipes}
    size = "{}x{}".format(*min(sizes)) if len(sizes) == 1 else f"up to {max(sizes)[0]} px wide"
    return Study(
        title=f"{len(photos)} photos in {styles}, {size}",
        kind="batch",
        rows=tuple(map(Heading.of, photos)),
        columns=(Heading(label=styles),),
        cells=tuple((recipe,) for recipe in recipes),
        cards=tuple(photo for photo in photos if photo.lab),
    )


def redo(studio: Studio, batch: Study, key: str) -> Study:
    """The batch with one picture drawn from another seed, in place of the old one."""
    seed = random_seed()
    cells = [[one.recipe.but(seed=seed) if one.key == key else one.recipe for one in row if one] for row in batch.table]
    redone = batch.but(cells=cells, opened_as="")
    if redone.cells != batch.cells:
        studio.start(redone)
        save_mark(studio.library, mark_of(studio.library, batch.key).but(key=redone.key))
        studio.delete_study(batch)
    return redone
