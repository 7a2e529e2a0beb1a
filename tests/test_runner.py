import base64
import gc
import io
from dataclasses import replace

import torch
from PIL import Image

from blora_core.engine.hardware import find_device
from blora_core.jobs.runner import Runner
from blora_core.jobs.tasks import Draw, Learn
from blora_core.store.output import Output
from blora_core.values.model_spec import find_model
from blora_core.values.training import Training

from .support import CAT, TINY, recipe_of


def tensor_bytes():
    return sum(value.nbytes for value in gc.get_objects() if issubclass(type(value), torch.Tensor))


def test_memory_is_flat_over_twenty_trainings_and_two_hundred_mixes_of_mixed_sizes(studio, tmp_path):
    studio = replace(studio, spec=find_model(str(TINY)))
    runner, held = Runner(studio.config, studio.spec, find_device(None)), []
    gc.collect()
    gc.disable()  # A card's memory must come back at once, not when the collector happens to run.
    try:
        for number in range(20):
            Image.open(CAT).resize((60 + 9 * number, 120)).save(tmp_path / "a.png")
            card = studio.intake.pictures([tmp_path / "a.png"], Training(steps=1, rank=8))
            recipes = [
                recipe_of(studio, card, content_alpha=n / 9, size=(32, 32 + 8 * n), steps=1, guidance=1)
                for n in range(10)
            ]
            for task in (Learn(card=card), *(Draw(output=Output.result(recipe)) for recipe in recipes)):
                list(runner.complete(studio.library, task))
            runner.model.encode_text.cache_clear()  # It is bounded, but would not be full by now.
            held.append(tensor_bytes() if number in (5, 19) else None)
    finally:
        gc.enable()

    assert len(studio.library.history()) == 200
    assert held[19] == held[5]


def test_drawing_yields_previews_and_keeps_the_device_until_the_mix_is_undone(studio):
    task = Draw(output=Output.result(recipe_of(studio, prompt="A star made of red")))

    steps = list(Runner(studio.config, studio.spec, "cpu").run(studio.library, task))

    assert [step.pausable for step in steps] == [False, False]
    red, green, blue = Image.open(io.BytesIO(base64.b64decode(steps[0].preview))).reduce(32).getpixel((0, 0))
    assert red > max(green, blue) + 50
