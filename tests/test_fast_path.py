"""Memory plans and CUDA graphs. The first tests run anywhere; the others need a card."""

from dataclasses import replace
from itertools import islice

import pytest
import torch
from diffusers import StableDiffusionXLPipeline
from PIL import Image
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.counts import step_costs
from blora_core.engine.devices import GIB, MemoryPlan, plan_for
from blora_core.engine.graphs import Graphs
from blora_core.engine.model import Model
from blora_core.engine.train import Trainer
from blora_core.store.config import Config
from blora_core.values.training import Training

from .support import CAT, TINY, error, final_latents, tiny_recipe

needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
SPARING = MemoryPlan(offload_text_encoders=True, checkpointing_whole=True)
MIXES = [tiny_recipe(), tiny_recipe(block_prompts={"W5": "a fox"}).with_alpha(0.3), tiny_recipe(styles=[], seed=4)]


def load(plan, device="cpu", dtype=torch.float32):
    pipe = StableDiffusionXLPipeline.from_pretrained(TINY, dtype={"vae": torch.float32, "default": dtype})
    return Model(pipe, torch.device(device), plan)


def trainer(model, prompt="A [v1]", **settings):
    training = Training(**{"steps": 6, "rank": 4, "lr": 5e-3} | settings)
    return Trainer(model, [Image.open(CAT).resize((96, 64))], prompt, training)


@pytest.mark.parametrize(
    ("free", "plan"),
    [
        (78, MemoryPlan(graphs=True)),
        (22, MemoryPlan(checkpointing_whole=True, graphs=True)),
        (14.5, replace(SPARING, graphs=True)),
        (11.5, replace(SPARING, offload_controlnet=True)),
        (7.5, replace(SPARING, offload_controlnet=True, checkpointing=True, tight=True)),
    ],
)
def test_the_plan_follows_the_free_memory(free, plan):
    assert plan_for(free * GIB, fast=True) == plan
    assert not plan_for(free * GIB, fast=False).graphs


def test_the_tightest_plan_trains_and_denoises_the_same(tiny):
    tight = load(plan_for(0, fast=False))

    assert [step.loss for step in trainer(tight)] == pytest.approx([step.loss for step in trainer(tiny)], rel=1e-5)
    assert error(final_latents(tight, MIXES[1]), final_latents(tiny, MIXES[1])) < 1e-6
    assert tight.vae.decode(torch.randn(1, 4, 72, 104)).size == (832, 576)


def only_rehearsed(work):
    work()
    return lambda: None


def refused(_):
    raise RuntimeError("the driver is too old")


def traced(work):
    """Freezes a pass's operations as a CUDA graph does, but on the CPU: whatever is not an input stays as recorded."""
    return make_fx(work)()


@pytest.mark.parametrize(("capture", "cause"), [(refused, "too old"), (only_rehearsed, "differs")])
def test_a_recording_that_fails_or_differs_gives_way(capture, cause):
    graphs = Graphs(torch.nn.Identity(), enabled=True)
    graphs.capture = capture

    assert [graphs.run("double", lambda x: (x * 2,), torch.tensor(n))[0] for n in (1.0, 2.0)] == [2, 4]
    assert not graphs.enabled
    assert cause in graphs.failure


def test_a_recording_that_has_frozen_an_input_is_caught_on_its_next_inputs():
    graphs = Graphs(torch.nn.Identity(), enabled=True)
    graphs.capture = traced

    squares = [graphs.run("square", lambda x: (x * float(x.numpy()),), torch.tensor(n))[0] for n in (2.0, 3.0, 4.0)]

    assert (squares, graphs.enabled) == ([4, 9, 16], False)


def test_a_recording_that_has_frozen_a_weight_is_caught_on_the_next_mix():
    weight, graphs, products = torch.tensor(2.0), Graphs(torch.nn.Identity(), enabled=True), []
    graphs.capture = traced

    for graphs.mix, value in [("first", 2), ("first", 2), ("first", 2), ("second", 3)]:
        assert graphs.enabled
        weight.fill_(value)
        products += graphs.run("scale", lambda x: (x * float(weight.numpy()),), torch.tensor(5.0))

    assert (products, graphs.enabled) == ([10, 10, 10, 15], False)


def test_a_trusted_recording_replaces_the_plain_pass_until_a_hook_or_a_plain_argument_changes():
    layer, calls = torch.nn.Identity(), []
    graphs = Graphs(layer, enabled=True)
    graphs.capture = traced

    def scale(x, factor):
        calls.append(1)
        return (layer(x) * factor,)

    def run(factor=2):
        return graphs.run("scale", scale, torch.tensor(5.0), factor)[0]

    assert (run(), run(), calls.clear(), run(), calls) == (10, 10, None, 10, [])
    with layer.register_forward_hook(lambda *given: given[2] + 1):
        assert run() == 12
    assert (run(), run(3), graphs.enabled) == (10, 15, True)


def test_a_step_stays_within_its_count_of_kernels():
    costs = step_costs()

    assert costs["training"].kernels <= 2500
    assert costs["sampling"].kernels <= 1450
    assert costs["sampling"].tflop < 13


def test_the_fast_path_is_on_unless_it_is_turned_off():
    assert [Config.from_environment(given).fast for given in ({}, {"BLORA_FAST": "1"}, {"BLORA_FAST": "0"})] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_card)])
def test_replayed_passes_match_plain_ones_through_mixes_a_resume_and_an_overflow(device):
    def session(model):
        first, second = trainer(model), trainer(model)
        steps = list(islice(paused := iter(first), 2))
        latents = [final_latents(model, recipe).cpu() for recipe in MIXES]
        assert len(model.graphs.recordings) == 3 * model.plan.graphs
        paused.close()
        second.restore(first.state() | {"scaler.scale": torch.tensor(2.0**40)})
        steps += islice(second, 1)
        assert torch.equal(second.weights, first.weights)
        second.restore(second.state() | {"scaler.scale": torch.tensor(1024.0)})
        return (
            [*steps, *second, *trainer(model, "A [v2]", seed=1, steps=2)],
            second.weights.grad.cpu(),
            torch.cat(latents),
        )

    plain, fast = (load(MemoryPlan(graphs=graphs), device, torch.float16) for graphs in (False, True))
    if device == "cpu":
        fast.graphs.capture = traced

    (steps, gradient, latents), (fast_steps, fast_gradient, fast_latents) = session(plain), session(fast)

    assert fast.graphs.enabled
    assert [step.loss for step in fast_steps] == pytest.approx([step.loss for step in steps], rel=2e-3)
    assert error(fast_gradient, gradient) < 2e-2
    assert error(fast_latents, latents) < 2e-3
