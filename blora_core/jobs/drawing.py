"""All that the device does for a recipe: the model's own picture, enlarged if it is to be."""

import base64
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

from PIL import Image

from ..engine.guides import Guide
from ..engine.guides.edges import Edges
from ..engine.guides.instant import Instant
from ..engine.guides.source import Keep, Redraw
from ..engine.guides.style_aligned import Aligned, AlignedWithPicture, Shared, at_strength, inverted
from ..engine.sample import Factors, mix, sample, starting_noise
from ..finish.painter import Drawing
from ..store.library import Library
from ..values.picture import encoded
from ..values.recipe import Recipe
from ..values.settings import Profile
from ..values.tiles import TILE_REDRAW, tiles
from .progress import Progress, steps_of
from .recovery import Recovery
from .sources import mask_to_draw, source_to_draw

PREVIEW_SECONDS = 0.25
REFERENCE_CAPTION = "A picture"
Drawn = Generator[Progress, None, Image.Image]


class Drawer:
    """Draws one picture, and says how far it is."""

    def __init__(
        self, recovery: Recovery, profile: Profile, library: Library, recipe: Recipe, adapters: Mapping[str, Factors]
    ) -> None:
        self.recovery, self.model, self.profile = recovery, recovery.model, profile
        self.library, self.recipe, self.adapters = library, recipe, adapters
        self.done, self.total = 0, steps_of(recipe, profile)
        self.seconds = 0.0
        self._started, self._preview, self._previewed = time.monotonic(), "", -PREVIEW_SECONDS

    def drawing(self) -> Generator[Progress, None, Drawing]:
        recipe, guides = self.recipe, self._guides()
        self._started = time.monotonic()  # The guides may have had to download.
        if recipe.by.shared_attention:
            guides = [(yield from self._aligned_with_picture())]
        picture = yield from self._sample(recipe, guides)
        if recipe.output_size:
            picture = picture.resize(recipe.output_size, Image.Resampling.LANCZOS)
        if recipe.enlarged:
            yield from self._add_detail(picture, [guide for guide in guides if isinstance(guide, Instant)])
        plain = (yield from self._sample(recipe.in_style_colours(), guides)) if recipe.has_own_colours else picture
        self.seconds = time.monotonic() - self._started
        return Drawing(picture, plain)

    def _guides(self) -> list[Guide]:
        recipe, source, guides = self.recipe, self.recipe.source, list[Guide]()
        if recipe.aligned_with and not (source and source.steers):
            return [
                Aligned(self.model, recipe.spelled(recipe.aligned_with), starting_noise(self.model, recipe), Shared())
            ]
        if recipe.by.image_prompt:
            pictures = [self.library.view(view, 448) for view in recipe.references]
            guides.append(Instant(self.model, pictures, recipe.styles[0].weight))
        if not source:
            return guides
        picture = source_to_draw(self.library, recipe)
        if source.img2img_strength < 1:
            guides.append(Redraw(self.model, recipe, picture, source.img2img_strength))
        if source.edges and self.profile.controlnet:
            guides.append(Edges(self.model, self.profile.controlnet, picture, source.edges))
        if source.mask and not recipe.finish:  # A finish takes its palette from all of the model's picture.
            guides.append(Keep(self.model, picture, mask_to_draw(self.library, recipe)))
        return guides

    def _aligned_with_picture(self) -> Generator[Progress, None, Guide]:
        recipe, inversion = self.recipe, []
        picture = self.library.view(recipe.references[0], max(recipe.size)).resize(
            recipe.size, Image.Resampling.BICUBIC
        )
        for latents in inverted(self.model, picture, REFERENCE_CAPTION, recipe.effective_sampling.steps):
            inversion.append(latents)
            self.done = max(len(inversion) - 1, 1)
            yield self._progress(pausable=True)
        shared, terms = at_strength(recipe.styles[0].weight), mix(recipe, self.adapters)
        return AlignedWithPicture(self.model, REFERENCE_CAPTION, inversion[::-1], shared, terms)

    def _add_detail(self, picture: Image.Image, styling: Sequence[Guide]) -> Generator[Progress, None, None]:
        """In place, by img2img under the same adapters. The device holds one tile, however large the picture."""
        plain = picture.copy()
        for number, tile in enumerate(tiles(picture.size, self.profile.side), 1):
            yield self._progress(pausable=True)
            recipe = self.recipe.for_tile(number, tile.size)
            redraw = Redraw(self.model, recipe, plain.crop(tile.box), TILE_REDRAW)
            redrawn = yield from self._sample(recipe, [*styling, redraw])
            picture.paste(redrawn, tile.box, tile.fading_in())

    def _sample(self, recipe: Recipe, guides: Sequence[Guide]) -> Drawn:
        with closing(sample(self.model, recipe.with_own_noise(), self.adapters, guides)) as denoising:
            for step in denoising:
                self.done += 1
                if time.monotonic() - self._previewed >= PREVIEW_SECONDS:
                    self._preview = base64.b64encode(encoded(self.model.vae.preview(step.clean[-1:]), "JPEG")).decode()
                    self._previewed = time.monotonic()
                yield self._progress(pausable=False)
        for attempt in self.recovery.attempts():  # Decoding takes the most memory, and must not cost the steps again.
            with attempt:
                return self.model.vae.decode(step.latents[-1:])
        raise AssertionError

    def _progress(self, *, pausable: bool) -> Progress:
        left = (time.monotonic() - self._started) / self.done * (self.total - self.done)
        return Progress(done=self.done, total=self.total, seconds_left=left, preview=self._preview, pausable=pausable)
