"""Stars and projects. Each marked picture or study has a small file of its own."""

from typing import Annotated

from pydantic import Field

from ..values.value import Stored, Text, digest
from .library import Library
from .listing import listed
from .study import References


class Mark(Stored):
    key: Annotated[str, Field(pattern=r"^(results|cells|studies)/[0-9a-z-]+\.(png|json)$")]
    starred: bool = False
    projects: frozenset[Text] = frozenset()

    @property
    def blank(self) -> bool:
        return not (self.starred or self.projects)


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


def lone_cells(library: Library) -> list[str]:
    """The cells that their marks have kept beyond their studies."""
    cells = [key for key in marks(library) if key.startswith("cells/")]
    in_studies = set(References(library)) if cells else set()
    return [key for key in cells if key not in in_studies]


def mark_of(library: Library, key: str) -> Mark:
    return library.load(mark_key(key), Mark) or Mark(key=key)


def save_mark(library: Library, mark: Mark) -> None:
    """A cell that has outlived its study keeps even a blank mark, or taking its star away would delete it."""
    if mark.blank and not (mark.key.startswith("cells/") and mark.key not in References(library)):
        library.remove([mark_key(mark.key)])
    elif library.has(mark.key):
        library.save(mark_key(mark.key), mark)


def mark_key(key: str) -> str:
    return f"marks/{digest(key)}.json"
