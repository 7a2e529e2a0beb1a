"""Scores the cells that `blora grid` drew, with two networks that the finish does not use."""

import statistics
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModel

from blora_core.store.config import Config
from blora_core.store.library import Library
from blora_core.values import wording
from blora_core.values.recipe import Recipe

VGG_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17,))  # The numbers of its convolutions, between poolings.


@cache
def networks() -> tuple[Any, dict[str, Tensor]]:
    vgg = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    return AutoModel.from_pretrained("facebook/dinov2-small"), vgg


def central_square(picture: Image.Image, side: int) -> Tensor:
    square = np.asarray(ImageOps.fit(picture, (side, side), Image.Resampling.LANCZOS)) / 255
    return torch.tensor((square - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float().permute(2, 0, 1)[None]


def content_likeness(*pictures: Image.Image) -> float:
    """The mean cosine of DINOv2-small's patch tokens at the same places."""
    tokens = networks()[0](torch.cat([central_square(picture, 224) for picture in pictures])).last_hidden_state
    return float(F.cosine_similarity(*tokens[:, 1:]).mean())


def style_likeness(*pictures: Image.Image) -> float:
    """Over relu1_1 to relu4_1 of VGG-16: the cosine of the covariances, times the smaller norm over the larger."""
    vgg, agreements = networks()[1], []
    features = torch.cat([central_square(picture, 384) for picture in pictures])
    for stage in VGG_STAGES:
        for number in stage:
            features = F.conv2d(features, vgg[f"features.{number}.weight"], vgg[f"features.{number}.bias"], 1, 1).relu()
            if number == stage[0]:
                first, second = (each.flatten(1).cov() for each in features)
                agreements.append(float((first * second).sum() / max(first.square().sum(), second.square().sum())))
        features = F.max_pool2d(features, 2)
    return statistics.mean(agreements)


@torch.no_grad()
def main(grid: Path) -> None:
    library, contents, styles = Library(Config.from_environment()), [], []
    for cell in sorted((grid / "cells").iterdir()):
        recipe, result = Recipe.from_png(cell), Image.open(cell)
        content, style = (library.picture(library.card(part.adapter).cover_keys[0]) for part in recipe.refs)
        contents.append(content_likeness(result, content))
        styles.append(style_likeness(result, style))
        print(f"{contents[-1]:.2f} {styles[-1]:.2f}  {wording.caption(recipe)}")
    print(f"Content: mean {np.mean(contents):.3f}, lowest {min(contents):.2f}. Style: mean {np.mean(styles):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
