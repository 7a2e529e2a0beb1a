import pytest
import torch
from diffusers import StableDiffusionXLPipeline

from blora_core import InputError
from blora_core.engine.patch import merged
from blora_core.engine.sample import mix, sample
from blora_core.values.adapter import read_adapter
from blora_core.values.blocks import Block
from blora_core.values.settings import Sampling

from .support import HOUSE, RINGS, TINY, error, final_latents, house, recorded_factors, rings, tiny_recipe


def weights(model):
    return torch.cat([weight.flatten() for weight in model.unet.parameters()])


def change(model, recipe):
    before = weights(model)
    with merged(mix(recipe, recorded_factors(model)), model.store):
        return weights(model) - before


def test_half_alpha_adds_half_the_weight_change(tiny):
    name, (down, up) = next(item for item in read_adapter(RINGS).pairs.items() if "attentions.1" in item[0])
    before = tiny.targets[name].weight.clone()

    with merged(mix(tiny_recipe().with_alpha(0.5), recorded_factors(tiny)), tiny.store):
        assert error(tiny.targets[name].weight - before, 0.5 * up @ down) < 1e-4


def test_keeping_colours_adds_the_contents_own_style_block(tiny):
    kept = change(tiny, tiny_recipe(keep_colours=0.45))

    assert error(kept, change(tiny, tiny_recipe(styles=[rings.as_style(), house.as_style(0.45)]))) < 1e-5
    assert error(kept, change(tiny, tiny_recipe())) > 0.05


@pytest.mark.parametrize("layout", ["diffusers", "kohya"])
def test_stock_diffusers_draws_the_same_from_an_export_and_a_seed(tiny, tmp_path, layout):
    (tmp_path / "house.safetensors").write_bytes(read_adapter(HOUSE).to_bytes(layout))
    pipe = StableDiffusionXLPipeline.from_pretrained(TINY)
    pipe.load_lora_weights(tmp_path, weight_name="house.safetensors")
    seeded = torch.Generator("cpu").manual_seed(7)
    options = {
        "num_inference_steps": 2,
        "width": 160,
        "height": 104,
        "negative_prompt": "blur",
        "output_type": "latent",
    }

    stock = pipe("A [v1]", generator=seeded, **options).images

    recipe = tiny_recipe(styles=[], keep_colours=1, seed=7, size=(160, 104), negative="blur")
    assert error(final_latents(tiny, recipe), stock) < 2e-5


def test_one_prompt_in_every_block_is_the_stock_pipeline_with_those_states_and_the_main_prompts_pooling(tiny):
    everywhere = tiny_recipe(content=None, styles=[], prompt="a hen", block_prompts=dict.fromkeys(Block, "a fox"))
    pipe = StableDiffusionXLPipeline.from_pretrained(TINY, dtype=torch.float32)
    states, pooled = pipe.encode_prompt("a fox")[0], pipe.encode_prompt("a hen")[2]
    options = {"num_inference_steps": 2, "height": 128, "width": 128, "output_type": "latent"}

    stock = pipe(
        prompt_embeds=states, pooled_prompt_embeds=pooled, generator=torch.Generator().manual_seed(0), **options
    )

    assert error(final_latents(tiny, everywhere), stock.images) < 2e-5
    assert error(final_latents(tiny, everywhere.but(block_prompts={})), stock.images) > 1e-3


def test_each_blocks_own_prompt_changes_the_result_in_its_own_way(tiny):
    recipes = [tiny_recipe(block_prompts=own) for own in ({}, *({block: "a fox"} for block in Block))]

    assert len({final_latents(tiny, recipe).numpy().tobytes() for recipe in recipes}) == 9


def test_a_long_prompt_is_refused_with_its_count(tiny):
    final_latents(tiny, tiny_recipe(prompt="x " * 75))
    with pytest.raises(InputError, match=r"78 tokens.*77"):
        final_latents(tiny, tiny_recipe(block_prompts={"W4": "x " * 76}))


@pytest.mark.parametrize("sampler", ["euler", "dpm++", "ddim"])
def test_previews_converge_on_the_result(tiny, sampler):
    frames = list(sample(tiny, tiny_recipe(sampling=Sampling(sampler=sampler, steps=6)), recorded_factors(tiny)))

    assert error(frames[-1].clean, frames[-1].latents) < 0.02 < error(frames[0].clean, frames[-1].latents)
    assert tiny.vae.preview(frames[0].clean).size == (16, 16)


def test_a_thousand_mixes_leave_float16_weights_bit_identical(tiny):
    layer = torch.nn.Linear(48, 48).half().requires_grad_(False)
    before, terms = layer.weight.clone(), next(iter(mix(tiny_recipe(), recorded_factors(tiny)).values()))
    terms = [term._replace(down=term.down[:, :48]) for term in terms]

    for number in range(1, 1001):
        with merged({layer: [term._replace(weight=number / 300 + 1) for term in terms]}, tiny.store):
            assert not torch.equal(layer.weight, before)

    assert torch.equal(layer.weight, before)


def test_a_non_finite_mix_is_an_error_that_leaves_the_model_as_it_was(tiny):
    before, adapters = weights(tiny), recorded_factors(tiny)
    next(iter(adapters[rings.id]["W5"].values()))[1].fill_(3e38)

    with pytest.raises(InputError, match="non-finite"):
        final_latents(tiny, tiny_recipe(), adapters)

    assert torch.equal(weights(tiny), before)
    assert not any("forward" in vars(module) for module in tiny.unet.modules())


def test_an_abandoned_picture_leaves_the_model_as_it_was(tiny):
    before, frames = weights(tiny), sample(tiny, tiny_recipe(), recorded_factors(tiny))
    next(frames)
    assert not torch.equal(weights(tiny), before)

    frames.close()

    assert torch.equal(weights(tiny), before)
