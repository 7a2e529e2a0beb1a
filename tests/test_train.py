import math
from itertools import islice

import pytest
import safetensors.torch
import torch
from PIL import Image

from blora_core import InputError
from blora_core.engine.load import load_model
from blora_core.engine.train import Trainer
from blora_core.values.blocks import Block, block_of
from blora_core.values.model_spec import find_model
from blora_core.values.training import Training

from .support import TINY, error, final_latents, tiny_recipe

PICTURES = [Image.radial_gradient("L").resize(size).convert("RGB") for size in ((64, 64), (96, 64), (64, 104))]


def trainer(model, pictures=PICTURES[:1], **settings):
    return Trainer(model, pictures, "A [v1]", Training(**{"steps": 6, "rank": 4, "lr": 5e-3} | settings))


def trained(*arguments, **settings):
    run = trainer(*arguments, **settings)
    list(run)
    return run.weights.detach()


@pytest.fixture(scope="module")
def half():
    return load_model(find_model(str(TINY)), "cpu", dtype=torch.float16)


def test_down_starts_normal_with_std_one_over_rank_and_up_at_zero(tiny):
    pairs = trainer(tiny, rank=64).pairs().values()
    down = torch.cat([torch.from_numpy(pair.down).flatten() for pair in pairs]) * 64

    assert not any(pair.up.any() for pair in pairs)
    assert [down.mean(), down.std(), (down**4).mean() / 3] == pytest.approx([0, 1, 1], abs=0.03)


def test_draws_are_fresh_unit_normals_and_uniform_timesteps(tiny):
    run = trainer(tiny)
    draws = [run.draw(step) for step in range(8000)]
    noise, posterior, timesteps = (
        torch.cat([getattr(draw, name) for draw in draws]) for name in ("noise", "posterior_noise", "timesteps")
    )

    for values in (noise, posterior):
        assert [values.mean(), values.std(), (values[1:] * values[:-1]).mean()] == pytest.approx([0, 1, 0], abs=0.005)
    assert abs((noise * posterior).mean()) < 0.005
    assert (timesteps.min(), timesteps.max()) == (0, 999)
    assert (timesteps // 100).bincount().tolist() == pytest.approx([800] * 10, abs=90)


def test_each_pass_sees_every_picture_once_at_its_own_size(tiny):
    run = trainer(tiny, PICTURES)

    assert {tuple(sorted(run.draw(3 * epoch + i).picture for i in range(3))) for epoch in range(9)} == {(0, 1, 2)}
    assert run.conditionings[1][0].size.tolist() == [[64, 96, 0, 0, 64, 96]]
    assert all(math.isfinite(step.loss) for step in run)


def test_the_seed_decides_the_adapter(tiny):
    assert torch.equal(trained(tiny), trained(tiny))
    assert not torch.equal(trained(tiny), trained(tiny, seed=1))


@pytest.mark.parametrize("pictures", [PICTURES[:1], PICTURES], ids=["one", "three"])
@pytest.mark.parametrize(("precision", "stop"), [("tiny", 1), ("tiny", 4), ("half", 3)])
def test_resuming_gives_the_same_adapter(request, precision, stop, pictures):
    model = request.getfixturevalue(precision)
    first, second = trainer(model, pictures), trainer(model, pictures)
    list(islice(first, stop))

    second.restore(safetensors.torch.load(safetensors.torch.save(first.state())))

    assert [step.done for step in second] == list(range(stop + 1, 7))
    assert torch.equal(second.weights, trained(model, pictures))


def test_working_ahead_takes_the_steps_that_whole_passes_do(tiny):
    ahead, whole = trainer(tiny, batch=2), trainer(tiny, batch=2)
    whole.ahead = 1

    for got, want in zip(ahead, whole, strict=True):
        assert got == pytest.approx(want, rel=1e-4)
    assert (ahead.ahead, ahead.done) == (4, 6)
    assert error(ahead.weights.grad, whole.weights.grad) < 1e-3


def test_a_mix_between_steps_disturbs_neither(tiny):
    run, alone = trainer(tiny, steps=3), final_latents(tiny, tiny_recipe())

    assert all(torch.equal(final_latents(tiny, tiny_recipe()), alone) for _ in run)
    assert torch.equal(run.weights, trained(tiny, steps=3))


@pytest.mark.parametrize("block", Block)
def test_any_block_can_be_trained(tiny, block):
    run = trainer(tiny, steps=1, blocks=[block])
    list(run)

    assert {block_of(name) for name in run.pairs()} == {block}
    assert all(pair.up.any() for pair in run.pairs().values())


def test_checkpointing_changes_nothing(tiny, monkeypatch):
    plain = trained(tiny, steps=2)
    monkeypatch.setattr(tiny.denoiser, "checkpointing", True)

    assert error(trained(tiny, steps=2), plain) < 1e-6


def test_float16_follows_float32(tiny, half):
    for got, want in zip(trainer(half, steps=3), trainer(tiny, steps=3), strict=True):
        assert got[1:] == pytest.approx(want[1:], rel=0.02)


def test_an_overflow_skips_the_update_and_halves_the_loss_scale(half):
    run = trainer(half)
    run.scaler.load_state_dict(run.scaler.state_dict() | {"scale": 2.0**40})
    before = run.weights.detach().clone()

    step = next(iter(run))

    assert not math.isfinite(step.gradient_norm)
    assert torch.equal(run.weights, before)
    assert run.scaler.get_scale() == 2.0**39


def test_a_non_finite_loss_is_an_error(tiny):
    run = trainer(tiny)
    run.weights.detach().fill_(1e30)

    with pytest.raises(InputError, match=r"non-finite.*step 1"):
        list(run)
