"""What all visits share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from blora_core.errors import InputError
from blora_core.studio import Host
from blora_core.values.model_spec import ModelSpec

from .links import Links


@dataclass(frozen=True)
class Site:
    host: Host
    links: Links

    @property
    def spec(self) -> ModelSpec:
        return self.host.spec

    @contextmanager
    def taken(self, uploaded: Sequence[str]) -> Iterator[list[Path]]:
        """Uploaded files, which leave Gradio's cache once they have been copied or refused."""
        paths = [Path(name).resolve() for name in uploaded]
        if not all(path.is_relative_to(self.host.config.uploads.resolve()) for path in paths):
            raise InputError("That file was not uploaded.")
        try:
            yield paths
        finally:
            for path in paths:
                path.unlink(missing_ok=True)
