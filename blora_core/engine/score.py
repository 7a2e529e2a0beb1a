"""Likeness by DINO embeddings (Caron et al., 2021), which is how the paper scores its results."""

from functools import partial
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..downloads import cache_first, holding
from ..errors import failing_as


def _fetch(name: str) -> Path:
    """The folder of a DINO model."""
    if Path(name).is_dir():
        return Path(name)
    with failing_as(f"The scoring model {name} could not be downloaded"):
        return cache_first(name, partial(_download, name))


def _download(name: str, *, local_files_only: bool) -> Path:
    # transformers reads only the tensors of the second kind of file.
    for weights in ("model.safetensors", "pytorch_model.bin"):
        folder = Path(snapshot_download(name, allow_patterns=["*.json", weights], local_files_only=local_files_only))
        if (folder / weights).exists():
            return holding(folder, "config.json", "preprocessor_config.json")
    raise FileNotFoundError("it has no weights")


class Scorer:
    """Runs on the CPU, to leave the card's memory plan alone."""

    def __init__(self, name: str) -> None:
        folder = _fetch(name)
        self.processor = transformers.AutoImageProcessor.from_pretrained(folder)
        self.model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)

    def embed(self, picture: Image.Image) -> Tensor:
        """The class token, at unit length: the product of two is their cosine similarity."""
        states = self.model(**self.processor(picture, return_tensors="pt")).last_hidden_state
        return F.normalize(states[0, 0], dim=0)
