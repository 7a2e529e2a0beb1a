"""Times a training step and a picture beside the official recipe and stock diffusers, at SDXL's full size.

The weights are random, so nothing is downloaded. Results go to benchmarks/results/<device>.json.
"""

import argparse
import copy
import gc
import itertools
import json
import re
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))  # So that it runs from a checkout that is not installed.

import psutil
import torch
from PIL import Image

from benchmarks import baselines
from benchmarks.full_size import random_sdxl
from blora_core.adapter import Adapter, Origin
from blora_core.base import SDXL, find_base
from blora_core.card import Card
from blora_core.config import Config
from blora_core.engine.devices import choose_plan, device_name, find_device
from blora_core.engine.model import Model
from blora_core.engine.patch import merged
from blora_core.engine.sample import mix, place, sample
from blora_core.engine.train import Trainer
from blora_core.files import bundled
from blora_core.intake import Intake
from blora_core.library import Library
from blora_core.recipe import Recipe
from blora_core.runner import Runner
from blora_core.settings import Profile, Sampling, Training
from blora_core.tasks import Draw, Learn, Shot

PICTURES = [bundled("assets") / "examples" / name for name in ("cat.jpg", "night-swirls.jpg")]


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.device = options, find_device(options.device)
        self.cuda = self.device.startswith("cuda")
        self.base = find_base(SDXL).but(profile=Profile(side=options.side))
        self.plan = choose_plan(torch.device(self.device), fast=not options.plain)
        self.pipe = random_sdxl(self.device, torch.float32 if self.device == "cpu" else torch.float16, options.shrink)
        for part in (self.pipe.unet, self.pipe.vae, self.pipe.text_encoder, self.pipe.text_encoder_2):
            part.requires_grad_(False)
        self.picture = Image.open(PICTURES[0]).resize((options.side, options.side))
        self.results: dict[str, Any] = defaultdict(dict)

    def ours(self) -> None:
        vae = self.pipe.vae
        self.pipe.vae = copy.deepcopy(vae)  # The model takes its VAE apart.
        model = Model(self.pipe, torch.device(self.device), self.plan)
        trainer = Trainer(model, [self.picture], "A [v1]", Training())
        self.time("train_ms_per_step", "ours", iter(trainer).__next__, self.options.train_repeats)

        adapter = Adapter(trainer.pairs(), Origin())
        card = Card.of(adapter, adapter.fingerprint, "random")
        factors, usual = {card.id: place(model, adapter, card.name)}, self.recipe(card, card)
        recipes = (usual.with_alpha(0.5 + number / 100) for number in itertools.count())
        del trainer

        def draw() -> object:
            return model.vae.decode(deque(sample(model, next(recipes), factors), 1)[0].latents)

        def change() -> None:
            with merged(mix(next(recipes), factors), model.store):
                pass

        self.time("picture_s", "ours", draw, self.options.picture_repeats)
        self.time("mix_change_ms", "ours", change, 5)
        if self.options.first_result_steps:
            self.first_result(model)
        self.results["fast_path"] = model.graphs.enabled
        self.pipe.vae = vae
        self.pipe.unet.to(memory_format=torch.contiguous_format)

    def first_result(self, model: Model) -> None:
        """Two new pictures to a result, with checkpoints and previews, through the worker's own loop."""
        with tempfile.TemporaryDirectory() as home:
            config = replace(Config.from_environment(), home=Path(home), state=Path(home))
            library, runner = Library(config), Runner(config, self.base, self.device)
            runner.model, started = model, time.perf_counter()
            training = Training(steps=self.options.first_result_steps)
            cards = [Intake(self.base, library).pictures([path], training) for path in PICTURES]
            for task in (Learn(card=cards[0]), Learn(card=cards[1]), Draw(shots=(Shot.result(self.recipe(*cards)),))):
                deque(runner.run(library, task), 0)
            self.results["first_result_s"] = round(time.perf_counter() - started, 1)

    def others(self) -> None:
        options, unet, stock = self.options, self.pipe.unet, "stock_compiled" if self.options.compiled else "stock"
        if options.compiled:
            unet.compile_repeated_blocks()
        for name in [stock] if options.compiled else ["official", stock]:
            step = baselines.training_step(self.pipe, self.picture, official=name == "official")
            self.time("train_ms_per_step", name, step, options.train_repeats)
            unet.delete_adapters("learned")
        self.time(
            "picture_s", stock, baselines.picture(self.pipe, options.side, options.steps), options.picture_repeats
        )

    def recipe(self, content: Card, style: Card) -> Recipe:
        size, sampling, styles = self.picture.size, Sampling(steps=self.options.steps), (style.as_style(),)
        return Recipe(model=self.base.model, content=content.as_content(), styles=styles, size=size, sampling=sampling)

    def time(self, figure: str, name: str, work: Callable[[], object], repeats: int) -> None:
        """The median after a first run, which is reported as the warm-up."""
        gc.collect()
        peak, seconds = self.watch_memory(), []
        for _ in range(repeats + 1):
            started = time.perf_counter()
            work()
            if self.device != "cpu":
                torch.accelerator.synchronize()
            seconds.append(time.perf_counter() - started)
        self.results[figure][name] = round(statistics.median(seconds[1:]) * (1000 if "_ms" in figure else 1), 3)
        self.results["warm_up_s"][f"{figure}.{name}"] = round(seconds[0], 2)
        self.results["peak_memory_gib"][f"{figure}.{name}"] = round(peak() / 2**30, 2)
        print(figure, name, self.results[figure][name], flush=True)
        self.save()

    def watch_memory(self) -> Callable[[], int]:
        """Start watching the card's memory, or else the process's. The answer gives the peak, in bytes."""
        if self.cuda:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            return torch.cuda.max_memory_reserved
        done, sizes = threading.Event(), [psutil.Process().memory_info().rss]

        def watch() -> None:
            while not done.wait(0.05):
                sizes.append(psutil.Process().memory_info().rss)

        def peak() -> int:
            done.set()
            return max(sizes)

        threading.Thread(target=watch, daemon=True).start()
        return peak

    def save(self) -> None:
        options = self.options
        name = device_name(self.device)
        path = options.out / (re.sub(r"\W+", "-", name).lower() + ".json")
        setup = {"side": options.side, "sampling_steps": options.steps, "shrink": options.shrink, "rank": 64}
        setup |= {"weights": "random", "dtype": str(self.pipe.unet.dtype), "torch": torch.__version__}
        saved = json.loads(path.read_text()) if options.compiled and path.exists() else {}
        if saved.get("setup") != setup:
            unmeasured = {"stock_compiled": None}
            saved = {"device": name, "setup": setup, "train_ms_per_step": unmeasured, "picture_s": unmeasured}
        for figure, value in self.results.items():
            saved[figure] = saved.get(figure, {}) | value if isinstance(value, dict) else value
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(saved, indent=2) + "\n")


def main() -> None:
    cuda = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--device")
    parser.add_argument("--side", type=int, default=1024 if cuda else 512, help="the pictures' width and height")
    parser.add_argument("--steps", type=int, default=30 if cuda else 2, help="sampling steps")
    parser.add_argument("--train-repeats", type=int, default=30 if cuda else 3)
    parser.add_argument("--picture-repeats", type=int, default=5 if cuda else 1)
    parser.add_argument("--first-result-steps", type=int, default=1000 if cuda else 0, help="0 leaves that figure out")
    parser.add_argument("--plain", action="store_true", help="time ours without CUDA graphs")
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
