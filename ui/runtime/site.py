"""What all visits share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import gradio as gr

from blora_core.errors import InputError
from blora_core.jobs.queue import Jobs
from blora_core.store.config import Config
from blora_core.store.sharing import Sharing
from blora_core.studio import Studio
from blora_core.values.model_spec import ModelSpec

from .links import Links


@dataclass(frozen=True)
class Site:
    config: Config
    spec: ModelSpec
    sharing: Sharing
    jobs: Jobs
    links: Links

    def studio(self, request: gr.Request, token: object) -> Studio:
        owner = self.sharing.owner(request.username, token)
        studio = Studio(self.config, self.spec, self.jobs, owner, self.sharing.limits)
        self.sharing.note_visit(studio.library)
        return studio

    @contextmanager
    def taken(self, uploaded: Sequence[str]) -> Iterator[list[Path]]:
        """Uploaded files, which leave Gradio's cache once they have been copied or refused."""
        paths = [Path(name).resolve() for name in uploaded]
        if not all(path.is_relative_to(self.config.uploads.resolve()) for path in paths):
            raise InputError("That file was not uploaded.")
        try:
            yield paths
        finally:
            for path in paths:
                path.unlink(missing_ok=True)
