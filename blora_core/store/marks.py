"""Stars and projects. Each marked picture or study has a small file of its own."""

from collections.abc import Iterable

from ..values.value import Stored, Text, digest
from .library import Library
from .listing import listed


class Mark(Stored):
    key: str
    starred: bool = False
    projects: frozenset[Text] = frozenset()


def marks(library: Library) -> dict[str, Mark]:
    """By the key of what is marked."""

    def read() -> list[Mark]:
        return [mark for key in library.keys("marks") if (mark := library.load(key, Mark))]

    return {mark.key: mark for mark in listed("all", (library.root / "marks",), read)}


def mark_of(library: Library, key: str) -> Mark:
    return library.load(_file(key), Mark) or Mark(key=key)


def save_mark(library: Library, mark: Mark) -> None:
    if not (mark.starred or mark.projects):
        unmark(library, [mark.key])
    elif library.has(mark.key):
        library.save(_file(mark.key), mark)


def unmark(library: Library, keys: Iterable[str]) -> None:
    library.remove(map(_file, keys))


def _file(key: str) -> str:
    return f"marks/{digest(key)}.json"
