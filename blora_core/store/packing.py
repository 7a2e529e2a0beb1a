"""Work as one file for another library: pictures and studies, with all that it takes to draw them again."""

import json
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import InputError, failing_as
from ..values.adapter import imported_id, read_adapter
from ..values.picture import pixel_count
from ..values.recipe import Recipe
from ..values.value import Stored, digest
from .archive import zipped
from .card import Card
from .gallery import is_study, outputs_of
from .index import index_of
from .library import Library, is_key
from .marks import Mark, mark_key, mark_of
from .study import Study, open_study, picks_key

_MERGED = ("marks/", "cards/")  # Where both libraries have such a file, it gets something of each.
MANIFEST = "blora-pack.json"
MAX_FILES, MAX_FILE_BYTES, MAX_JSON_BYTES = 200_000, 2 * 2**30, 32 * 2**20


def packed(library: Library, keys: Iterable[str], projects: Collection[str] | None = None) -> Iterator[bytes]:
    """A zip of these results, cells and studies, under their keys. It names only these projects, or else all."""
    contents = _Contents(library, projects)
    for key in keys:
        contents.add(key)
    files = ((key, data.read_bytes() if isinstance(data, Path) else data) for key, data in contents.files.items())
    return zipped(files)


def what_is_missing(library: Library, keys: Iterable[str]) -> str:
    """A sentence on the deleted pictures that these results and studies need, if there are any."""
    index, names, count = index_of(library), set[str](), 0
    for key in keys:
        if not all(map(library.find_card, index.cards_of(key))):
            own = {name for output in outputs_of(library, key) for name in _missing(library, output.recipe)}
            names, count = names | own, count + bool(own)
    if not names:
        return ""
    listed = ", ".join(sorted(names)[:5]) + (" and others" if len(names) > 5 else "")
    return f"{count} of these can be viewed but not drawn again, since they need what has been deleted: {listed}."


def _missing(library: Library, recipe: Recipe) -> Iterator[str]:
    yield from (ref.name for ref in recipe.refs if not library.find_adapter(ref.adapter, ref.trigger))
    if recipe.source and not library.find_card(recipe.source.card):
        yield recipe.source.name


class _Contents:
    def __init__(self, library: Library, projects: Collection[str] | None) -> None:
        self.library, self.projects = library, projects
        self.files: dict[str, Path | bytes] = {MANIFEST: Stored().model_dump_json().encode()}

    def add(self, key: str) -> None:
        with suppress(InputError):  # A damaged file must not keep the others from being handed over.
            self._add_study(key) if is_study(key) else self._add_picture(key)

    def _add_study(self, key: str) -> None:
        study = open_study(self.library, key)
        self._add_files(key, picks_key(study), *(output.key for output in study.outputs))
        self._add_mark(key, key)
        for output in study.outputs:
            self._add_needs(output.recipe, alone=False)

    def _add_picture(self, key: str) -> None:
        recipe, path = self.library.recipe(key), self.library.path(key)
        # Without its study, a cell is a result.
        name = (
            f"results/{path.stat().st_mtime_ns}-{recipe.id[:16]}-{recipe.id}.png" if key.startswith("cells/") else key
        )
        self.files[name] = path
        self._add_mark(key, name)
        self._add_needs(recipe, alone=True)

    def _add_mark(self, key: str, packed_as: str) -> None:
        mark = mark_of(self.library, key).but(key=packed_as)
        if self.projects is not None:
            mark = mark.but(projects=mark.projects.intersection(self.projects))
        if not mark.blank:
            self.files[mark_key(packed_as)] = mark.model_dump_json().encode()

    def _add_needs(self, recipe: Recipe, *, alone: bool) -> None:
        library = self.library
        imports = filter(None, (library.find_adapter(ref.adapter, ref.trigger) for ref in recipe.adapters))
        for card in (*library.find_cards(recipe.card_ids), *imports):
            if alone or card.entry_key not in self.files:
                self.files[card.entry_key] = card.but(unlisted=card.unlisted and not alone).model_dump_json().encode()
            self._add_files(card.key, *card.picture_keys, *card.upload_keys)
        self._add_files(*recipe.picture_keys)

    def _add_files(self, *keys: str) -> None:
        self.files |= {key: self.library.path(key) for key in keys if self.library.has(key)}


