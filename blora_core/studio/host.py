"""What all the studios of one server share."""

import shutil
from dataclasses import dataclass, field
from typing import Self

from ..jobs.queue import Jobs
from ..jobs.workers.interface import Pool, Report
from ..store.config import Config
from ..store.library import Library
from ..store.sharing import MB, Sharing
from ..values.model_spec import ModelSpec
from ..values.svg.reader import remove_old_renderings
from .studio import Studio


@dataclass(frozen=True)
class Host:
    config: Config
    spec: ModelSpec
    sharing: Sharing
    jobs: Jobs
    pool: Pool = field(default_factory=Pool)

    @classmethod
    def start(cls, config: Config, spec: ModelSpec, sharing: Sharing, pool: Pool) -> Self:
        if sharing.limits:
            spec = spec.but(profile=sharing.limits.fitted(spec.profile))
        for unfinished in config.uploads.glob("downloads-*"):  # A page would show them as still under way.
            shutil.rmtree(unfinished, ignore_errors=True)
        for folder in config.home.glob("libraries/*"):
            Library(config, folder.name).tidy()
        return cls(config, spec, sharing, Jobs(config, spec), pool)

    @property
    def upload_limit(self) -> int | None:
        """In bytes."""
        return self.sharing.limits.upload_mb * MB if self.sharing.limits else None

    @property
    def metered(self) -> bool:
        """Whether people pay for the device's time, and their work goes on only while they wait for it."""
        return self.pool.metered

    def hear_from(self, owner: str) -> None:
        """Call it within a request that shows this person to be waiting."""
        self.pool.hear_from(owner)

    def visit(self, username: str | None, token: object) -> Studio:
        """A caller's own studio."""
        studio = self.studio(self.sharing.owner(username, token))
        self.sharing.note_visit(studio.library)
        return studio

    def studio(self, owner: str) -> Studio:
        return Studio(self.config, self.spec, self.jobs, owner, self.sharing.limits, metered=self.metered)

    def workers(self) -> list[Report]:
        return self.jobs.workers()

    def tidy(self) -> None:
        self.sharing.expire(self.config)
        remove_old_renderings()
