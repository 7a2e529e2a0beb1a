"""Where the bundled files are, and how any file is written."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_ROOT = Path(__file__).parent.parent


def bundled(name: str) -> Path:
    """The folder `assets` or `ui`. A wheel installs them with a prefix, to stay clear of other packages."""
    installed = _ROOT / f"blora_{name}"
    return installed if installed.is_dir() else _ROOT / name


def import_ui(module: str) -> ModuleType:
    """A module of the page, found by its folder: the package's name and place differ with the kind of install."""
    spec = spec_from_file_location("blora_ui", bundled("ui") / "__init__.py")
    assert spec
    sys.modules.setdefault(spec.name, module_from_spec(spec))
    return import_module(f"{spec.name}.{module}")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write a file that then takes this one's place. After a crash or on a full disk, it is as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(data)


class Writer(ThreadPoolExecutor):
    """Encodes and writes files, one at a time, while the device goes on. A failure surfaces at the next use."""

    def __init__(self) -> None:
        super().__init__(1)
        self._last: Future[None] = self.submit(lambda: None)

    @property
    def idle(self) -> bool:
        return self._last.done()

    def start(self, write: Callable[..., None], *arguments: object) -> None:
        self._last.result()
        self._last = self.submit(write, *arguments)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._last.result()
