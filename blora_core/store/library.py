"""One person's files. A key such as `results/….png` names each, and is all that jobs and pages ever hold."""

import logging
import math
import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from PIL import Image
from safetensors import SafetensorError, safe_open

from ..errors import InputError
from ..values.adapter import imported_id, read_adapter
from ..values.credits import Credits, read_credits
from ..values.delivery import FORMATS, in_format
from ..values.framing import Size, View, viewed
from ..values.picture import encoded, is_cutout, picture_size, read_picture
from ..values.recipe import Recipe
from ..values.training import Training
from ..values.value import Stored, digest
from .card import Card, Family, adapter_key, by_family, checkpoint_key, entry_key
from .config import Config
from .files import remove_abandoned_drafts, write_atomically
from .listing import listed
from .output import Output

LOCAL = "local"  # The owner of the one library in local mode.
THUMBNAIL, LARGE = 384, 1280
CONVERSIONS_KEPT = 8
_KEY = re.compile(r"[a-z]+/[0-9a-z-]+(\.[a-z]+)?")
_Stored = TypeVar("_Stored", bound=Stored)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Library:
    config: Config
    owner: str = LOCAL

    @cached_property
    def root(self) -> Path:
        return self.config.home / "libraries" / self.owner

    @cached_property
    def scratch(self) -> Path:
        return self.config.state / "libraries" / self.owner

    @property
    def downloads(self) -> Path:
        return self.config.uploads / f"downloads-{self.owner}"

    def path(self, key: str) -> Path:
        if not _KEY.fullmatch(key):
            raise InputError("That is not in your library.")
        return self.root / key

    def has(self, key: str) -> bool:
        return self.path(key).exists()

    def keys(self, folder: str) -> list[str]:
        try:
            return [key for name in os.listdir(self.root / folder) if _KEY.fullmatch(key := f"{folder}/{name}")]
        except FileNotFoundError:
            return []

    def write(self, key: str, data: bytes) -> None:
        write_atomically(self.path(key), data)

    def save(self, key: str, value: Stored) -> None:
        self.write(key, value.model_dump_json().encode())

    def load(self, key: str, kind: type[_Stored]) -> _Stored | None:
        """None for a file that is missing or damaged, so that it never hides the rest."""
        try:
            return kind.parse(self.path(key).read_bytes())
        except (FileNotFoundError, InputError):
            return None

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.path(key).unlink(missing_ok=True)
            for side in (THUMBNAIL, LARGE):
                self._thumbnail_path(key, side).unlink(missing_ok=True)
            for suffix in FORMATS:
                self._conversion_path(key, suffix).unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove what killed processes left half written."""
        remove_abandoned_drafts(self.root, *filter(Path.is_dir, self.root.glob("[a-z]*")))

    def lock(self, card: Card) -> AbstractContextManager[object]:
        """Keeps a command and a worker, or two commands, from learning the same adapter at once."""
        return FileLock(self.scratch / "locks" / card.id)

    def lock_keeping(self) -> AbstractContextManager[object]:
        """Keeps a card from being taken in while it is being removed."""
        return FileLock(self.scratch / "locks" / "keeping")

    def card(self, card_id: str) -> Card:
        if card := self.find_card(card_id):
            return card
        raise InputError("That picture is no longer in your library.")

    def find_card(self, card_id: str) -> Card | None:
        if not _KEY.fullmatch(key := entry_key(card_id)):
            return None
        path = f"{self.root}/{key}"
        try:
            status = os.stat(path)
            return _read_card(path, status.st_mtime_ns, status.st_ino)
        except (OSError, InputError):
            return self._recovered_card(card_id)

    def find_adapter(self, card_id: str, trigger: str) -> Card | None:
        """An adapter is known by what made it where it was learned, and by its weights where it was imported."""
        if card := self.find_card(card_id):
            return card
        for card in self.cards():
            if card.origin.trigger == trigger and self.has(card.key):
                with suppress(InputError):
                    adapter = read_adapter(self.path(card.key))
                    if card_id in (imported_id(adapter), card.origin.known and card.origin.id):
                        return card
        return None

    def find_cards(self, ids: Iterable[str]) -> list[Card]:
        """Those that are still there."""
        return list(filter(None, map(self.find_card, ids)))

    def cards(self) -> Sequence[Card]:
        """Newest first, including those that are still to be learned."""
        return listed("all", self._card_folders, self._read_cards)

    def listed_cards(self) -> Sequence[Card]:
        return listed("listed", self._card_folders, lambda: [card for card in self.cards() if card.listed])

    def versions(self) -> Sequence[Sequence[Card]]:
        """The listed cards of each picture, the chosen one first."""
        return listed("versions", self._card_folders, lambda: by_family(self.listed_cards()))

    def versions_of(self, family: Family) -> Sequence[Card]:
        return next((cards for cards in self.versions() if cards[0].family == family), ())

    def choose(self, card: Card) -> None:
        """Make it the version that stands for its picture."""
        if any(other.id != card.id for other in self.versions_of(card.family)[:1]):
            self.save_card(card.but(chosen=time.time()))

    @property
    def _card_folders(self) -> tuple[Path, Path]:
        return self.root / "cards", self.root / "adapters"

    def _read_cards(self) -> list[Card]:
        ids = {key.partition("/")[2].partition(".")[0] for key in self.keys("cards") + self.keys("adapters")}
        return sorted(self.find_cards(ids), key=lambda card: -card.created)

    def save_card(self, card: Card) -> Card:
        for parent in card.parents:
            if not self.has(parent.entry_key):
                self.save_card(parent)
        self.save(entry_key(card.id), card)
        return card

    def history(self) -> Sequence[str]:
        """The keys of all results, newest first."""
        return listed("all", (self.root / "results",), lambda: sorted(self.keys("results"), reverse=True))

    def recipe(self, key: str) -> Recipe:
        return Recipe.from_png(self.path(key))

    def output(self, key: str) -> Output:
        return Output.read(self.path(key), key)

    def credits(self, recipe: Recipe) -> Credits | None:
        """Those of the photo that a recipe is a picture of."""
        card = self.find_card(recipe.subject_id)
        if not (card and card.uploads and self.has(card.upload_keys[0])):
            return None
        return card.credits or read_credits(self.path(card.upload_keys[0]))

    def share_learned(self, card: Card) -> float:
        """How far a card's checkpoint is, from 0 to 1."""
        with suppress(OSError, SafetensorError), safe_open(self.path(checkpoint_key(card.id)), framework="np") as file:
            return int(file.get_tensor("done")) / (card.origin.training or Training()).steps
        return 0

    def has_picture(self, key: str) -> bool:
        """Whether `picture` can give it."""
        if not key.startswith("views/"):
            return self.has(key)
        card = self.find_card(key.removeprefix("views/").partition("-")[0])
        return bool(card and key in card.cover_keys)

    def picture(self, key: str, least_side: int | None = None) -> Image.Image:
        """A key in `views/` names no file, but a card and one of its views."""
        if not key.startswith("views/"):
            return read_picture(self.path(key), least_side)
        card = self.card(key.removeprefix("views/").partition("-")[0])
        if key not in card.cover_keys:
            raise InputError("That picture is no longer in your library.")
        return self.view(card.views[card.cover_keys.index(key)], least_side)

    def view(self, view: View, least_side: int | None = None) -> Image.Image:
        return viewed(
            read_picture(self.path(view.key), least_side and math.ceil(least_side * view.crop.magnification)), view
        )

    def is_cutout(self, view: View) -> bool:
        return _is_cutout(self.path(view.key))

    def shape(self, view: View) -> Size:
        return view.shape or view.crop.size_in(_upload_size(self.path(view.key)))

    def thumbnail(self, key: str, side: int = THUMBNAIL) -> Path:
        if not (path := self._thumbnail_path(key, side)).exists():
            picture = self.picture(key, side)
            picture.thumbnail((side, side))
            write_atomically(path, encoded(picture, "JPEG"))
        return path

    def converted(self, key: str, suffix: str) -> Path:
        """A result in one of `FORMATS`. However many ask at once it is converted once, and the latest few are kept."""
        if suffix == "png":
            return self.path(key)
        with FileLock(self.scratch / "locks" / "converting"):
            if not (path := self._conversion_path(key, suffix)).exists():
                write_atomically(path, in_format(self.path(key), suffix))
            path.touch()
            for old in sorted(path.parent.glob("[!.]*"), key=os.path.getmtime)[:-CONVERSIONS_KEPT]:
                with suppress(OSError):  # Windows keeps one that is being sent.
                    old.unlink()
        return path

    def _conversion_path(self, key: str, suffix: str) -> Path:
        return self.scratch / "conversions" / f"{digest(key)}.{suffix}"

    def _thumbnail_path(self, key: str, side: int) -> Path:
        return self.scratch / "thumbnails" / f"{digest(key)}-{side}.jpg"

    def _recovered_card(self, card_id: str) -> Card | None:
        """An adapter describes itself, so losing its card loses only the name and the crop."""
        if not self.has(key := adapter_key(card_id)):
            return None
        try:
            return _card_from_adapter(self.path(key), self.path(key).stat().st_mtime)
        except InputError as error:
            log.warning("Skipped a damaged adapter. %s", error)
            return None


is_key = _KEY.fullmatch
_upload_size = lru_cache(maxsize=1000)(picture_size)  # An upload is named by its hash, so it never changes.
_is_cutout = lru_cache(maxsize=1000)(is_cutout)


@lru_cache(maxsize=200_000)
def _read_card(path: str, *_version: int) -> Card:
    return Card.parse(Path(path).read_bytes())


@lru_cache(maxsize=200_000)
def _card_from_adapter(path: Path, modified: float) -> Card:
    adapter = read_adapter(path)
    return Card.of(adapter, path.stem, f"Recovered {adapter.origin.trigger}").but(created=modified)
