"""From a table of requests to a study."""

from collections.abc import Iterable
from typing import Any

from ..requests.request import Request
from ..store.study import Study
from ..studio import Studio


def study_of(studio: Studio, requests: Iterable[Iterable[Request | None]], **fields: Any) -> Study:
    """The adapters that the library does not list exist for the study's sake."""
    table = [[request and studio.resolve(request) for request in row] for row in requests]
    resolved = [cell for row in table for cell in row if cell]
    cards = {card.id: card for cell in resolved for card in cell.cards}.values()
    return Study(
        cells=tuple(tuple(cell.recipe if cell else None for cell in row) for row in table),
        requests=tuple(cell.stored_request for cell in resolved),
        cards=tuple(card.but(unlisted=True) for card in cards if card.unlisted or not studio.has(card.entry_key)),
        **fields,
    )
