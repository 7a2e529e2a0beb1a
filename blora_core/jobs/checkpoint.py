"""Unfinished learning on disk. SDXL's is 340 MB, which must be written without holding the steps up."""

import errno
import time
from contextlib import suppress
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from ..engine.train import Trainer
from ..errors import one_line
from ..store.files import Writer, drafting
from ..values.value import FORMAT

ABANDONED_SECONDS = 600


class Checkpoint:
    def __init__(self, path: Path, writer: Writer) -> None:
        self.path, self.writer, self._saved = path, writer, time.monotonic()

    def resume(self, trainer: Trainer) -> None:
        with suppress(OSError, SafetensorError):  # Without one that can be read, it ends the same, only later.
            trainer.restore(safetensors.torch.load(self.path.read_bytes()))
        for draft in self.path.parent.glob(".*"):  # Left by a process that was ended while it wrote.
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                    draft.unlink()

    def save_if_due(self, trainer: Trainer) -> None:
        """A slow disk gets fewer checkpoints."""
        interval = min(max(trainer.weights.nbytes / 20e6, 1), 5)  # Seconds: 1 for a small adapter, 5 for SDXL's.
        if self.writer.idle and time.monotonic() - self._saved >= interval:
            self.writer.start(self._write, trainer.state())
            self._saved = time.monotonic()

    def _write(self, state: dict[str, Tensor]) -> None:
        with drafting(self.path) as draft:
            try:
                safetensors.torch.save_file(state, draft, {"blora": str(FORMAT)})  # Unlike `save`, it frees the GIL.
            except SafetensorError as error:
                raise OSError(errno.EIO, one_line(error)) from error
