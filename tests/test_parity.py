"""The engine against numbers recorded from the official code."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from blora_core import read_picture
from blora_core.engine.methods.b_lora import RandomDraw
from blora_core.engine.sample import sample
from blora_core.engine.train import Trainer
from blora_core.values.adapter import read_adapter
from blora_core.values.framing import Crop, framed
from blora_core.values.settings import Sampling
from blora_core.values.training import Training

from .support import RECORDINGS, error, house, pixel_gap, recorded_factors, rings, tiny_recipe


def flat(pairs):
    return np.concatenate([matrix.ravel() for name in sorted(pairs) for matrix in pairs[name]])


@pytest.mark.parametrize("run", ["house", "rings"])
def test_training_follows_the_official_script(tiny, run):
    folder = RECORDINGS / "train" / run
    settings, trace = json.loads((folder / "settings.json").read_text()), load_file(folder / "trace.safetensors")
    first, last = (
        read_adapter(folder / f"{name}.safetensors").pairs for name in ("initial_lora", "pytorch_lora_weights")
    )
    picture = framed(read_picture(folder / "image.png"), (128, 128), Crop())
    training = Training(steps=20, rank=settings["rank"], lr=settings["learning_rate"])
    trainer = Trainer(tiny, [picture], settings["prompt"], training)
    for name, (down, _) in trainer.method.factors(trainer.weights.detach(), []).items():
        down.copy_(torch.from_numpy(first[name].down))
    draws = [
        RandomDraw(0, *(trace[name][i : i + 1] for name in ("posterior_noise", "noise", "timesteps")))
        for i in range(20)
    ]
    trainer.draw = draws.__getitem__

    steps = list(trainer)

    ((conditioning,),) = trainer.conditionings
    encoded = [conditioning.states[0], conditioning.pooled, *trainer.posteriors[0], conditioning.size.expand(20, 6)]
    names = ["prompt_embeds", "pooled_prompt_embeds", "posterior_mean", "posterior_std", "time_ids"]
    assert max(error(got, trace[name]) for got, name in zip(encoded, names, strict=True)) < 2e-5
    assert [step.loss for step in steps] == pytest.approx(trace["loss"].tolist(), rel=2e-5)
    assert [step.gradient_norm for step in steps] == pytest.approx(trace["grad_norm"].tolist(), rel=1e-3)
    pairs = trainer.pairs()
    assert pairs.keys() == last.keys()
    assert error(flat(pairs), flat(last)) < 2e-3
    assert error(flat(pairs) - flat(first), flat(last) - flat(first)) < 1e-2
    assert max(error(got, want) for name in last for got, want in zip(pairs[name], last[name], strict=True)) < 3e-2


@pytest.mark.parametrize(
    ("case", "content", "alpha"),
    [("none", False, 0), ("content", True, 0), ("style", False, 1), ("both", True, 1), ("both_style_half", True, 0.25)],
)
def test_sampling_follows_the_official_script(tiny, case, content, alpha):
    trace = load_file(RECORDINGS / "inference/trace.safetensors")
    recipe = tiny_recipe(
        content=house.as_content() if content else None,
        styles=[rings.as_style(alpha)] if alpha else [],
        prompt="A [v1] in [v2] style",
        sampling=Sampling(steps=5),
    )

    frames = list(sample(tiny, recipe, recorded_factors(tiny), noise=trace["initial_latents"]))

    assert max(error(f.latents[0], want) for f, want in zip(frames, trace[f"{case}.step_latents"], strict=True)) < 2e-5
    assert pixel_gap(tiny.vae.decode(frames[-1].latents), RECORDINGS / f"inference/{case}.png") <= 1


def test_the_defaults_are_the_papers(tiny):
    training, sampling = Training(), Sampling()
    options = Trainer(tiny, [read_picture(RECORDINGS / "train/house/image.png")], "A [v]", training).optimiser.defaults

    assert (training.steps, training.rank, training.batch, training.blocks) == (1000, 64, 1, ("W4", "W5"))
    assert [options[name] for name in ("lr", "betas", "eps", "weight_decay")] == [5e-5, (0.9, 0.999), 1e-8, 1e-4]
    assert (sampling.sampler, sampling.steps, sampling.guidance) == ("euler", 50, 5)
