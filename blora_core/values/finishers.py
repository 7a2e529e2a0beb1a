"""One object for each way in which the model's own picture becomes the one that is delivered."""

from typing import NamedTuple

from .framing import Shape, Size, bounded_size
from .settings import Profile


class Brief(NamedTuple):
    """What a finisher settles a result's sizes from."""

    profile: Profile
    shape: Shape  # As it was asked for.
    subject: Size  # Of what is pictured, or else the model's own.
    native: Size  # What the content was learned at, or else the model's own.
    as_it_lies: bool  # Whether the subject is a photo that is not learned.


class Sizes(NamedTuple):
    drawn: Size
    resized: Size | None = None
    painted: Size | None = None


class Finisher:
    """Leaves the model's picture as it is. The others override what they do differently."""

    paints = False  # Whether it works from the pictures themselves, and so has a brush, a sketch and transparency.
    squeezes = False  # Whether a picture's whole frame is squeezed into the learned size, instead of cut to it.
    one_thread = False  # Whether the model must draw on one thread.

    def sizes(self, brief: Brief) -> Sizes:
        return Sizes(brief.native)

    def sample_size(self, subject: Size) -> Size | None:
        """The size of the pictures on a library's card, unless it is the model's own."""
        return None


class Tiles(Finisher):
    """A size that the model can draw is drawn as it is. Any other is resized, and gets its detail tile by tile."""

    def sizes(self, brief: Brief) -> Sizes:
        profile, shape = brief.profile, brief.shape
        if shape.size and (profile.square_only or all(side % 8 == 0 and side <= 2048 for side in shape.size)):
            return Sizes(shape.size)
        if not shape.given and (profile.square_only or not brief.as_it_lies):
            return Sizes(brief.native)
        wanted = shape.of(brief.subject, profile.side)
        drawn = bounded_size(wanted, profile.side, longest=2048, step=8)
        return Sizes(drawn, resized=wanted if wanted != drawn else None)


class Painter(Finisher):
    """Paints a small model's picture up to full size. docs/finish.md describes it."""

    paints = True
    squeezes = True  # It gives the frame its aspect back.
    one_thread = True  # Rounding changes with their number, and it magnifies that. So small a model loses no speed.

    def sizes(self, brief: Brief) -> Sizes:
        return Sizes(brief.native, painted=brief.shape.of(brief.subject, 1024))

    def sample_size(self, subject: Size) -> Size:
        return bounded_size(subject, 256)


NO_FINISH, TILES, PAINTER = Finisher(), Tiles(), Painter()
