"""From a recipe to its picture: the model's own, then enlarged or finished, then laid over its source."""

import base64
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

from PIL import Image

from ..engine.guides import Guide
from ..engine.guides.edges import Edges
from ..engine.guides.source import Keep, Redraw
from ..engine.sample import Factors, sample
from ..finish.painter import Drawing
from ..store.library import Library
from ..store.painting import finished
from ..store.sources import mask_to_draw, over_the_source, source_to_draw
from ..values.picture import encoded
from ..values.recipe import Recipe
from ..values.settings import Profile
from ..values.tiles import TILE_REDRAW, tiles
from .progress import Progress, steps_of
from .recovery import Recovery

PREVIEW_SECONDS = 0.25
Drawn = Generator[Progress, None, Image.Image]


class Drawer:
    """For one picture."""

    def __init__(
        self, recovery: Recovery, profile: Profile, library: Library, recipe: Recipe, adapters: Mapping[str, Factors]
    ) -> None:
        self.recovery, self.model, self.profile = recovery, recovery.model, profile
        self.library, self.recipe, self.adapters = library, recipe, adapters
        self.done, self.total = 0, steps_of(recipe, profile)
        self.seconds = {"drawing": 0.0, "finishing": 0.0}
        self._started, self._preview, self._previewed = time.monotonic(), "", -PREVIEW_SECONDS

    def picture(self) -> Drawn:
        recipe, guides = self.recipe, self._guides()
        self._started = time.monotonic()  # The guides may have had to download.
        picture = yield from self._sample(recipe, guides)
        if recipe.finish:
            plain = (yield from self._sample(recipe.in_style_colours(), guides)) if recipe.has_own_colours else picture
            started = time.monotonic()
            picture = finished(self.library, recipe, Drawing(picture, plain))
            self.seconds["finishing"] = time.monotonic() - started
        elif recipe.delivered:
            picture = picture.resize(recipe.delivered, Image.Resampling.LANCZOS)
            if recipe.enlarged:
                yield from self._add_detail(picture)
        self.seconds["drawing"] = time.monotonic() - self._started - self.seconds["finishing"]
        return over_the_source(self.library, recipe, picture)

    def _guides(self) -> list[Guide]:
        recipe, source, guides = self.recipe, self.recipe.source, list[Guide]()
        if not source:
            return guides
        picture = source_to_draw(self.library, recipe)
        if source.redraw < 1:
            guides.append(Redraw(self.model, recipe, picture, source.redraw))
        if source.edges and self.profile.controlnet:
            guides.append(Edges(self.model, self.profile.controlnet, picture, source.edges))
        if source.mask and not recipe.finish:  # A finish takes its palette from all of the model's picture.
            guides.append(Keep(self.model, picture, mask_to_draw(self.library, recipe)))
        return guides

    def _add_detail(self, picture: Image.Image) -> Generator[Progress, None, None]:
        """In place, by img2img under the same adapters. The device holds one tile, however large the picture."""
        plain = picture.copy()
        for number, tile in enumerate(tiles(picture.size, self.profile.side), 1):
            yield self._progress(pausable=True)
            recipe = self.recipe.but(size=tile.size, seed=(self.recipe.seed + number) % 2**63)
            redrawn = yield from self._sample(recipe, [Redraw(self.model, recipe, plain.crop(tile.box), TILE_REDRAW)])
            picture.paste(redrawn, tile.box, tile.fading_in())

    def _sample(self, recipe: Recipe, guides: Sequence[Guide]) -> Drawn:
        with closing(sample(self.model, recipe, self.adapters, guides)) as denoising:
            for step in denoising:
                self.done += 1
                if time.monotonic() - self._previewed >= PREVIEW_SECONDS:
                    self._preview = base64.b64encode(encoded(self.model.vae.preview(step.clean), "JPEG")).decode()
                    self._previewed = time.monotonic()
                yield self._progress(pausable=False)
        for attempt in self.recovery.attempts():  # Decoding takes the most memory, and must not cost the steps again.
            with attempt:
                return self.model.vae.decode(step.latents)
        raise AssertionError

    def _progress(self, *, pausable: bool) -> Progress:
        left = (time.monotonic() - self._started) / self.done * (self.total - self.done)
        return Progress(done=self.done, total=self.total, seconds_left=left, preview=self._preview, pausable=pausable)
