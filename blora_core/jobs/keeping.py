"""The rule for what is kept: all that can be reached from the library's cards, results, studies, marks and windows.

Whoever takes something away releases what it referred to. Only that is ever removed, and only if it is not kept.
"""

from collections.abc import Collection, Iterable

from ..requests.samples import samples
from ..store.card import Card, entry_key
from ..store.holds import held_cards
from ..store.index import index_of
from ..store.library import Library
from ..store.marks import lone_cells
from ..store.output import Output
from ..store.study import References
from ..values.model_spec import ModelSpec


def kept(library: Library, spec: ModelSpec, awaited: Collection[str], released: Collection[str]) -> set[str]:
    """The keys of all that stays. `awaited` is what unfinished jobs make and need, and `released` some cards' ids."""
    index = index_of(library)
    index.catch_up()
    lone = [key for key in lone_cells(library) if library.has(key)]
    card_ids = {
        *index.results_by_card(),
        *held_cards(library),
        *(card_id for key in lone for card_id in index.cards_of(key)),
    }
    keys = {*library.history(), *lone, *References(library), *map(entry_key, card_ids)}
    keys |= {key for key in awaited if not key.startswith("uploads/")}  # An original stays only through a card.

    def is_wanted(card: Card) -> bool:
        return card.id not in released or stands(card, library) or card.entry_key in keys or card.key in keys

    for card in _with_ancestors(library, filter(is_wanted, library.cards())):
        keys |= card.files
        if card.listed and card.id in released:
            keys |= {sample.key for sample in samples(card, library, spec).values()}
    return keys | {key for key in library.keys("masks") if _upload_of(key) in keys}


def stands(card: Card | None, library: Library) -> bool:
    """Whether a card is the person's own, which stays until they delete it."""
    return bool(card and card.listed and (not card.provisional or library.has(card.key)))


def release(
    library: Library,
    spec: ModelSpec,
    awaited: Collection[str],
    cards: Iterable[Card] = (),
    outputs: Collection[Output] = (),
) -> None:
    """Remove whatever of these cards and pictures, and of all that they refer to, is not kept."""
    drawn_with = library.find_cards({card_id for output in outputs for card_id in output.recipe.card_ids})
    cards = _with_ancestors(library, [*cards, *drawn_with])
    cells = {Output.cell(output.recipe).key: output for output in outputs}
    with library.lock_keeping():
        keys = kept(library, spec, awaited, {card.id for card in cards})
        files = {*cells, *(key for card in cards for key in card.files)}
        files |= {key for key in library.keys("masks") if _upload_of(key) in files}
        drawn = {key.removesuffix(".png")[-24:] for key in keys}  # A picture's name ends in its recipe's id.
        scores = [output.score_key(library.config.scorer) for output in cells.values() if output.recipe.id not in drawn]
        library.remove([*sorted(files - keys), *scores])


def _with_ancestors(library: Library, cards: Iterable[Card]) -> list[Card]:
    """With the cards that they are learned from, or whose pictures they learn in another way."""
    found: dict[str, Card] = {}
    pending = list(cards)
    while pending:
        if (card := pending.pop()).id not in found:
            found[card.id] = card
            pending += library.find_cards([*(parent.id for parent in card.parents), *filter(None, [card.base])])
    return list(found.values())


def _upload_of(mask: str) -> str:
    return f"uploads/{mask.removeprefix('masks/').partition('-')[0]}"
