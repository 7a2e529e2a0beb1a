"""All that a person has made: listing, marking, handing over and deleting it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import InputError
from ..store.gallery import Entry, Gallery, is_study, outputs_of
from ..store.index import index_of
from ..store.library import THUMBNAIL
from ..store.marks import Mark, lone_cells, mark_key, mark_of, marked, marks, save_mark
from ..store.output import Output
from ..store.packing import what_is_missing
from ..store.study import Study, open_study
from ..store.unpacking import summary, unpack
from ..values.picture import read_picture
from ..values.text import counted
from .workshop import Workshop

FOLDERS = ("results", "batches", "studies")  # The shelves that hold one kind of entry.


@dataclass(frozen=True)
class Shelves:
    workshop: Workshop

    # Finding

    @cached_property
    def _gallery(self) -> Gallery:
        return Gallery(self.workshop.library)

    def latest(self, count: int) -> Sequence[str]:
        return self.workshop.library.history()[:count]

    def entries(self, folder: str = "") -> Sequence[Entry]:
        """Newest first: those of one of `FOLDERS`, or else all."""
        entries = self._gallery.entries
        return [entry for entry in entries if entry.shelf == folder] if folder else entries

    def entries_for(self, keys: Iterable[str]) -> list[Entry]:
        return self._gallery.alone(keys)

    def pictures(self, *keys: str) -> list[str]:
        return self._gallery.pictures(*keys)

    def files(self, *keys: str) -> list[str]:
        return self._gallery.files(*keys)

    def search(self, entries: Sequence[Entry], words: str) -> Sequence[Entry]:
        return index_of(self.workshop.library).find(entries, words)

    def catch_up(self, seconds: float) -> int:
        """Read on for the search. Gives the number of files that are left to read."""
        return index_of(self.workshop.library).catch_up(seconds)

    def output(self, key: str) -> Output:
        return self.workshop.library.output(key)

    def study(self, key: str) -> Study:
        return open_study(self.workshop.library, key)

    def has_studies(self) -> bool:
        return bool(self.workshop.library.keys("studies"))

    def has_picture(self, key: str) -> bool:
        return self.workshop.library.has_picture(key)

    def adopt(self, png: Path) -> Output:
        """The result that a PNG is a copy of. One from elsewhere joins the library."""
        library, output = self.workshop.library, Output.read(png)
        for key in library.history():
            if key.endswith(f"-{output.recipe.id}.png"):
                return output.but(key=key)
        self.workshop.intake.check_room(png.stat().st_size)
        read_picture(png, THUMBNAIL)
        result = Output.result(output.recipe, request=output.request)
        library.write(result.key, png.read_bytes())
        return result

    # Stars and projects

    def marks(self) -> dict[str, Mark]:
        return marks(self.workshop.library)

    def marked(self, project: str | None) -> list[str]:
        return marked(self.workshop.library, project)

    def star(self, keys: Iterable[str], *, starred: bool) -> None:
        for key in keys:
            save_mark(self.workshop.library, mark_of(self.workshop.library, key).but(starred=starred))

    def refile(self, keys: Iterable[str], *, out_of: str | None = None, into: str | None = None) -> None:
        for mark in (mark_of(self.workshop.library, key) for key in keys):
            save_mark(self.workshop.library, mark.but(projects=(mark.projects - {out_of} | {into}) - {None}))

    # Handing over

    def what_is_missing(self, project: str | None) -> str:
        return what_is_missing(self.workshop.library, self.marked(project))

    def unpack(self, packs: Iterable[Path]) -> str:
        """Open hand-overs, and say what they added."""
        library = self.workshop.library
        return summary(library, [key for pack in packs for key in unpack(library, pack, self.workshop.limits)])

    # Deleting

    def delete(self, *keys: str) -> list[str]:
        """Delete entries, and give the pictures that were among them. A group's marked pictures stay."""
        library, pictures = self.workshop.library, self._doomed_pictures(keys)
        outputs = [output for key in pictures for output in outputs_of(library, key)]
        self.workshop.jobs.drop(self.workshop.owner, set(pictures))
        library.remove([*pictures, *map(mark_key, pictures)])
        self.workshop.release(outputs=outputs)
        for key in filter(is_study, keys):
            try:
                study = self.study(key)
            except InputError:  # It is damaged, or gone.
                library.remove([key, mark_key(key)])
            else:
                self.workshop.forget(study)
        return pictures

    def can_delete(self, picture: str) -> bool:
        return bool(self._doomed_pictures([picture]))

    def delete_question(self, keys: Sequence[str], what: str) -> str:
        """Says which of the pictures with a star or in a project go, and which stay."""
        with_marks = {key for key, mark in self.marks().items() if not mark.blank}
        doomed = {*self._doomed_pictures(keys), *filter(is_study, keys)}
        going = with_marks & doomed
        staying = with_marks.intersection(self.pictures(*keys) if with_marks else ()) - doomed
        sentences = [f"Delete {what}?"]
        if going:
            sentences.append(f"That includes {len(going)} with a star or in a project.")
        if staying:
            sentences.append(f"{counted(len(staying), 'picture')} with a star or in a project will stay.")
        return " ".join(sentences)

    def _doomed_pictures(self, keys: Sequence[str]) -> list[str]:
        """A cell stays for as long as a study has it."""
        with_marks, groups = self.marks(), [key for key in keys if key.startswith("batches/")]
        lone = set(lone_cells(self.workshop.library))
        named = [key for key in keys if key.startswith("results/") or key in lone]
        return [*named, *(key for key in self.files(*groups) if key not in with_marks)]
