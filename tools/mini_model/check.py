"""Measures how well the mini model splits layout from colour, on the cells that `blora grid` drew."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from blora_core.store.config import Config
from blora_core.store.library import Library
from blora_core.values.recipe import Recipe


def split(result: Image.Image, content: Image.Image, style: Image.Image) -> tuple[float, bool]:
    """At 32 x 32: the correlation of luminance with the content's, and whether the colours are nearer the style's."""
    pixels = [
        np.asarray(p.resize((32, 32), Image.Resampling.BOX), float).reshape(-1, 3) for p in (result, content, style)
    ]
    luminance = [values @ [0.299, 0.587, 0.114] for values in pixels[:2]]
    to_content, to_style = (np.abs(np.sort(pixels[0], 0) - np.sort(other, 0)).mean() for other in pixels[1:])
    return float(np.corrcoef(luminance)[0, 1]), bool(to_style < to_content)


def main(grid: Path) -> None:
    library, results = Library(Config.from_environment()), []
    for cell in (grid / "cells").iterdir():
        cards = [library.card(part.adapter) for part in Recipe.from_png(cell).refs]
        results.append(split(Image.open(cell), *(library.picture(card.picture_keys[0]) for card in cards)))
    correlations, nearer = zip(*results, strict=True)
    print(f"Mean correlation {np.mean(correlations):.3f}; nearer the style's colours in {sum(nearer)} of {len(nearer)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
