"""Who owns what when several people use one server, and how much each may take."""

import ipaddress
import logging
import math
import os
import shutil
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ..errors import InputError
from ..values.settings import Profile
from ..values.value import Value, digest
from .config import Config
from .files import folder_size
from .library import LOCAL, Library

MB = 2**20
TOKEN_LENGTH = 16
SPARE_BYTES = 500 * MB  # For the work that is queued already.
RECOUNT_SECONDS = 5
_SEEN = "desk/seen"
_CURES = {
    "server_disk_mb": "Delete what you no longer need, or try again later.",
    "jobs": "Wait until some work is done, or stop some.",
    "disk_mb": "Delete what you no longer need in the Gallery or the Library.",
    "upload_mb": "Save a smaller file.",
    "megapixels": "Choose a smaller size.",
}
log = logging.getLogger(__name__)


class Limits(Value):
    """For each person on a shared server, and for all together, since a visitor's token is free.

    `BLORA_MAX_<NAME>` sets one.
    """

    upload_mb: Annotated[PositiveInt, Field(description="an upload of {} MB")] = 250
    steps: Annotated[PositiveInt, Field(description="{} training steps")] = 2000
    sampling_steps: Annotated[PositiveInt, Field(description="{} drawing steps")] = 100
    megapixels: Annotated[PositiveInt, Field(description="{} megapixels a picture")] = 25
    rank: Annotated[PositiveInt, Field(description="rank {}")] = 128
    jobs: Annotated[PositiveInt, Field(description="{} queued jobs a person")] = 12
    disk_mb: Annotated[PositiveInt, Field(description="{} MB of disk a person")] = 10_000
    server_jobs: Annotated[PositiveInt, Field(description="{} queued jobs for everyone together")] = 100
    server_disk_mb: Annotated[PositiveInt, Field(description="{} MB of disk for everyone together")] = 30_000

    def check_room(self, library: Library, adding: int = 0) -> None:
        """So many more bytes must fit."""
        self.check(disk_mb=(folder_size(library.root) + adding) / MB)
        recently = int(time.monotonic() // RECOUNT_SECONDS)
        self.check(server_disk_mb=(_libraries_size(library.config.home, recently) + adding) / MB)
        if shutil.disk_usage(library.config.home).free - adding < SPARE_BYTES:
            raise InputError("This server's disk is nearly full. Delete something, or try again later.")

    def check(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            if amount > (limit := getattr(self, name)):
                what = (type(self).model_fields[name].description or "").format(limit)
                _log_refusal(name)
                cure = next((cure for ending, cure in _CURES.items() if name.endswith(ending)), "Ask for less.")
                raise InputError(f"This server's limit is {what}, and this needs {math.ceil(amount)}. {cure}")

    def fitted(self, profile: Profile) -> Profile:
        """A model's defaults, brought within the limits."""
        training, sampling = profile.training, profile.sampling
        training = training.but(steps=min(training.steps, self.steps), rank=min(training.rank, self.rank))
        return profile.but(training=training, sampling=sampling.but(steps=min(sampling.steps, self.sampling_steps)))


class Sharing(Value):
    mode: Annotated[Literal["local", "shared"], Field(title="BLORA_MODE")]
    users: dict[str, str] = {}
    limits: Limits | None = None
    expiry_hours: Annotated[PositiveFloat | None, Field(title="BLORA_EXPIRE_HOURS")] = None
    on_space: bool = False
    hosts: tuple[str, ...] = ()  # Further names that local mode answers to.

    @classmethod
    def from_environment(cls, host: str) -> "Sharing":
        users, on_space = _users(os.getenv("BLORA_USERS", "")), bool(os.getenv("SPACE_ID"))
        mode = os.getenv("BLORA_MODE") or ("local" if is_loopback(host) and not (users or on_space) else "shared")
        if mode == "local":
            if users:
                raise InputError("BLORA_USERS has no effect with BLORA_MODE=local. Unset one of them.")
            return cls(
                mode="local", hosts=(*os.getenv("BLORA_HOSTS", "").split(","), *os.getenv("SPACE_HOST", "").split(","))
            )
        limits = Limits().overridden(**{name: os.getenv(f"BLORA_MAX_{name.upper()}") for name in Limits.model_fields})
        hours = os.getenv("BLORA_EXPIRE_HOURS") or (24 if on_space else None)
        fields = {"mode": mode, "users": users, "limits": limits, "on_space": on_space}
        return cls.model_validate(fields | {"expiry_hours": None if users else hours})

    @property
    def anonymous(self) -> bool:
        return self.mode == "shared" and not self.users

    def owner(self, username: str | None, token: object) -> str:
        """The name of a caller's library. It gives away neither the account nor the token."""
        if self.mode == "local":
            return LOCAL
        if self.users:
            if username not in self.users:
                raise InputError("Please log in.")
            return f"user-{digest(username or '')}"
        if not isinstance(token, str) or len(token) < TOKEN_LENGTH:
            raise InputError(f"The visitor's token must be random text of at least {TOKEN_LENGTH} characters.")
        return f"visitor-{digest(token)}"

    def note_visit(self, library: Library) -> None:
        if self.anonymous and _idle_seconds(library) > 60:
            with suppress(OSError):  # A full disk must not keep people from looking and deleting.
                library.write(_SEEN, b"")

    def expire(self, config: Config) -> None:
        """Delete the libraries of anonymous visitors who have stayed away. No other library is looked at."""
        for folder in (config.home / "libraries").glob("visitor-*") if self.expiry_hours else ():
            library = Library(config, folder.name)
            if _idle_seconds(library) > (self.expiry_hours or 0) * 3600 + 60:
                for doomed in (library.root, library.scratch):
                    shutil.rmtree(doomed, ignore_errors=True)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=1)
def _log_refusal(limit: str) -> None:
    """Not again until another limit is met, since a page asks at every tick."""
    log.warning("A request was refused by BLORA_MAX_%s.", limit.upper())


@lru_cache(maxsize=1)
def _libraries_size(home: Path, _period: int) -> int:
    home.mkdir(parents=True, exist_ok=True)
    return folder_size(home / "libraries")


def _idle_seconds(library: Library) -> float:
    seen = library.path(_SEEN) if library.has(_SEEN) else library.root
    return time.time() - seen.stat().st_mtime if seen.exists() else float("inf")


def _users(setting: str) -> dict[str, str]:
    accounts = [account.strip().partition(":") for account in setting.split(",") if account.strip()]
    if not all(name and password for name, _, password in accounts):
        raise InputError('BLORA_USERS must look like "name:password,name:password".')
    return {name: password for name, _, password in accounts}
