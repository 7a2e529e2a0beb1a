"""Work as one file for another library: pictures and studies, with all that it takes to draw them again."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import InputError
from ..values.recipe import Recipe
from ..values.value import Stored
from .archive import zipped
from .gallery import is_study, outputs_of
from .index import index_of
from .library import Library
from .marks import mark_key, mark_of
from .study import open_study, picks_key

MANIFEST = "blora-pack.json"
SUFFIX = ".blora"  # Safari would unpack a download that is called a zip.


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
