"""All that a picture still takes once the device has drawn it: its finish, its source's own pixels, and its file."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PIL import Image

from ..finish.painter import Drawing
from ..store.library import Library
from ..store.output import Output
from ..values.model_spec import ModelSpec
from .painting import finished
from .progress import Pace
from .sources import over_the_source


@dataclass(frozen=True)
class Unfinished:
    """It can be pickled, to be finished in another process."""

    library: Library
    spec: ModelSpec
    output: Output
    drawing: Drawing
    seconds: float  # That the device took.

    def finish(self) -> Callable[[], None]:
        """Gives what writes the file."""
        library, recipe, started = self.library, self.output.recipe, time.monotonic()
        picture = finished(library, recipe, self.drawing) if recipe.finish else self.drawing[0]
        painting = time.monotonic() - started
        if recipe.finish and recipe.styles and recipe.megapixels > 0.5:  # Small pictures cost more for their size.
            Pace.note(library.config, self.spec, finishing=painting / recipe.megapixels)
        return partial(self._save, over_the_source(library, recipe, picture), self.seconds + painting)

    def _save(self, picture: Image.Image, seconds: float) -> None:
        self.library.write(
            self.output.key, self.output.to_png(picture, seconds, self.library.credits(self.output.recipe))
        )
