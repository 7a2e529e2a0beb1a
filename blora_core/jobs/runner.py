"""Carries out tasks with the engine and a library. The worker and the command line share it."""

import statistics
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from torch import Tensor

from ..engine.load import load_model
from ..engine.model import Model, check_text
from ..engine.sample import Factors, place
from ..engine.score import Scorer
from ..engine.segment import Segmenter
from ..engine.train import AHEAD, Trainer
from ..errors import InputError
from ..store.card import Card, adapter_key, checkpoint_key
from ..store.config import Config
from ..store.library import LARGE, THUMBNAIL, Library
from ..store.output import Output, Scores
from ..values.adapter import Adapter, read_adapter
from ..values.framing import Size
from ..values.model_spec import ModelSpec
from ..values.picture import encoded
from ..values.recipe import AdapterRef
from ..values.settings import Profile
from .checkpoint import Checkpoint
from .drawing import Drawer
from .fast_path import FastPath
from .finishing import Unfinished
from .progress import Pace, Progress
from .recovery import Recovery
from .tasks import Draw, Learn, Score, Select, Task

Work = Generator[Progress, None, Unfinished | None]  # What it returns is left to do, and needs no device.
ADAPTERS_KEPT = 4  # On the device, at 113 MB each for SDXL.


class Runner:
    """One model on one device. All but scoring must be done from one thread."""

    def __init__(self, config: Config, spec: ModelSpec, device: str) -> None:
        self.config, self.spec, self.device = config, spec, device
        self.scorer, self.fast_path = cache(Scorer), FastPath(config, device)
        self._factors = lru_cache(maxsize=ADAPTERS_KEPT)(self._read_factors)
        self._embedding = lru_cache(maxsize=256)(self._embed)
        self._segmentable = lru_cache(maxsize=2)(self._embed_for_selecting)

    @cached_property
    def model(self) -> Model:
        return load_model(self.spec, self.device, fast=self.config.fast and not self.fast_path.failure())

    @cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter()

    @property
    def recovery(self) -> Recovery:
        return Recovery(self.model, self.fast_path, self._factors.cache_clear)

    @property
    def loaded(self) -> bool:
        return "model" in vars(self)

    def check(self, task: Task) -> None:
        """Refuse what can be seen to fail, without doing any of it."""
        match task:
            case Learn(card=Card(origin=origin)) if origin.training:
                self.model.check_room(origin.training.by)
            case Draw(output=Output(recipe=recipe)):
                self.model.check_room(recipe.by)
            case Score():
                self.scorer(task.scorer)
        for text in task.texts:
            check_text(self.model.pipe, text)

    def run(self, library: Library, task: Task) -> Work:
        """Make the task's file, unless it is there."""
        if library.has(task.target):
            return None
        for attempt in self.recovery.attempts() if task.on_device else [nullcontext()]:
            with attempt:
                return (yield from self._work(library, task))
        raise AssertionError

    def complete(self, library: Library, task: Task) -> Generator[Progress, None, None]:
        """Run a task to its very end."""
        if unfinished := (yield from self.run(library, task)):
            unfinished.finish()()

    def _work(self, library: Library, task: Task) -> Work:
        match task:
            case Learn():
                self.check(task)
                return self._learn(library, task.card)
            case Draw():
                return self._draw(library, task.output, self.spec.profile.overridden(controlnet=task.controlnet))
            case Score():
                return self._score(library, task.output, task.scorer)
            case Select():
                return self._select(library, task)

    def _learn(self, library: Library, card: Card) -> Work:
        with library.lock(card):
            if not library.has(card.key):
                with closing(Checkpoint(library.path(checkpoint_key(card.id)))) as checkpoint:
                    adapter = yield from self._train(library, card, checkpoint)
                library.write(card.key, adapter.to_bytes())
            library.remove([checkpoint_key(card.id)])
        return None

    def _draw(self, library: Library, output: Output, profile: Profile) -> Work:
        recipe = output.recipe
        adapters = {ref.adapter: self._adapter(library, ref) for ref in recipe.adapters}
        drawer = Drawer(self.recovery, profile, library, recipe, adapters)
        drawing = yield from drawer.drawing()
        Pace.note(self.config, self.spec, **{"drafting" if recipe.draft else "drawing": drawer.seconds / drawer.total})
        return Unfinished(library, self.spec, output, drawing, drawer.seconds)

    def _select(self, library: Library, task: Select) -> Work:
        yield Progress(done=0, total=1)
        size, embedding = self._segmentable(library, f"uploads/{task.upload}")
        library.write(task.target, encoded(self.segmenter.select(embedding, task.point, size), "PNG"))
        return None

    def _score(self, library: Library, output: Output, scorer: str) -> Work:
        def likeness(card_id: str) -> float | None:
            card = library.find_card(card_id)
            result = self._embedding(library, output.key, scorer)
            references = [self._embedding(library, key, scorer) for key in (card.cover_keys if card else ())]
            return statistics.mean(float(result @ reference) for reference in references) if references else None

        yield Progress(done=0, total=1)
        recipe = output.recipe
        scores = Scores(
            content=likeness(recipe.subject_id), style=likeness(recipe.styles[0].adapter if recipe.styles else "")
        )
        library.save(output.score_key(scorer), scores)
        return None

    def _train(self, library: Library, card: Card, checkpoint: Checkpoint) -> Generator[Progress, None, Adapter]:
        training = card.origin.training
        assert training
        if not all(library.has(parent.key) for parent in card.parents):
            raise InputError(f"An adapter that {card.name} is learned from is no longer in the library. Try again.")
        parents = [read_adapter(library.path(parent.key)).pairs for parent in card.parents]
        pictures = [library.picture(key) for key in card.picture_keys]
        trainer = Trainer(self.model, pictures, card.origin.prompts, training, parents)
        seconds = deque[float](maxlen=12 * AHEAD + 1)
        try:
            with checkpoint.keeping(trainer):
                yield Progress(done=trainer.done, total=training.steps)
                resumed = time.monotonic()
                for step in trainer:
                    seconds.append(time.monotonic() - resumed)
                    checkpoint.save_if_due(trainer)
                    left = _pace(seconds) * (training.steps - step.done)
                    yield Progress(done=step.done, total=training.steps, seconds_left=left)
                    resumed = time.monotonic()
        finally:
            Pace.note(self.config, self.spec, learning=_pace(seconds) / training.by.step_cost or None)
        return Adapter(trainer.pairs(), card.origin, seconds=_pace(seconds) * training.steps)

    def _adapter(self, library: Library, part: AdapterRef) -> Factors:
        if not (path := library.path(adapter_key(part.adapter))).exists():
            raise InputError(f"{part.name} is no longer in the library: add it again.")
        return self._factors(path, part.name)

    def _read_factors(self, path: Path, name: str) -> Factors:
        try:
            adapter = read_adapter(path)
        except InputError as error:
            raise InputError(f"{name} cannot be read; delete it or train it again. {error}") from None
        return place(self.model, adapter, name)

    def _embed(self, library: Library, key: str, scorer: str) -> Tensor:
        return self.scorer(scorer).embed(library.picture(key, THUMBNAIL))

    def _embed_for_selecting(self, library: Library, upload: str) -> tuple[Size, Any]:
        picture = library.picture(upload, LARGE)
        return picture.size, self.segmenter.embed(picture)


def _pace(seconds: Sequence[float]) -> float:
    """The mean of a learning's latest steps, since one in a few works ahead for the others. The first also warms up."""
    return statistics.fmean(list(seconds)[1:] or seconds or [0])
