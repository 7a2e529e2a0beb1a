"""Checks a hand-over's files as every other way into a library does: whole, true to their names, and in the limits."""

import re
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from ..values.adapter import imported_id, read_adapter
from ..values.picture import opened, read_picture
from ..values.recipe import Recipe
from ..values.value import digest
from .card import Card
from .frames import possible_ids
from .intake import MAX_BATCH
from .library import Library
from .marks import Mark, mark_key
from .sharing import MB, Limits
from .study import Picks, Study, check_cell_count

# Those that a hand-over may have. What is needed comes before what needs it.
FOLDERS = ("uploads", "pictures", "masks", "cards", "adapters", "cells", "results", "studies", "picks", "marks")
_RESULT = re.compile(r"\d{1,19}(?:-[0-9a-z]+)?(?:-(?P<recipe>[0-9a-f]{24}))?\.png")


@dataclass(frozen=True)
class Arrivals:
    library: Library
    folder: Path  # Where the files lie meanwhile, under their keys.
    limits: Limits | None

    def check(self, keys: Iterable[str]) -> None:
        with ThreadPoolExecutor(2) as threads:  # Pillow decodes without the GIL.
            list(threads.map(self._check, keys))

    def _check(self, key: str) -> None:
        if not self._is_what_it_says(self.folder / key):
            raise ValueError(f"{key} is not what its name says")

    def _is_what_it_says(self, path: Path) -> bool:
        match path.parent.name:
            case "uploads":
                return self._is_original(path, path.name)
            case "masks":
                return self._is_original(path, path.name.partition("-")[2])
            case "pictures":
                return path.suffix == ".png" and self._is_frame(path)
            case "cards":
                return path.name == f"{Card.parse(path.read_bytes()).id}.json"
            case "adapters":
                return self._is_adapter(path)
            case "cells":
                return path.name == f"{self._recipe(path).id}.png"
            case "results":
                recipe, name = self._recipe(path), _RESULT.fullmatch(path.name)
                return bool(name and name["recipe"] in (None, recipe.id))
            case "studies":
                return path.suffix == ".json" and self._is_study(path)
            case "picks":
                return path.suffix == ".json" and bool(Picks.parse(path.read_bytes()))
            case _:
                return f"marks/{path.name}" == mark_key(Mark.parse(path.read_bytes()).key)

    def _is_original(self, path: Path, its_hash: str) -> bool:
        self._within(upload_mb=path.stat().st_size / MB)
        return digest(path.read_bytes()) == its_hash and bool(read_picture(path, 64))

    def _is_frame(self, path: Path) -> bool:
        cards = self._cards_by_picture.get(path.stem, [])
        originals = [
            (self._path(key), crop) for card in cards for key, crop in zip(card.upload_keys, card.crops, strict=False)
        ]
        at_hand = [(original, crop) for original, crop in originals if original.exists()]
        if path.stem in possible_ids(read_picture(path), at_hand):
            return True
        if cards and not at_hand:  # A squeezed one's id depends on its original. It is not needed for drawing.
            path.unlink()
        return bool(cards and not at_hand)

    def _is_adapter(self, path: Path) -> bool:
        adapter = read_adapter(path, verify=True)
        self._within(rank=adapter.rank)
        names = (imported_id(adapter), adapter.origin.known and adapter.origin.id)
        return path.name in {f"{name}.safetensors" for name in names}

    def _recipe(self, path: Path) -> Recipe:
        """That of a PNG which is whole: its checksums hold to its very end."""
        recipe = Recipe.from_png(path)
        with opened(path) as picture:
            self._within(megapixels=picture.width * picture.height / 1e6)
            picture.verify()
        return recipe

    def _is_study(self, path: Path) -> bool:
        study = Study.parse(path.read_bytes())
        check_cell_count(len(study.rows) * len(study.columns))
        if study.kind == "batch" and len(study.rows) > MAX_BATCH:
            raise InputError(f"A batch has up to {MAX_BATCH} pictures, not {len(study.rows)}.")
        return True

    def _within(self, **amounts: float) -> None:
        if self.limits:
            self.limits.check(**amounts)

    def _path(self, key: str) -> Path:
        return self.library.path(key) if self.library.has(key) else self.folder / key

    @cached_property
    def _cards_by_picture(self) -> dict[str, list[Card]]:
        found = defaultdict(list)
        for card in (Card.parse(path.read_bytes()) for path in self.folder.glob("cards/*")):
            for picture in card.origin.pictures:
                found[picture].append(card)
        return found
