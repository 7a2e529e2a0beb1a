"""The method at work: with the mini model, layout comes from W4 and colour from W5."""

import numpy as np
import pytest

from tools.mini_model.check import split

from .support import BOAT, CAT, EMBER, FOREST, ROOT, draw, recipe_of


@pytest.mark.parametrize("swapped", [False, True])
def test_layout_follows_the_content_and_colour_the_style_unless_the_blocks_are_swapped(mini, swapped):
    pairs = [[mini.intake.files([path]) for path in (c, s)] for c in (CAT, BOAT) for s in (EMBER, FOREST)]
    content_block, style_block = ("W5", "W4") if swapped else ("W4", "W5")
    recipes = [
        recipe_of(mini, c, s, no_finish=True).but(
            content=c.as_content().but(blocks=[content_block]), styles=[s.as_style().but(blocks=[style_block])]
        )
        for c, s in pairs
    ]

    references = [[mini.library.picture(card.picture_keys[0]) for card in pair] for pair in pairs]
    correlations, nearer = zip(
        *(split(result, *pair) for result, pair in zip(draw(mini, recipes), references, strict=True)), strict=True
    )

    assert (np.mean(correlations) >= 0.8, all(nearer)) == (not swapped, not swapped)


def test_w4_reads_the_shape_word_and_w5_the_palette_word(mini):
    other = "A ring made of blue"
    recipes = [
        recipe_of(mini, prompt="A circle made of red", block_prompt=own, no_finish=True)
        for own in ({}, {"W4": other}, {"W5": other})
    ]

    pictures = [np.asarray(picture, float) for picture in draw(mini, recipes)]

    filled_and_red = [(p[64, 64].sum() > p[4, 4].sum() + 100, p[..., 0].mean() > p[..., 2].mean()) for p in pictures]
    assert filled_and_red == [(True, True), (False, True), (True, False)]


def test_it_is_small_enough_to_ship():
    assert sum(path.stat().st_size for path in (ROOT / "assets/mini").rglob("*")) < 20e6
