"""Everything that comes from the Hugging Face Hub. The cache is asked first, and the Hub never without a timeout."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub
from filelock import FileLock, Timeout
from huggingface_hub import constants
from huggingface_hub.errors import EntryNotFoundError
from huggingface_hub.utils._http import default_client_factory

from .values.settings import AuxiliaryModel

_Found = TypeVar("_Found")


@dataclass
class _Download:
    repository: str
    reached: int = 0  # Bytes.

    def progress(self) -> str:
        self.reached = max(self.reached, cached_bytes(self.repository))  # A count misses a file that is being moved.
        return f"downloading {self.repository}, {self.reached / 1e9:.1f} GB so far"


_under_way: list[_Download] = []  # This process's.


def cache_first(repository: str, fetch: Callable[..., _Found]) -> _Found:
    """`fetch` takes `local_files_only`, and raises if that leaves it without a file."""
    _remove_leftovers(_folder(repository))
    with suppress(OSError):
        return fetch(local_files_only=True)
    with _downloading(repository):
        return fetch(local_files_only=False)


def holding(folder: str | Path, *patterns: str) -> Path:
    """The folder, if it has a file for each pattern. A cache that another program filled may hold any part."""
    for pattern in patterns:
        if not any(Path(folder).glob(pattern)):
            raise FileNotFoundError(f"it has no {pattern}")
    return Path(folder)


def repository_folder(repository: str, *patterns: str) -> Path:
    def fetch(*, local_files_only: bool) -> Path:
        folder = huggingface_hub.snapshot_download(
            repository, allow_patterns=[*patterns], local_files_only=local_files_only
        )
        return holding(folder, *patterns)

    return cache_first(repository, fetch)


def repository_file(repository: str, file: str) -> Path:
    return Path(cache_first(repository, partial(huggingface_hub.hf_hub_download, repository, file)))


def auxiliary_file(auxiliary: AuxiliaryModel, file: str = "") -> Path:
    """Its weights, or another of its files."""
    if Path(auxiliary.source).is_dir():
        return Path(auxiliary.source, file or auxiliary.file)
    return repository_file(auxiliary.source, file or auxiliary.file)


def weights_folder(auxiliary: AuxiliaryModel) -> Path:
    """Of a diffusers model: its config, and one file of its weights."""
    if Path(auxiliary.source).is_dir():
        return Path(auxiliary.source)

    def fetch(*, local_files_only: bool) -> Path:
        download = partial(huggingface_hub.hf_hub_download, auxiliary.source, local_files_only=local_files_only)
        download("config.json")
        with suppress(EntryNotFoundError):
            return Path(download(auxiliary.file or "diffusion_pytorch_model.fp16.safetensors")).parent
        return Path(download(auxiliary.file or "diffusion_pytorch_model.safetensors")).parent

    return cache_first(auxiliary.source, fetch)


def hub_api(*, anonymous: bool) -> huggingface_hub.HfApi:
    return huggingface_hub.HfApi(token=False if anonymous else None)


def gigabytes_to_fetch(auxiliary_models: Iterable[AuxiliaryModel]) -> float:
    return sum(auxiliary.gigabytes for auxiliary in set(auxiliary_models) if not _is_at_hand(auxiliary))


def _is_at_hand(auxiliary: AuxiliaryModel) -> bool:
    return Path(auxiliary.source).is_dir() or is_cached(auxiliary.source, auxiliary.file or "config.json")


def is_cached(repository: str, file: str) -> bool:
    return isinstance(huggingface_hub.try_to_load_from_cache(repository, file), str)


def cached_bytes(repository: str) -> int:
    """Where there are no symlinks, as is usual on Windows, a finished file moves from `blobs` to `snapshots`."""
    folder, total = _folder(repository), 0
    moved = [path for path in folder.glob("snapshots/**/*") if path.is_file() and not path.is_symlink()]
    for file in [*moved, *folder.glob("blobs/*")]:
        with suppress(FileNotFoundError):  # It was just finished, and so renamed.
            total += file.stat().st_size
    return total


def activity() -> str:
    """What this process is downloading, if anything."""
    return "".join(download.progress() for download in _under_way[-1:])


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    _under_way.append(download := _Download(repository))
    try:
        yield
    finally:
        _under_way.remove(download)


def _remove_leftovers(folder: Path) -> None:
    """The client never goes on with an interrupted file. It holds a lock for one that it is still writing."""
    for leftover in folder.glob("blobs/*.incomplete"):
        lock = folder.parent / ".locks" / folder.name / f"{leftover.name.partition('.')[0]}.lock"
        with suppress(Timeout, OSError), FileLock(lock, timeout=0):
            leftover.unlink()


def _folder(repository: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"


def _patient_client() -> Any:
    client = default_client_factory()
    client.event_hooks["request"].append(_bound_the_wait)
    return client


def _bound_the_wait(request: Any) -> None:
    """The client's calls for a repository's listing pass on a timeout of None, whatever its default."""
    waits = request.extensions["timeout"]
    waits |= {stage: seconds or constants.HF_HUB_ETAG_TIMEOUT for stage, seconds in waits.items()}


huggingface_hub.set_client_factory(_patient_client)
constants.HF_HUB_DISABLE_TELEMETRY = True  # Or the client calls the Hub even for files that it has.
