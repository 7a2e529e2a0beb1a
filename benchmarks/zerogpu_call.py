"""What a ZeroGPU call for learning spends besides its steps, with SDXL's sizes and random weights. It takes 16 GB.

The host stands in for the card: the weights are copied once, and the picture and the prompt are not encoded.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from blora_core.engine.autoencoder import Posterior
from blora_core.engine.devices import MemoryPlan
from blora_core.engine.model import Encoded, Model
from blora_core.engine.random_sdxl import random_sdxl
from blora_core.engine.train import Trainer
from blora_core.jobs.checkpoint import Checkpoint
from blora_core.values.training import Training

CALL_SECONDS = 60


@contextmanager
def timing(label: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    print(f"{time.monotonic() - started:7.2f} s  {label}", flush=True)


def call(pipe: Any, path: Path, forked: float) -> None:
    print(f"{time.monotonic() - forked:7.2f} s  The fork", flush=True)
    with timing("Copying all weights"):
        for part in (pipe.unet, pipe.text_encoder, pipe.text_encoder_2, pipe.vae):
            for weight in part.parameters():
                weight.detach().clone()
    with timing("Building the model, with its fused weights"):
        model = Model(pipe, torch.device("cpu"), MemoryPlan())
    text = Encoded(torch.zeros(1, 77, 2048, dtype=model.dtype), torch.zeros(1, 1280, dtype=model.dtype))
    vars(model)["encode_text"] = lambda _: text
    vars(model.vae)["encode"] = lambda _: Posterior(*torch.zeros(2, 1, 4, 128, 128))
    with timing("Setting up the trainer"):
        trainer = Trainer(model, [Image.new("RGB", (1024, 1024))], "A [v]", Training())
    checkpoint = Checkpoint(path)
    with timing("Reading the checkpoint"):
        checkpoint.resume(trainer)
    stepping = time.monotonic()
    trainer.weights.grad = torch.ones_like(trainer.weights)
    trainer.optimiser.step()
    stepping = time.monotonic() - stepping
    with timing("Writing the checkpoint"):
        checkpoint.save(trainer)
    seconds = time.monotonic() - forked - stepping
    print(f"{seconds:7.2f} s  In all: {seconds / CALL_SECONDS:.0%} of {CALL_SECONDS} s\n", flush=True)


def main() -> None:
    torch.set_num_threads(1)  # A fork would wait for ever for the threads that its parent had.
    pipe = random_sdxl("cpu", torch.float16)
    with tempfile.TemporaryDirectory() as name:
        for _ in range(3):  # The first has no checkpoint to read.
            arguments = pipe, Path(name) / "checkpoint.safetensors", time.monotonic()
            (process := multiprocessing.get_context("fork").Process(target=call, args=arguments)).start()
            process.join()


if __name__ == "__main__":
    main()
