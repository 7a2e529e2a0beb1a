"""Carries out tasks with the engine and a library. The worker and the command line share this one loop."""

import base64
import statistics
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..engine.load import load_model
from ..engine.model import Model
from ..engine.sample import Factors, place, sample
from ..engine.score import Scorer, fetch_scorer
from ..engine.train import AHEAD, Trainer
from ..errors import InputError
from ..finish.painter import Drawing
from ..store.card import Card, adapter_key, checkpoint_key
from ..store.config import Config
from ..store.files import Writer
from ..store.library import THUMBNAIL, Library
from ..store.painting import finished
from ..values.adapter import Adapter, read_adapter
from ..values.model_spec import ModelSpec
from ..values.picture import encoded
from ..values.recipe import Ingredient, Recipe
from .checkpoint import Checkpoint
from .tasks import Draw, Learn, Output, Pace, Progress, Score, Scores, Task

PREVIEW_SECONDS = 0.25
ADAPTERS_KEPT = 4  # On the device, at 113 MB each for SDXL.
Work = Generator[Progress, None, None]


class Runner:
    """One model on one device. All but `fetch` must be called from one thread."""

    def __init__(self, config: Config, spec: ModelSpec, device: str) -> None:
        self.config, self.spec, self.device = config, spec, device
        self._pace = Pace.read(config, spec)
        self._scorer = cache(Scorer)
        self._factors = lru_cache(maxsize=ADAPTERS_KEPT)(self._read_factors)
        self._embedding = lru_cache(maxsize=256)(self._embed)

    @cached_property
    def model(self) -> Model:
        if self.spec.profile.finish:
            # Rounding changes with the number of threads, and the finish magnifies it. So small a model loses no speed.
            torch.set_num_threads(1)
        return load_model(self.spec, self.device, fast=self.config.fast)

    def fetch(self, task: Task) -> None:
        if isinstance(task, Score):
            fetch_scorer(task.scorer)

    def check(self, task: Task) -> None:
        """Refuse a prompt that is too long now, rather than after the learning that it waits for."""
        for recipe in (output.recipe for output in task.outputs) if isinstance(task, Draw) else ():
            for text in {recipe.main_text, recipe.spelled(recipe.negative), *recipe.block_texts.values()}:
                self.model.check_text(text)

    def run(self, library: Library, task: Task) -> Work:
        """Make whichever of the task's targets are missing."""
        try:
            with Writer() as writer:
                if isinstance(task, Learn) and not library.has(task.card.key):
                    yield from self._learn(library, task.card, writer)
                elif isinstance(task, Draw):
                    for output in task.outputs:
                        yield from () if library.has(output.key) else self._draw(library, output, writer)
                elif isinstance(task, Score):
                    yield from self._score(library, task)
        except torch.OutOfMemoryError:
            raise InputError("The device ran out of memory. Try a smaller size, or close other programs.") from None
        finally:
            # A checkpoint is kept only for a learning that can be retried.
            if isinstance(task, Learn) and (library.has(task.card.key) or not library.find_card(task.card.id)):
                library.remove([checkpoint_key(task.card.id)])
        with suppress(OSError):
            self._pace.write(self.config, self.spec)

    def _learn(self, library: Library, card: Card, writer: Writer) -> Work:
        training = card.origin.training
        assert training
        trainer = Trainer(self.model, [library.picture(key) for key in card.picture_keys], card.origin.prompt, training)
        checkpoint = Checkpoint(library.path(checkpoint_key(card.id)), writer)
        checkpoint.resume(trainer)
        yield Progress(target=card.key, done=trainer.done, total=training.steps)
        seconds, resumed = deque[float](maxlen=12 * AHEAD + 1), time.monotonic()
        for step in trainer:
            seconds.append(time.monotonic() - resumed)
            # A mean, since one step in a few works ahead for the others. The very first also warms up.
            self._pace = self._pace.but(learning=(pace := statistics.fmean([*seconds][1:] or seconds)))
            checkpoint.save_if_due(trainer)
            left = pace * (training.steps - step.done)
            yield Progress(target=card.key, done=step.done, total=training.steps, seconds_left=left)
            resumed = time.monotonic()
        library.write(card.key, Adapter(trainer.pairs(), card.origin).to_bytes())

    def _draw(self, library: Library, output: Output, writer: Writer) -> Work:
        recipe, steps, started = output.recipe, output.recipe.sampling.steps, time.monotonic()
        picture = yield from self._sample(library, recipe, output.key)
        if recipe.finish:
            plain, in_style_colours = recipe.in_style_colours(), picture
            if recipe.styles and (plain.block_texts, plain.halves) != (recipe.block_texts, recipe.halves):
                in_style_colours = yield from self._sample(library, plain, output.key)
            picture = finished(library, recipe, Drawing(picture, in_style_colours))
        self._pace = self._pace.but(drawing=(time.monotonic() - started) / steps)
        writer.start(lambda: library.write(output.key, recipe.to_png(picture)))
        yield Progress(target=output.key, done=steps, total=steps)

    def _sample(self, library: Library, recipe: Recipe, target: str) -> Generator[Progress, None, Image.Image]:
        adapters = {part.adapter: self._adapter(library, part) for part in recipe.ingredients}
        steps, started = recipe.sampling.steps, time.monotonic()
        preview, previewed = "", -PREVIEW_SECONDS
        with closing(sample(self.model, recipe, adapters)) as denoising:
            for step in denoising:
                if (elapsed := time.monotonic() - started) - previewed >= PREVIEW_SECONDS:
                    preview = base64.b64encode(encoded(self.model.vae.preview(step.clean), "JPEG")).decode()
                    previewed = elapsed
                left = elapsed / step.done * (steps - step.done)
                yield Progress(
                    target=target, done=step.done, total=steps, seconds_left=left, preview=preview, pausable=False
                )
        return self.model.vae.decode(step.latents)

    def _score(self, library: Library, task: Score) -> Work:
        def likeness(output: Output, part: Ingredient | None) -> float | None:
            card = library.find_card(part.adapter) if part else None
            result = self._embedding(library.owner, output.key, task.scorer)
            references = [self._embedding(library.owner, key, task.scorer) for key in (card.cover_keys if card else ())]
            scores = [float(result @ reference) for reference in references]
            return statistics.mean(scores) if scores else None

        for done, (output, target) in enumerate(zip(task.outputs, task.targets, strict=True), 1):
            if library.has(output.key) and not library.has(target):
                content, style = output.recipe.content, next(iter(output.recipe.styles), None)
                library.save(target, Scores(content=likeness(output, content), style=likeness(output, style)))
            yield Progress(target=target, done=done, total=len(task.outputs))

    def _adapter(self, library: Library, part: Ingredient) -> Factors:
        if not (path := library.path(adapter_key(part.adapter))).exists():
            raise InputError(f"{part.name} has not been learned: that was stopped or failed, or it was deleted.")
        return self._factors(path, part.name)

    def _read_factors(self, path: Path, name: str) -> Factors:
        try:
            adapter = read_adapter(path)
        except InputError as error:
            raise InputError(f"{name} cannot be read; delete it or train it again. {error}") from None
        return place(self.model, adapter, name)

    def _embed(self, owner: str, key: str, scorer: str) -> Tensor:
        return self._scorer(scorer).embed(Library(self.config, owner).picture(key, THUMBNAIL))
