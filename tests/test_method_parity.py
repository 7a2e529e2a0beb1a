"""The other methods against numbers recorded from their authors' code, and against diffusers."""

import json
import math

import diffusers
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from benchmarks.methods import cost_of, official_tflop
from blora_core import read_picture
from blora_core.engine.guides.instant import Instant, style_layers
from blora_core.engine.guides.style_aligned import Aligned, AlignedWithPicture, Shared, at_strength, inverted
from blora_core.engine.load import load_model
from blora_core.engine.methods.b_lora import RandomDraw
from blora_core.engine.random_sdxl import random_sdxl
from blora_core.engine.sample import mix, place, sample
from blora_core.engine.train import Trainer
from blora_core.values.adapter import Adapter, Origin, read_adapter
from blora_core.values.blocks import Block
from blora_core.values.model_spec import find_model
from blora_core.values.settings import Sampling
from blora_core.values.training import TRAINING_METHODS, Training

from .support import RECORDINGS, TINY, error, pixel_gap, recorded_factors, tiny_recipe

METHODS = RECORDINGS / "methods"
HOUSE_PICTURE, RINGS_PICTURE = (read_picture(RECORDINGS / f"train/{name}/image.png") for name in ("house", "rings"))


def recording(name):
    return json.loads((METHODS / name / "settings.json").read_text()), load_file(METHODS / name / "trace.safetensors")


def words(prompt, **sampling):
    return tiny_recipe(content=None, styles=[], prompt=prompt, sampling=Sampling(**sampling))


def worst(steps, wanted):
    return max(
        error(got, want)
        for step, rows in zip(steps, wanted, strict=True)
        for got, want in zip(step.latents, rows, strict=True)
    )


@pytest.mark.parametrize("target", [1, 2])
def test_style_aligned_follows_its_recording_with_a_generated_reference(tiny, target):
    settings, trace = recording("style-aligned")
    prompts, noise = settings["generated"]["prompts"], trace["generated.initial_latents"]
    guide = Aligned(tiny, prompts[0], noise[:1], Shared())

    steps = sample(tiny, words(prompts[target], steps=5), {}, [guide], noise[target : target + 1])

    assert worst(steps, trace["generated.step_latents"][:, [0, target]]) < 5e-5


@pytest.mark.parametrize(("run", "shared"), [("real", at_strength(1)), ("famous", Shared(scale=0.5, norms=True))])
def test_style_aligned_follows_its_recording_with_a_real_picture(tiny, run, shared):
    settings, trace = recording("style-aligned")
    caption, prompt = settings[run]["prompts"]

    inversion = list(inverted(tiny, RINGS_PICTURE, caption, 10))[::-1]
    guide = AlignedWithPicture(tiny, caption, inversion, shared, {})
    steps = sample(tiny, words(prompt, steps=10, guidance=10), {}, [guide], trace["real.initial_latents"][1:])

    assert max(error(got[0], want) for got, want in zip(inversion, trace["inversion.latents"], strict=True)) < 5e-5
    assert worst(steps, trace[f"{run}.step_latents"]) < 5e-5


def test_a_content_lora_acts_on_the_targets_rows_as_if_merged_and_never_on_the_references(tiny):
    recipe, adapters = tiny_recipe(styles=[], prompt="A [c]"), recorded_factors(tiny)
    inversion = list(inverted(tiny, RINGS_PICTURE, "A picture", 2))[::-1]

    def first_step(terms, merges):
        guide = AlignedWithPicture(tiny, "A picture", inversion, Shared(shift=-math.inf), terms)
        guide.merges, guide.after_step = merges, lambda *given: given[-1]
        guide.shared = None  # So that the rows do not see each other.
        return list(sample(tiny, recipe, adapters, [guide]))[0].latents  # noqa: RUF015

    beside, merged, without = first_step(mix(recipe, adapters), False), first_step({}, True), first_step({}, False)

    assert max(error(beside[1], merged[1]), error(beside[0], without[0])) < 1e-5
    assert error(beside[1], without[1]) > 1e-3


def test_ziplora_follows_its_recording(tiny):
    settings, trace = recording("ziplora")
    parents = [
        read_adapter(METHODS / f"ziplora/{role}_lora.safetensors", whole=True).pairs for role in ("content", "style")
    ]
    prompts, training = (
        [settings[role]["prompt"] for role in ("content", "style")],
        TRAINING_METHODS["ziplora"].settings(Training(steps=50, lr=0.01)),
    )
    trainer = Trainer(tiny, [HOUSE_PICTURE, RINGS_PICTURE], prompts, training, parents)
    trainer.draw = lambda n: RandomDraw(
        0, trace["posterior_noise"][n], trace["noise"][n].expand(2, -1, -1, -1), trace["timesteps"][n].expand(2)
    )

    def recorded(name):
        tensors = load_file(METHODS / f"ziplora/{name}.safetensors")
        return torch.cat(
            [tensors[f"unet.{layer}.merger_{role}"] for layer in trainer.method.layers for role in ("content", "style")]
        )

    steps = [next(run := iter(trainer))]
    first_gradient = trainer.weights.grad * steps[0].gradient_norm  # As it was before clipping.
    steps += run

    assert [step.loss for step in steps] == pytest.approx(trace["loss"].tolist(), rel=5e-5)
    assert [step.gradient_norm for step in steps] == pytest.approx(trace["grad_norm"].tolist(), rel=2e-4)
    assert error(first_gradient, recorded("first_gradients")) < 2e-4
    assert error(trainer.weights.detach() - 1, recorded("final_mergers") - 1) < 5e-3
    name, (down, up) = next(iter(trainer.pairs().items()))
    mergers = trainer.method.mergers(trainer.weights.detach())[name].numpy()
    assert (
        error(
            up @ down,
            sum(parent[name].up @ parent[name].down * merger for parent, merger in zip(parents, mergers, strict=True)),
        )
        < 1e-6
    )


