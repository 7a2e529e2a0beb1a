"""The thing under a click, by SAM 2.1 (Ravi et al., 2024). It runs on the CPU, to leave the card's memory alone."""

from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch.nn import functional as F

from ..downloads import repository_folder
from ..errors import failing_as

SAM = "facebook/sam2.1-hiera-tiny"
SIDE = 1024
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Segmenter:
    def __init__(self) -> None:
        with failing_as(f"The model for selecting, {SAM}, could not be downloaded"):
            folder = repository_folder(SAM, "config.json", "model.safetensors")
        self.model = transformers.Sam2Model.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)

    def embed(self, picture: Image.Image) -> Any:
        """The slow part, which serves every click on the picture."""
        pixels = (np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)) / 255 - MEAN) / STD
        return self.model.get_image_embeddings(torch.from_numpy(pixels).float().permute(2, 0, 1)[None])

    def select(self, embedding: Any, point: tuple[float, float], size: tuple[int, int]) -> Image.Image:
        """Of its three guesses the largest that it trusts, since a click on a shirt mostly means the person."""
        points, labels = torch.tensor([[[point]]]) * SIDE, torch.ones(1, 1, 1, dtype=torch.long)
        found = self.model(image_embeddings=embedding, input_points=points, input_labels=labels, multimask_output=True)
        masks, scores = found.pred_masks[0, 0], found.iou_scores[0, 0]
        areas = (masks > 0).sum((1, 2)) * (scores >= 0.7 * scores.max())
        logits = F.interpolate(masks[areas.argmax()][None, None], size[::-1], mode="bilinear")[0, 0]
        return Image.fromarray((logits > 0).byte().numpy() * 255)
