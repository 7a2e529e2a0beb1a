"""What the commands that draw say on the way."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from ..scripting.options import Options
from ..scripting.session import local_studio
from ..studio import Studio
from ..values.recipe import Recipe


@contextmanager
def started(arguments: Namespace, options: Options | None = None) -> Iterator[Studio]:
    with local_studio(arguments.model, arguments.device, options) as studio:
        say(studio.spec.profile.note)
        yield studio


def say(*lines: str) -> None:
    for line in filter(None, lines):
        print(line, flush=True)


def say_if_unfinished(studio: Studio, recipe: Recipe) -> None:
    if studio.spec.finisher.paints and not recipe.finish:
        print(f"This is what the {studio.spec.model.name} model draws by itself, without its finish.")
