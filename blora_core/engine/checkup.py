"""A short training and two mixes on a model, timed."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from PIL import Image
from torch import Tensor

from ..values.adapter import Adapter, Origin
from ..values.blocks import CONTENT, STYLE
from ..values.model_spec import SDXL, find_model
from ..values.recipe import AdapterRef, Recipe
from .model import Model
from .sample import place, sample
from .train import AHEAD, Trainer

WARM_UP = 2 * AHEAD  # Steps in which graphs are recorded and checked.


class Timing(NamedTuple):
    training_step: float  # Seconds.
    sampling_step: float
    latents: Tensor  # What the training and the mixes came to, for comparing two runs.


def checkup(model: Model) -> Timing:
    profile, size = model.profile, (model.profile.side, model.profile.side)
    picture = Image.radial_gradient("L").convert("RGB").resize(size)
    trainer = Trainer(model, [picture], "A [v]", profile.training.but(steps=WARM_UP + AHEAD))
    training_step = _pace(iter(trainer), WARM_UP, AHEAD)
    adapter = Adapter(trainer.pairs(), Origin())
    del trainer
    factors = {adapter.fingerprint: place(model, adapter, "")}
    style = AdapterRef(adapter=adapter.fingerprint, name="", trigger="[v]", blocks=(CONTENT, STYLE))
    recipe = Recipe(model=find_model(SDXL).model, styles=(style,), size=size, sampling=profile.sampling.but(steps=5))
    sampling_step = _pace(sample(model, recipe, factors), 2, 3)
    *_, last = sample(model, recipe.with_alpha(0.5), factors)
    model.vae.decode(last.latents)
    return Timing(training_step, sampling_step, last.latents.float().cpu())


def _pace(steps: Iterator[object], warm_up: int, timed: int) -> float:
    """Every step waits for the device."""
    deque(islice(steps, warm_up), 0)
    started = time.perf_counter()
    deque(steps, 0)
    return (time.perf_counter() - started) / timed
