"""Likeness by DINO embeddings (Caron et al., 2021), which is how the paper scores its results."""

from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..errors import failing_as


def _fetch(name: str) -> Path:
    """The folder of a DINO model."""
    if Path(name).is_dir():
        return Path(name)
    with failing_as(f"The scoring model {name} could not be downloaded"):
        folder = Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))
        if not (folder / "model.safetensors").exists():  # transformers reads only the tensors of such a file.
            snapshot_download(name, allow_patterns=["pytorch_model.bin"])
    return folder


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
