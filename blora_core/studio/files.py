"""A library's files in the forms in which they leave it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..jobs.painting import sketch_jpeg
from ..store.archive import pictures_zip
from ..store.gallery import Gallery
from ..store.library import LARGE, THUMBNAIL, Library
from ..store.marks import marked
from ..store.packing import packed
from ..values.adapter import Adapter, read_adapter, with_name
from ..values.mask import read_mask
from ..values.picture import encoded


@dataclass(frozen=True)
class Files:
    library: Library

    def path(self, key: str) -> Path:
        return self.library.path(key)

    def thumbnail(self, key: str, *, large: bool = False) -> Path:
        return self.library.thumbnail(key, LARGE if large else THUMBNAIL)

    def sketch(self, content_id: str, style_id: str) -> bytes:
        return sketch_jpeg(self.library, content_id, style_id)

    def mask(self, key: str) -> bytes:
        return encoded(read_mask(self.library.path(key), LARGE, own=key.startswith("uploads/")), "PNG")

    def converted(self, key: str, suffix: str) -> Path:
        return self.library.converted(key, suffix)

    def zip(self, entries: Iterable[str], suffix: str) -> Iterator[bytes]:
        return pictures_zip(self.library, Gallery(self.library).pictures(*entries), suffix)

    def handover(self, project: str | None) -> Iterator[bytes]:
        """A project, or else all that has a star. It names no other project."""
        return packed(self.library, marked(self.library, project), [] if project is None else [project])

    def adapter_file(self, key: str) -> list[bytes | memoryview]:
        """The parts of an adapter's own file, with its card's name."""
        return with_name(self.library.path(key).read_bytes(), self._label(key))

    def adapter(self, key: str) -> Adapter:
        return replace(read_adapter(self.library.path(key)), name=self._label(key))

    def _label(self, adapter_key: str) -> str:
        return self.library.card(self.library.path(adapter_key).stem).label
