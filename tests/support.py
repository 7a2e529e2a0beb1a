"""Paths and small helpers that several test files use."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from blora_core import InputError
from blora_core.engine.sample import place, sample
from blora_core.jobs.runner import Runner
from blora_core.jobs.tasks import Learn
from blora_core.requests.request import Picture, Request
from blora_core.store.card import Card
from blora_core.store.output import Output
from blora_core.store.study import open_study
from blora_core.values.adapter import read_adapter
from blora_core.values.model_spec import find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import Sampling
from blora_core.values.value import digest

ROOT = Path(__file__).parent.parent
RECORDINGS = ROOT / "tests/data/recordings"
TINY = RECORDINGS / "model"
HOUSE, RINGS = (RECORDINGS / "train" / name / "pytorch_lora_weights.safetensors" for name in ("house", "rings"))
CAT, BOAT, TEAPOT, NIGHT, EMBER, FOREST = (
    ROOT / f"assets/examples/{name}.jpg"
    for name in ("cat", "sailboat", "teapot", "night-swirls", "ember-mosaic", "forest-wash")
)
TABBY, COFFEE, STARRY, SCREAM = (
    ROOT / f"assets/examples/{name}.jpg" for name in ("tabby", "coffee", "starry-night", "the-scream")
)


def error(got, want):
    got, want = (np.asarray(values, dtype=np.float64) for values in (got, want))
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def pixel_gap(first, second):
    first, second = (np.asarray(p if isinstance(p, Image.Image) else Image.open(p), int) for p in (first, second))
    return np.abs(first - second).max()


def recorded_card(path, trigger):
    card = Card.of(read_adapter(path), digest(path.parent.name), path.parent.name)
    return card.but(origin=card.origin.but(trigger=trigger))


house, rings = recorded_card(HOUSE, "[v1]"), recorded_card(RINGS, "[v2]")


def tiny_recipe(**changes):
    fields = {"content": house.as_content(), "styles": [rings.as_style()], "sampling": Sampling(steps=2)}
    return Recipe(**{"model": find_model(str(TINY)).model, "size": (128, 128)} | fields | changes)


def recorded_factors(model):
    return {card.id: place(model, read_adapter(path), card.name) for card, path in ((house, HOUSE), (rings, RINGS))}


def final_latents(model, recipe, adapters=None):
    return list(sample(model, recipe, adapters or recorded_factors(model)))[-1].latents


def finish(studio, *keys):
    """Wait for these files. Raises with the cause if a job for one fails."""
    deadline = time.monotonic() + 120
    while studio.unfinished(keys):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def kind(studio, key):
    return studio.states([key])[key].kind


def files_in(studio):
    root = studio.library.root
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


def learn(studio, picture, **training):
    card = studio.intake.pictures([picture], studio.spec.profile.training.but(**training))
    studio.learn(card)
    return card


def steps_done(studio, card):
    progress = studio.states([card.key])[card.key].progress
    return progress.done if progress else 0


def weights_of(studio, card):
    return read_adapter(studio.library.path(card.key)).fingerprint


def run_here(studio, tasks):
    runner = Runner(studio.config, studio.spec, "cpu")
    for task in tasks:
        list(runner.complete(studio.library, task))


def draw(studio, recipes):
    outputs = [Output.cell(recipe) for recipe in recipes]
    run_here(studio, studio.plan.pictures(outputs))
    return [studio.library.picture(output.key) for output in outputs]


def run_blora(*arguments, **options):
    command = [sys.executable, "-m", "blora_core", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


def recent_studies(library, count=None):
    """Those started last come first. A damaged one is passed over."""
    studies = []
    for key in sorted(library.keys("studies"), key=lambda key: -library.path(key).stat().st_mtime)[:count]:
        with suppress(InputError):
            studies.append(open_study(library, key))
    return studies


def request_of(content=None, *styles, source=None, **options):
    """A request for these cards."""
    content, source = (card and Picture.of(card) for card in (content, source))
    return Request(content=content, source=source, styles=[Picture.of(card) for card in styles]).edited(**options)


def recipe_of(studio, *cards, **options):
    return studio.resolve(request_of(*cards, **options)).recipe


def again(studio, key):
    """The request that draws a stored picture again."""
    return studio.recall(studio.library.output(key))


def small_pictures(folder, *paths, size=(96, 64)):
    """Copies that take no time to read."""
    for path in paths:
        Image.open(path).resize(size).save(folder / f"{path.stem}.png")
    return [folder / f"{path.stem}.png" for path in paths]


def half_mask(path, size=(96, 64)):
    mask = Image.new("L", size)
    mask.paste(255, (0, 0, size[0] // 2, size[1]))
    mask.save(path)
    return path


def with_model(studio, folder):
    spec = find_model(str(folder))
    return replace(studio, spec=spec, jobs=type(studio.jobs)(studio.config, spec))


def undisturbed(studio, picture, card):
    """The weights that the card gets when nothing interrupts."""
    other = replace(studio, owner="undisturbed")
    twin = other.intake.pictures([picture], card.origin.training)
    list(Runner(other.config, other.spec, "cpu").complete(other.library, Learn(card=twin)))
    return weights_of(other, twin)
