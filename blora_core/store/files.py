"""How any file is written."""

import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path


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