@pytest.mark.parametrize(
    ("phase", "training"),
    [
        ("phase_a", Training(method="consislora", steps=10, noise_steps=4, rank=4, lr=5e-3)),
        ("phase_b", Training(method="consislora-style", steps=6, rank=4, lr=2.5e-3)),
    ],
)
def test_consislora_follows_its_recording(tiny, phase, training):
    settings, trace = recording(f"consislora/{phase}")
    first, last, parent = (
        read_adapter(METHODS / f"consislora/{name}.safetensors").pairs
        for name in (f"{phase}/initial_lora", f"{phase}/pytorch_lora_weights", "phase_a/pytorch_lora_weights")
    )
    trainer = Trainer(tiny, [HOUSE_PICTURE], settings["prompt"], training, [parent])
    for name, (down, _) in trainer.method._views(trainer.weights.detach()).items():
        down.copy_(torch.from_numpy(first[name].down))
    trainer.draw = lambda n: RandomDraw(
        0, trace["posterior_noise"], *(trace[name][n % training.steps, None] for name in ("noise", "timesteps"))
    )

    steps = list(trainer)

    def change(pairs):
        return np.concatenate(
            [(got - was).ravel() for name in sorted(first) for got, was in zip(pairs[name], first[name], strict=True)]
        )

    assert [step.loss for step in steps] == pytest.approx(trace["loss"].tolist(), rel=5e-5)
    assert [step.gradient_norm for step in steps] == pytest.approx(trace["grad_norm"].tolist(), rel=2e-4)
    assert error(change(trainer.pairs()), change(last)) < 1e-3


def test_consislora_has_its_papers_schedule_and_draws(tiny):
    style = TRAINING_METHODS["consislora-style"].settings(Training())
    content = style.by.first_phase_of(style)
    assert content == TRAINING_METHODS["consislora"].settings(Training())
    assert [(one.steps, one.noise_steps, one.lr) for one in (content, style)] == [(1500, 500, 2e-4), (1000, 0, 1e-4)]

    plain, offset = (Trainer(tiny, [HOUSE_PICTURE], "A [v]", one.but(rank=1), [{}]) for one in (content, style))

    assert torch.equal(plain.draw(0).posterior_noise, plain.draw(1).posterior_noise)
    shifts = torch.cat([offset.draw(step).noise - plain.draw(step).noise for step in range(300)])
    assert (shifts.std((2, 3)).max(), shifts.std()) == pytest.approx((0, 0.03), abs=2e-3)


def test_styledrops_saved_adapter_draws_what_its_training_saw(tiny, tmp_path):
    training = TRAINING_METHODS["styledrop"].settings(Training(steps=15, rank=4, lr=2e-3))
    trainer = Trainer(tiny, [RINGS_PICTURE], "A picture in [v] style", training)
    list(trainer)
    (path := tmp_path / "a.safetensors").write_bytes(
        Adapter(trainer.pairs(), Origin(training=training)).to_bytes("kohya")
    )
    (example,), denoiser = trainer.prepare([0]), tiny.denoiser
    conditioning, inputs = example.conditionings[0], (example.noisy, example.timesteps)

    seen = denoiser.predict(
        conditioning._replace(factors=trainer.method.factors(trainer.weights.detach(), [])), *inputs
    )

    recipe = tiny_recipe(content=None, styles=[tiny_recipe().styles[0].but(blocks=list(Block))])
    with tiny.mixed(mix(recipe, {recipe.styles[0].adapter: place(tiny, read_adapter(path), "")})):
        assert error(denoiser.predict(conditioning, *inputs), seen) < 1e-5
    assert error(denoiser.predict(conditioning, *inputs), seen) > 1e-2


@pytest.mark.parametrize(
    "pictures", [[RINGS_PICTURE], [RINGS_PICTURE, HOUSE_PICTURE]], ids=["a picture", "a moodboard"]
)
def test_instant_is_diffusers_ip_adapter_in_the_style_block_alone(equipped, pictures):
    model = load_model(find_model(str(equipped)), "cpu")
    encoder = transformers.CLIPVisionModelWithProjection.from_pretrained(equipped / "image_encoder")
    pipe = diffusers.StableDiffusionXLPipeline.from_pretrained(TINY, dtype=torch.float32, image_encoder=encoder)
    pipe.load_ip_adapter(str(equipped), "", "ip-adapter.safetensors", image_encoder_folder=None)
    pipe.set_ip_adapter_scale({"up": {"block_0": [0.0, 0.9, 0.0]}})

    ours, plain = (
        model.vae.decode(list(sample(model, words("a fox", steps=4), {}, guides))[-1].latents)
        for guides in ([Instant(model, pictures, 0.9)], [])
    )

    (stock,) = pipe(
        "a fox", ip_adapter_image=[pictures], num_inference_steps=4, generator=torch.Generator().manual_seed(0)
    ).images
    assert pixel_gap(ours, stock) <= 2
    assert pixel_gap(ours, plain) > 10


def test_at_full_size_w5_gets_the_ip_adapters_keys_69_to_87():
    layers = style_layers(random_sdxl("meta", torch.float16).unet)

    assert layers == {f"up_blocks.0.attentions.1.transformer_blocks.{n}": 69 + 2 * n for n in range(10)}


@pytest.mark.slow
def test_an_instant_draft_takes_a_hundredth_of_the_official_recipes_work():
    assert 100 * cost_of("instant, as a draft", 18).tflop < official_tflop()
