"""`blora batch`."""

import itertools
import os
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path

from filelock import FileLock

from ..errors import InputError
from ..jobs.tasks import Urgency
from ..requests.request import Picture, Request
from ..scripting.destination import check_destination
from ..scripting.execution import execute
from ..scripting.filling import Filler
from ..scripting.options import Options
from ..store.archive import Names
from ..store.files import without_system_files, write_atomically
from ..store.output import Output
from ..store.study import Study
from ..studies.batch import batch_study, without_results
from ..studio import Studio
from ..values import wording
from ..values.credits import is_result
from ..values.delivery import in_format
from ..values.recipe import Recipe
from ..values.text import counted
from .reporting import say, started

_EARLIER_NAME = re.compile(r"[_-]strength-.*_\d+x\d+(-\d+)?$")  # By which results were known before they said so.


def batch(arguments: Namespace) -> None:
    """A file that cannot be used costs only itself, and the exit status says that there was one."""
    options, out = Options.among(arguments), arguments.out.resolve()
    places = _photos(arguments.pictures, out)
    check_destination(out / "any.png", ".png", ())
    with started(arguments, options) as studio:
        filler = Filler(studio, options)
        request = filler.without_a_source()
        if not request.styles:
            raise InputError("A batch takes a style: give --style.")
        photos, left_out = _taken_in(filler, request, places)
        say(*filler.notes, *left_out)
        study = batch_study(studio, request, list(photos.values()), left_out)
        say(*studio.advice(study.outputs), studio.forecast(study))
        studio.keep(study)  # The Gallery lists it, and a second run draws only what is missing.
        execute(studio, studio.plan.study(study), arguments.device, Urgency.STUDY)
        _write(studio, study, [out / places[path] for path in photos], arguments.format)
    print(f"Wrote {counted(len(photos), 'picture')} to {arguments.out}.")
    if left_out:
        raise InputError(f"{len(left_out)} of the {len(places)} files were left out. {left_out[0]}")


def _photos(given: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Each photo, and its place below the output folder: its path within the folder that it was found in."""
    places: dict[Path, Path] = {}
    for named in given:
        files = [file for file in without_system_files([named]) if not _is_earlier_output(file, out)]
        for file in without_results(files):
            places[file] = file.relative_to(named) if named.is_dir() else Path(file.name)
    twins = {place for place, count in Counter(places.values()).items() if count > 1}
    return {file: _folder_of(file, place) / place if place in twins else place for file, place in places.items()}


def _is_earlier_output(path: Path, out: Path) -> bool:
    """An output folder may lie within the photos' own, or be it."""
    return path.resolve().is_relative_to(out) and (is_result(path) or bool(_EARLIER_NAME.search(path.stem)))


def _folder_of(file: Path, place: Path) -> Path:
    """The name of the folder that a place lies in."""
    return Path(Path(os.path.abspath(file)).parents[len(place.parts) - 1].name)


def _taken_in(filler: Filler, request: Request, places: Mapping[Path, Path]) -> tuple[dict[Path, Picture], list[str]]:
    """The photos that can be drawn, and what is wrong with each of the other files."""
    cards, problems = filler.studio.cards.photos(list(places))
    photos: dict[Path, Picture] = {}
    for path, card in cards.items():
        try:
            photo = filler.masked_and_framed(filler.noted(card, path))
            filler.studio.estimate(filler.studio.resolve(request.but(source=photo)))
        except InputError as error:
            problems[path] = f"{path.name}: {error}"
        else:
            photos[path] = photo
    return photos, [
        problems[path].replace(path.name, str(place), 1) for path, place in places.items() if path in problems
    ]


def _write(studio: Studio, study: Study, photos: Sequence[Path], suffix: str) -> None:
    """Each result goes where its photo would lie in the output folder."""
    names = Names()
    paths = [
        Path(names.new(str(photo.with_name(wording.file_stem(output.recipe, photo.stem))), suffix))
        for photo, output in zip(photos, study.outputs, strict=True)
    ]
    naming = FileLock(studio.library.scratch / "locks" / "delivering")  # Two batches may share a folder.

    def write(path: Path, output: Output) -> None:
        data = in_format(studio.files.path(output.key), suffix)
        with naming:
            _write_beside(path, data, output)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(write, paths, study.outputs))


def _write_beside(path: Path, data: bytes, output: Output) -> None:
    """No file is ever replaced. One that is this picture already stays, and any other keeps its name."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    for candidate in chain([path], others):
        if not os.path.lexists(candidate):
            write_atomically(candidate, data)
            return
        if candidate.is_file() and _is_the_same(candidate, data, output):
            return


def _is_the_same(file: Path, data: bytes, output: Output) -> bool:
    """A PNG that was drawn a second time differs in the seconds that it took."""
    with suppress(InputError):
        return file.read_bytes() == data or Recipe.from_png(file).id == output.recipe.id
    return False