def unpack(library: Library, pack: Path, check_room: Callable[[int], None]) -> list[str]:
    """Add what the library lacks, and give those keys. All is checked first, and a failure changes nothing."""
    problem = f"{pack.name} is damaged, or was not packed by B-LoRA Studio"
    library.root.mkdir(parents=True, exist_ok=True)
    with (
        failing_as(problem),
        zipfile.ZipFile(pack) as archive,
        tempfile.TemporaryDirectory("", ".", library.root) as folder,
    ):
        entries = _entries(archive, problem)
        new = [entry for entry in entries if not library.has(entry.filename) or entry.filename.startswith(_MERGED)]
        size = sum(entry.file_size for entry in new)
        check_room(size)
        if size > shutil.disk_usage(library.root).free:
            raise InputError(f"{pack.name} needs {size / 1e9:.1f} GB, and the disk has less than that free.")
        for entry in new:
            path = Path(archive.extract(entry, folder))
            if not _CHECKS[path.parent.name](path):
                raise InputError(f"{problem}: {entry.filename} is not what its name says.")
        with failing_as(f"{pack.name} could not be added to the library"):
            return _move_in(library, Path(folder), [entry.filename for entry in new])


def summary(library: Library, added: Sequence[str]) -> str:
    """What a hand-over has added, in a sentence or two."""
    counts = Counter(key.partition("/")[0] for key in added)
    if not counts:
        return "The library already has all of that."
    missing = what_is_missing(library, [key for key in added if key.startswith(("results/", "studies/"))])
    pictures = counts["results"] + counts["cells"]
    return f"Added pictures: {pictures}. Added adapters: {counts['adapters']}. {missing}".strip()


def _entries(archive: zipfile.ZipFile, problem: str) -> list[zipfile.ZipInfo]:
    listed = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
    if MANIFEST not in listed or len(listed) > MAX_FILES:
        raise InputError(f"{problem}.")
    for name, entry in listed.items():
        if name != MANIFEST and not (is_key(name) and name.partition("/")[0] in _CHECKS):
            raise InputError(f"{problem}: it holds {name[:80]!r}.")
        if entry.file_size > (MAX_JSON_BYTES if name.endswith(".json") else MAX_FILE_BYTES):
            raise InputError(f"{problem}: {name} is too large.")
    Stored.parse(archive.read(listed.pop(MANIFEST)))
    return sorted(listed.values(), key=lambda entry: list(_CHECKS).index(entry.filename.partition("/")[0]))


def _move_in(library: Library, folder: Path, keys: list[str]) -> list[str]:
    """What is needed comes before what needs it."""
    added: list[str] = []
    changed: dict[str, bytes] = {}
    try:
        for key in keys:
            if not library.has(key):
                library.path(key).parent.mkdir(exist_ok=True)
                (folder / key).rename(library.path(key))
                added.append(key)
            elif merged := _merged(library, key, (folder / key).read_bytes()):
                changed[key] = library.path(key).read_bytes()
                library.save(key, merged)
    except BaseException:
        library.remove(added)
        for key, data in changed.items():
            library.write(key, data)
        raise
    return added


def _merged(library: Library, key: str, theirs: bytes) -> Stored | None:
    """A mark gets the stars and projects of both, and a card is listed if either lists it."""
    if key.startswith("marks/"):
        mark = Mark.parse(theirs)
        ours = mark_of(library, mark.key)
        return ours.but(starred=ours.starred or mark.starred, projects=ours.projects | mark.projects)
    card = library.load(key, Card)
    return card.but(unlisted=False) if card and card.unlisted and Card.parse(theirs).listed else None


def _is_adapter(path: Path) -> bool:
    adapter = read_adapter(path, verify=True)
    return path.name in {
        f"{name}.safetensors" for name in (imported_id(adapter), adapter.origin.known and adapter.origin.id)
    }


def _is_hashed(path: Path) -> bool:
    return path.name == digest(path.read_bytes())


def _is_picture(path: Path) -> bool:
    return pixel_count(path) > 0


# By folder, whether a file is what its name says.
_CHECKS: dict[str, Callable[[Path], object]] = {
    "uploads": _is_hashed,
    "pictures": _is_picture,
    "masks": _is_picture,
    "cards": lambda path: path.name == f"{Card.parse(path.read_bytes()).id}.json",
    "adapters": _is_adapter,
    "cells": lambda path: path.name == f"{Recipe.from_png(path).id}.png",
    "results": lambda path: path.suffix == ".png" and Recipe.from_png(path),
    "studies": lambda path: path.suffix == ".json" and Study.parse(path.read_bytes()),
    "picks": lambda path: path.suffix == ".json" and json.loads(path.read_bytes()),
    "marks": lambda path: f"marks/{path.name}" == mark_key(Mark.parse(path.read_bytes()).key),
}
