"""Where things are kept, from the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from ..errors import InputError


@dataclass(frozen=True)
class Config:
    home: Path  # The libraries.
    state: Path  # Jobs, locks and thumbnails. It must be a real disk, and deleting it loses no finished work.
    scorer: str
    fast: bool

    @property
    def uploads(self) -> Path:
        """Where a browser's files wait until a library takes them."""
        return self.state / "uploads"

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Config":
        if environment.get("BLORA_DATABASE_URL"):
            raise InputError(
                "BLORA_DATABASE_URL is no longer used. Unset it, start Ray on each machine in place of `blora worker`,"
                " and run `blora serve --ray ADDRESS`. Libraries stay where they are. See docs/deployment.md."
            )
        home = Path(environment.get("BLORA_HOME") or user_data_path("blora-studio", appauthor=False))
        home = home.expanduser().resolve()
        state = Path(environment.get("BLORA_STATE") or home / "state").expanduser().resolve()
        return cls(
            home=home,
            state=state,
            scorer=environment.get("BLORA_SCORER") or "facebook/dino-vitb8",
            fast=environment.get("BLORA_FAST", "").strip().lower() not in ("0", "off", "false", "no"),
        )
