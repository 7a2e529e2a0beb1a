"""Times a training step and a picture beside the official recipe and stock diffusers, at SDXL's full size.

The weights are random, so nothing is downloaded. Results go to benchmarks/results/<device>.json.
"""

import argparse
import copy
import itertools
import sys
import tempfile
from collections import deque
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))  # So that it runs from a checkout that is not installed.

import torch
from PIL import Image

from benchmarks import baselines
from benchmarks.stopwatch import Stopwatch
from blora_core.engine.devices import choose_plan
from blora_core.engine.hardware import find_device
from blora_core.engine.model import Model
from blora_core.engine.random_sdxl import random_sdxl
from blora_core.engine.sample import mix, place, recipe_conditioning, sample
from blora_core.engine.train import AHEAD, Trainer
from blora_core.installation import bundled
from blora_core.jobs.runner import Runner
from blora_core.jobs.tasks import Draw, Learn
from blora_core.store.card import Card
from blora_core.store.config import Config
from blora_core.store.intake import Intake
from blora_core.store.library import Library
from blora_core.store.output import Output
from blora_core.values.adapter import Adapter, Origin
from blora_core.values.framing import training_size
from blora_core.values.model_spec import SDXL, find_model
from blora_core.values.recipe import Recipe
from blora_core.values.settings import Profile, Sampling
from blora_core.values.training import Training

PICTURES = [bundled("assets") / "examples" / name for name in ("cat.jpg", "night-swirls.jpg")]
STEP, PICTURE = "train_ms_per_step", "picture_s"


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.device = options, find_device(options.device)
        self.spec = find_model(SDXL).but(profile=Profile(side=options.side))
        self.plan = choose_plan(torch.device(self.device), fast=True)
        self.pipe = random_sdxl(self.device, torch.float32 if self.device == "cpu" else torch.float16, options.shrink)
        for part in (self.pipe.unet, self.pipe.vae, self.pipe.text_encoder, self.pipe.text_encoder_2):
            part.requires_grad_(False)
        self.picture = Image.open(PICTURES[0]).resize((options.side, options.side))
        setup = {"side": options.side, "sampling_steps": options.steps, "shrink": options.shrink, "rank": 64}
        setup |= {"weights": "random", "dtype": str(self.pipe.unet.dtype), "torch": torch.__version__}
        self.watch = Stopwatch(self.device, options.out, setup, adding=options.compiled)

    def ours(self) -> None:
        vae = self.pipe.vae
        self.pipe.vae = copy.deepcopy(vae)  # The model takes its VAE apart.
        model = Model(self.pipe, torch.device(self.device), self.plan)
        for fast in (False, True) if self.plan.graphs else (False,):
            model.graphs.switch(enabled=fast)
            self.engine(model, "ours" if fast == self.plan.graphs else "ours_plain")
            self.watch.note("fast_path", "ours", model.graphs.enabled)
        if self.options.first_result_steps:
            self.first_result(model)
        self.pipe.vae = vae
        self.pipe.unet.to(memory_format=torch.contiguous_format)

    def engine(self, model: Model, name: str) -> None:
        options, watch = self.options, self.watch
        trainer = Trainer(model, [self.picture], "A [v1]", Training())
        watch.time(STEP, name, step := iter(trainer).__next__, options.train_repeats, AHEAD)
        if not model.graphs.enabled:  # A graph's operators have no names.
            watch.profile(STEP, step, AHEAD)

        adapter = Adapter(trainer.pairs(), Origin())
        card = Card.of(adapter, adapter.fingerprint, "random")
        factors, usual = {card.id: place(model, adapter, card.name)}, self.recipe(card, card)
        recipes = (usual.with_alpha(0.5 + number / 100) for number in itertools.count())
        trainer = Trainer(model, [self.picture.resize(training_size((2, 1), options.side))], "A [v1]", Training())
        watch.note("warm_up_s", f"new_aspect_ratio.{name}", round(watch.seconds(iter(trainer).__next__), 2))
        del trainer, step

        def draw() -> object:
            return model.vae.decode(deque(sample(model, next(recipes), factors), 1)[0].latents)

        def change() -> None:
            with model.mixed(mix(recipe := next(recipes), factors)):
                recipe_conditioning(model, model.denoiser, recipe)

        watch.time(PICTURE, name, draw, options.picture_repeats)
        watch.time("mix_change_ms", name, change, 5)

    def first_result(self, model: Model) -> None:
        """Two new pictures to a result, with recording, checkpoints and previews, through the worker's own loop."""
        with tempfile.TemporaryDirectory() as home:
            config = replace(Config.from_environment(), home=Path(home), state=Path(home))
            library, runner = Library(config), Runner(config, self.spec, self.device)
            runner.model = model
            model.graphs.switch(enabled=model.graphs.enabled)
            training = Training(steps=self.options.first_result_steps)

            def work() -> None:
                content, style = (Intake(self.spec, library).pictures([path], training) for path in PICTURES)
                output = Output.result(self.recipe(content, style))
                for task in (Learn(card=content), Learn(card=style), Draw(output=output)):
                    deque(runner.complete(library, task), 0)

            self.watch.note("first_result_s", f"{training.steps} steps each", round(self.watch.seconds(work), 1))

    def others(self) -> None:
        self.pipe.to(self.device)
        options, stock = self.options, "stock_compiled" if self.options.compiled else "stock"
        if options.compiled:
            baselines.compile_blocks(self.pipe.unet)
        for name in [stock] if options.compiled else ["official", stock]:
            step = baselines.training_step(self.pipe, self.picture, official=name == "official")
            self.watch.time(STEP, name, step, options.train_repeats, AHEAD)
            self.pipe.unet.delete_adapters("learned")
            del step
        draw = baselines.picture(self.pipe, options.side, options.steps)
        self.watch.time(PICTURE, stock, draw, options.picture_repeats)

    def recipe(self, content: Card, style: Card) -> Recipe:
        size, sampling, styles = self.picture.size, Sampling(steps=self.options.steps), (style.as_style(),)
        return Recipe(model=self.spec.model, content=content.as_content(), styles=styles, size=size, sampling=sampling)


def main() -> None:
    cuda = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--device")
    parser.add_argument("--side", type=int, default=1024 if cuda else 512, help="the pictures' width and height")
    parser.add_argument("--steps", type=int, default=30 if cuda else 2, help="sampling steps")
    parser.add_argument("--train-repeats", type=int, default=9 if cuda else 3, help=f"of {AHEAD} steps each")
    parser.add_argument("--picture-repeats", type=int, default=5 if cuda else 3)
    parser.add_argument("--first-result-steps", type=int, default=1000 if cuda else 0, help="0 leaves that figure out")
    parser.add_argument("--compiled", action="store_true", help="a second run: add stock with torch.compile")
    parser.add_argument("--shrink", type=int, default=1, choices=[1, 5, 10], help="a smaller model, to rehearse with")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results"), help="the results' folder")
    options = parser.parse_args()
    bench = Bench(options)
    if not options.compiled:
        bench.ours()
    bench.others()


if __name__ == "__main__":
    main()
