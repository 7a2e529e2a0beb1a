"""The words and the cards of every result and study. It is kept with the thumbnails, and can be made again."""

import json
import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain

from ..errors import InputError
from ..values import wording
from ..values.recipe import Recipe
from ..values.text import folded
from .files import write_atomically
from .gallery import Entry, is_study
from .library import Library
from .study import open_study

Indexed = tuple[str, list[str]]  # A file's text, and the ids of its cards.


class Index:
    def __init__(self, library: Library) -> None:
        self.library, self._path, self._lock = library, library.scratch / "index.json", threading.Lock()
        self._known: dict[str, Indexed] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(self._path.read_bytes())

    def catch_up(self, seconds: float = math.inf) -> int:
        """Forget what is gone, and read what is new for so long. Gives the number of files that are left to read."""
        deadline = time.monotonic() + seconds
        with self._lock:
            keys = [*self.library.keys("studies"), *self.library.history()]
            unread = [key for key in reversed(keys) if key not in self._known]
            if not unread and len(keys) == len(self._known):
                return 0
            while unread and time.monotonic() < deadline:
                key = unread.pop()
                self._known[key] = self._described(key)
            if not unread:
                self._known = {key: self._known[key] for key in keys}
                with suppress(OSError):
                    write_atomically(self._path, json.dumps(self._known).encode())
            return len(unread)

    def results_by_card(self) -> Counter[str]:
        """How many results need each card, as far as they have been read."""
        results = (cards for key, (_, cards) in dict(self._known).items() if not is_study(key))
        return Counter(chain.from_iterable(results))

    def cards_of(self, key: str) -> list[str]:
        """The ids of the cards that a picture or a study needs."""
        return (self._known.get(key) or self._described(key))[1]

    def find(self, entries: Sequence[Entry], search: str) -> Sequence[Entry]:
        """The entries that have every word. A picture that has been renamed is found by both its names."""
        known = dict(self._known)
        for word in folded(search).split():
            named = {card.id for card in self.library.listed_cards() if word in folded(card.name)}
            found = {key for key, (text, cards) in known.items() if word in text or not named.isdisjoint(cards)}
            cells = {e.key for e in entries if e.key.startswith("cells/") and word in self._described(e.key)[0]}
            entries = [entry for entry in entries if entry.key in cells or not found.isdisjoint(entry.members)]
        return entries

    def _described(self, key: str) -> Indexed:
        try:
            study = open_study(self.library, key) if is_study(key) else None
            recipes = [output.recipe for output in study.outputs] if study else [self.library.recipe(key)]
        except InputError:
            return "", []
        texts = dict.fromkeys([study.title if study else "", *map(_text, recipes)])
        return folded(" ".join(texts)), list({card_id for recipe in recipes for card_id in recipe.card_ids})


def _text(recipe: Recipe) -> str:
    return " ".join([wording.caption(recipe), wording.typed_words(recipe), *recipe.block_prompts.values()])


index_of = lru_cache(maxsize=16)(Index)
