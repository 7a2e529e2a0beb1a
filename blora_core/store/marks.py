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


def marked(library: Library, project: str | None = None) -> list[str]:
    """The keys of what is in a project, or else of what has a star."""
    chosen = (
        mark for mark in marks(library).values() if (mark.starred if project is None else project in mark.projects)
    )
    return [mark.key for mark in chosen if library.has(mark.key)]


def mark_of(library: Library, key: str) -> Mark:
    return library.load(mark_key(key), Mark) or Mark(key=key)


def save_mark(library: Library, mark: Mark) -> None:
    if not (mark.starred or mark.projects):
        unmark(library, [mark.key])
    elif library.has(mark.key):
        library.save(mark_key(mark.key), mark)


def unmark(library: Library, keys: Iterable[str]) -> None:
    library.remove(map(mark_key, keys))


def mark_key(key: str) -> str:
    return f"marks/{digest(key)}.json"
