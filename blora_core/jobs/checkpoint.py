"""Unfinished learning on disk. SDXL's is 340 MB, which must be written without holding the steps up."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from ..engine.train import Trainer
from ..store.files import drafting
from ..values.value import FORMAT

ABANDONED_SECONDS = 600
BYTES_A_SECOND = 10e6  # On average, to spare the disk: SDXL's is written every 34 s.


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path, self._saved = path, time.monotonic()
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def close(self) -> None:
        self._writer.shutdown()

    @contextmanager
    def keeping(self, trainer: Trainer) -> Iterator[None]:
        """Go on from where the learning was, and lose no step if it is stopped."""
        self.resume(trainer)
        resumed_at = trainer.done
        try:
            yield
        except (GeneratorExit, KeyboardInterrupt):
            if trainer.done > resumed_at and not trainer.updating:
                self.save(trainer)
            raise

    def save(self, trainer: Trainer) -> None:
        wait(filter(None, [self._writing]))
        self._write(trainer.state())

    def resume(self, trainer: Trainer) -> None:
        with suppress(OSError, SafetensorError):  # Without one that can be read, it ends the same, only later.
            trainer.restore(safetensors.torch.load(self.path.read_bytes()))
        for draft in self.path.parent.glob(".*"):  # Left by a process that was ended while it wrote.
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                    draft.unlink()

    def save_if_due(self, trainer: Trainer) -> None:
        """A slow disk gets fewer checkpoints."""
        interval = max(3 * trainer.weights.nbytes / BYTES_A_SECOND, 1)  # The weights, and Adam's two moments.
        idle = not self._writing or self._writing.done()
        if idle and time.monotonic() - self._saved >= interval:
            self._writing = self._writer.submit(self._write, trainer.state())
            self._saved = time.monotonic()

    def _write(self, state: dict[str, Tensor]) -> None:
        """One that cannot be written costs nothing yet, and the disk may have room again by the next."""
        with suppress(OSError, SafetensorError), drafting(self.path) as draft:
            safetensors.torch.save_file(state, draft, {"blora": str(FORMAT)})  # Unlike `save`, it frees the GIL.
