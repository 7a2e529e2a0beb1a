"""Keeping a composition and delivering at size, on the tiny model with a random ControlNet."""

import cv2
import diffusers
import numpy as np
import pytest
import torch
from PIL import Image

import blora_core
from blora_core import InputError
from blora_core.engine.autoencoder import Autoencoder
from blora_core.values.recipe import Recipe
from blora_core.values.tiles import tiles

from .support import FOREST, RECORDINGS, RINGS, TINY, pixel_gap

PHOTO = RECORDINGS / "train/house/image.png"


pytestmark = pytest.mark.filterwarnings("ignore:The prompt names neither picture")


@pytest.fixture
def stylize(equipped):
    return lambda **options: blora_core.stylize(
        **{"model": equipped, "prompt": "a fox", "steps": 6, "seed": 3} | options
    )


def recipe_in(picture):
    return Recipe.parse(picture.info["blora"])


@pytest.mark.parametrize(
    ("pipeline", "edges", "redraw"), [("ControlNet", 0.8, 1), ("Img2Img", 0, 0.5), ("ControlNetImg2Img", 0.8, 0.5)]
)
def test_edges_img2img_and_both_are_what_diffusers_draws(stylize, equipped, pipeline, edges, redraw):
    photo = Image.open(PHOTO).convert("RGB")
    canny = Image.fromarray(cv2.Canny(np.asarray(photo), 100, 200)).convert("RGB")
    parts = {"controlnet": diffusers.ControlNetModel.from_pretrained(equipped / "edges")} if edges else {}
    pipe = getattr(diffusers, f"StableDiffusionXL{pipeline}Pipeline").from_pretrained(
        TINY, dtype=torch.float32, **parts
    )
    pipe.load_lora_weights(RINGS.parent, weight_name=RINGS.name)
    pipe.set_adapters("default_0", {"unet": {"up": {"block_0": [0, 1, 0]}}})
    given = {"image": photo, "strength": redraw} if redraw < 1 else {}
    given |= {"control_image" if given else "image": canny, "controlnet_conditioning_scale": edges} if edges else {}

    ours = stylize(source=PHOTO, style=RINGS, edges=edges, redraw=redraw)

    (stock,) = pipe("a fox", num_inference_steps=6, generator=torch.Generator().manual_seed(3), **given).images
    assert pixel_gap(ours, stock) <= 2
    assert pixel_gap(ours, stylize(style=RINGS)) > 10
    assert pixel_gap(ours, stylize(recipe=ours)) == 0


def test_the_slider_runs_from_the_papers_picture_to_the_photos_layout(stylize):
    free = stylize(content=PHOTO, keep_layout=0)
    kept, unlearned = (
        recipe_in(stylize(**options)).source for options in ({"content": PHOTO, "keep_layout": 1}, {"source": PHOTO})
    )

    assert recipe_in(free) == recipe_in(stylize(content=PHOTO))
    assert recipe_in(free).source is None
    assert (kept.edges, kept.img2img_strength, unlearned.edges, unlearned.keep_layout) == (1, 0.4, 0.7, 0.7)


def test_a_soft_picture_without_edges_is_kept_by_its_latents_alone(stylize, tmp_path):
    Image.open(FOREST).resize((8, 8)).resize((128, 128), Image.Resampling.BICUBIC).save(soft := tmp_path / "soft.png")

    assert pixel_gap(stylize(source=soft), stylize(source=soft, edges=0)) == 0


def test_a_controlnet_is_named_by_folder_and_a_model_without_one_says_so(stylize, equipped):
    with pytest.raises(InputError, match="takes a ControlNet"):
        stylize(model=TINY, source=PHOTO, edges=1)

    given = stylize(model=TINY, source=PHOTO, controlnet=str(equipped / "edges"))

    assert pixel_gap(given, stylize(source=PHOTO)) == 0
    assert str(equipped) not in given.info["blora"]


@pytest.mark.parametrize("sampler", ["euler", "dpm++", "ddim"])
def test_a_mask_keeps_the_photos_own_pixels_and_steers_the_rest(stylize, sampler):
    mask = Image.new("L", (128, 128))
    mask.paste(255, (64, 0, 128, 128))

    part, whole = (np.asarray(stylize(source=PHOTO, sampler=sampler, mask=given)) for given in (mask, None))

    assert np.array_equal(part[:, :64], np.asarray(Image.open(PHOTO).convert("RGB"))[:, :64])
    assert not np.array_equal(part[:, 70:], whole[:, 70:])


@pytest.mark.parametrize(
    ("options", "size"),
    [({"size": "990x316"}, (990, 316)), ({"size": "16:9", "width": 400}, (400, 225)), ({"width": 50}, (50, 50))],
)
def test_any_size_is_delivered_while_the_device_holds_only_the_models_own(stylize, monkeypatch, options, size):
    decoded, decode = [], Autoencoder.decode
    monkeypatch.setattr(
        Autoencoder, "decode", lambda vae, latents: decoded.append(latents[0, 0].numel()) or decode(vae, latents)
    )

    picture = stylize(steps=2, **options)

    assert picture.size == size
    assert max(decoded) <= 1.1 * 16 * 16
    assert len(decoded) == 1 + (len(tiles(size, 128)) if size[0] > 128 else 0)


@pytest.mark.parametrize("size", [(1024, 1024), (1025, 1023), (3000, 1688), (8192, 33), (8192, 8192)])
def test_tiles_cover_a_picture_and_fade_in_only_over_what_is_drawn(size):
    drawn = np.zeros(size[::-1], bool)
    for tile in tiles(size, 1024):
        region = drawn[tile.top : tile.box[3], tile.left : tile.box[2]]
        assert (region | (np.asarray(tile.fading_in()) == 255)).all()
        region[:] = True

    assert drawn.all()


def test_a_variation_is_nearer_than_another_seed(stylize):
    def distance(other):
        return np.abs(np.asarray(first, float) - np.asarray(other)).mean()

    first = stylize()

    assert 0 < distance(stylize(variation=1)) < 0.6 * distance(stylize(seed=4))
