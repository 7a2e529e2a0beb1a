"""Drafts, with a random LoRA in the layout of SDXL-Lightning's."""

import pytest
import torch
from diffusers import EulerDiscreteScheduler, StableDiffusionXLPipeline
from PIL import Image

from blora_core.cli import main
from blora_core.engine.load import load_model
from blora_core.engine.train import Trainer
from blora_core.values import wording
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.training import Training

from .support import HOUSE, TINY, final_latents, pixel_gap, tiny_recipe


def test_a_draft_is_what_stock_diffusers_draws_and_leaves_the_unet_and_training_alone(equipped, tiny):
    model, recipe = load_model(find_model(str(equipped)), "cpu"), tiny_recipe(styles=[], keep_colours=1, draft=True)
    before = {name: weight.clone() for name, weight in model.unet.state_dict().items()}
    pipe = StableDiffusionXLPipeline.from_pretrained(TINY, dtype=torch.float32)
    pipe.scheduler = EulerDiscreteScheduler.from_config(pipe.scheduler.config, timestep_spacing="trailing")
    pipe.load_lora_weights(equipped, weight_name="draft.safetensors", adapter_name="draft")
    pipe.load_lora_weights(HOUSE.parent, weight_name=HOUSE.name, adapter_name="house")
    pipe.set_adapters(["draft", "house"])

    ours = model.vae.decode(final_latents(model, recipe))

    (stock,) = pipe(
        "A [v1]", num_inference_steps=8, guidance_scale=0, generator=torch.Generator().manual_seed(0)
    ).images
    assert pixel_gap(ours, stock) <= 2
    assert (
        pixel_gap(
            ours, model.vae.decode(final_latents(model, recipe.but(draft=False, sampling=recipe.effective_sampling)))
        )
        > 20
    )
    torch.testing.assert_close(model.unet.state_dict(), before, rtol=0, atol=0)
    first, second = (list(Trainer(one, [ours], "A [v]", Training(steps=2, rank=2))) for one in (model, tiny))
    assert first == second


def test_a_draft_replays_and_is_drawn_in_full_with_the_settings_that_it_kept(equipped, tmp_path):
    def stylize(name, *options):
        main(map(str, ["stylize", "--model", equipped, "--out", tmp_path / name, *options]))
        return tmp_path / name

    usual = ["--prompt", "a fox", "--steps", 3]
    draft = stylize("draft.png", *usual, "--draft")

    assert wording.caption(Recipe.from_png(draft)).endswith("draft")
    assert pixel_gap(stylize("again.png", "--recipe", draft), draft) == 0
    assert pixel_gap(stylize("full.png", "--recipe", draft, "--no-draft"), stylize("plain.png", *usual)) == 0
    assert pixel_gap(Image.open(draft), tmp_path / "full.png") > 20


def test_only_a_model_with_a_few_step_lora_offers_drafts(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["stylize", "--model", "mini", "--prompt", "A star", "--draft", "--out", str(tmp_path / "a.png")])

    assert "cannot draw a draft" in capsys.readouterr().err
    assert find_model(SDXL).profile.draft.source == "ByteDance/SDXL-Lightning"
