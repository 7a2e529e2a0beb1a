"""The rule for what is kept: a file stays while anything that is kept refers to it.

The roots are listed cards, results and studies. Whoever removes one passes on what it referred to.
"""

from collections.abc import Collection, Iterable
from functools import cache

from .card import Card, checkpoint_key
from .library import Library
from .output import Output
from .recipes import Recipes
from .study import References


def collect(recipes: Recipes, cards: Iterable[Card] = (), outputs: Collection[Output] = ()) -> None:
    """Remove whatever of these cards and outputs, and of their own files, nothing refers to any more."""
    library, scorer = recipes.library, recipes.library.config.scorer
    studies = References(library)

    drawn = cache(lambda: {key.removesuffix(".png").rpartition("-")[2] for key in library.history()})
    pictures = set[str]()
    for card in (one for child in cards for one in (child, *child.parents)):
        stored = library.find_card(card.id) if library.has(card.entry_key) else None
        if not stored or (stored.lab and card.key not in studies and not _is_parent(library, card)):
            library.remove([card.key, checkpoint_key(card.id), card.entry_key])
            pictures |= {*card.files, *(stored.files if stored else ())}

    for output in outputs:
        cell = Output.cell(output.recipe).key
        if cell not in studies:
            if library.has(cell) and not _is_sample(recipes, output):
                library.remove([cell])
            if library.has(score := output.score_key(scorer)) and output.recipe.id not in drawn():
                library.remove([score])

    if pictures:
        unused = pictures - {key for card in library.cards() for key in card.files}
        masks = [key for key in library.keys("masks") if key.partition("-")[0].replace("masks", "uploads") in unused]
        library.remove([*unused, *masks])


def _is_parent(library: Library, card: Card) -> bool:
    if not (card.origin.training and card.origin.training.method != "b-lora"):
        return False
    return any(parent.id == card.id for other in library.cards() for parent in other.origin.parents)


def _is_sample(recipes: Recipes, output: Output) -> bool:
    parts = output.recipe.refs
    card = recipes.library.find_card(parts[0].adapter) if len(parts) == 1 else None
    samples = recipes.samples(card).values() if card and not card.lab else ()
    return any(sample.recipe.id == output.recipe.id for sample in samples)
