"""What the plans take of a card or a Mac, and how torch is held to a card."""

from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from PIL import Image

from benchmarks.memory import peaks, training_peak
from blora_core.engine.devices import GIB, GRAPHS, MemoryCap, MemoryPlan, mac_plan_for, plan_for
from blora_core.engine.guides.edges import Edges
from blora_core.engine.sample import sample
from blora_core.jobs.runner import Runner
from blora_core.jobs.tasks import Learn
from blora_core.values.model_spec import find_model
from blora_core.values.training import DREAMBOOTH

from .support import CAT, learn, recorded_factors, tiny_recipe
from .test_fast_path import load, traced, trainer

SIXTEEN_GB = plan_for(GRAPHS * GIB, fast=True)


@pytest.fixture
def card(monkeypatch):
    """A 16 GiB card, as torch describes it."""
    card = SimpleNamespace(free=14.5, reserved=0, share=1.0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (card.free * GIB, 16 * GIB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: card.reserved * GIB)
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda _: card.share)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda share, _: vars(card).update(share=share))
    return card


def test_torchs_share_follows_what_other_programs_leave(card):
    cap, allowed = MemoryCap(torch.device("cuda")), []

    for card.reserved, card.free in [(0, 14.5), (9, 5.5), (9, 1.5), (9, 6.5)]:
        cap.fit(SIXTEEN_GB)
        allowed.append(card.share * 16)

    assert allowed == [14, 14, 10, 15]


def test_the_smallest_plan_may_fill_the_card_and_no_plan_passes_an_earlier_cap(card):
    MemoryCap(torch.device("cuda")).fit(plan_for(0, fast=True))
    assert card.share * 16 == 14.5

    card.share = 0.5
    MemoryCap(torch.device("cuda")).fit(SIXTEEN_GB)
    assert card.share == 0.5


def test_a_job_steps_down_on_a_card_that_would_only_spill(studio, card):
    runner, task = Runner(studio.config, studio.spec, "cpu"), Learn(card=learn(studio, CAT))
    model = runner.model
    model.memory_cap = MemoryCap(torch.device("cuda"))
    card.free = 9

    def allocate(*_):
        if (6 if model.plan.checkpointing else 11) > card.share * 16:
            raise torch.OutOfMemoryError

    with model.unet.conv_out.register_forward_pre_hook(allocate):
        list(runner.complete(studio.library, task))

    assert (model.plan.checkpointing, studio.library.has(task.target)) == (True, True)


@pytest.mark.parametrize("steps", [2, 6], ids=["stopped", "finished"])
def test_a_trainings_graphs_are_freed_when_it_ends(steps):
    model = load(MemoryPlan(graphs=True))
    model.graphs.capture = lambda work: work
    training = iter(trainer(model, steps=5))
    next(training)
    assert model.graphs.recordings

    list(islice(training, steps))
    training.close()

    assert (model.graphs.enabled, model.graphs.recordings) == (True, {})


def test_on_a_16_gb_card_learning_and_drawing_take_turns_and_come_to_the_same(equipped):
    controlnet, picture = find_model(str(equipped)).profile.controlnet, Image.open(CAT).resize((128, 128))

    def day(plan):
        model, recorded, losses, pictures = load(plan), [], [], []
        model.graphs.capture = traced
        for step in trainer(model, steps=2):
            recorded.append(len(model.graphs.recordings))
            *_, last = sample(model, tiny_recipe(), recorded_factors(model), [Edges(model, controlnet, picture, 1)])
            recorded.append(len(model.graphs.recordings))
            losses.append(step.loss)
            pictures.append(last.latents)
        return recorded, losses, torch.cat(pictures)

    (recorded, losses, pictures), (_, plain_losses, plain) = day(SIXTEEN_GB), day(replace(SIXTEEN_GB, graphs=False))

    assert recorded == [2, 1, 1, 1]
    assert losses == pytest.approx(plain_losses)
    torch.testing.assert_close(pictures, plain)


@pytest.mark.slow
def test_a_busy_day_with_graphs_fits_the_plan_for_14_gib():
    found = peaks(SIXTEEN_GB)

    assert 12 < found["training"] <= max(found.values()) <= GRAPHS - SIXTEEN_GB.headroom


@pytest.mark.slow
def test_a_whole_unet_training_leaves_room_on_a_36_gb_mac():
    assert training_peak(DREAMBOOTH, mac_plan_for(27 * GIB), mac=True) < 12
    assert training_peak(DREAMBOOTH, MemoryPlan(), mac=True) > 25
