"""`blora batch`."""

import re
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..errors import InputError
from ..jobs.tasks import Urgency
from ..requests.request import Picture
from ..scripting.destination import check_destination, protect_inputs
from ..scripting.execution import execute
from ..scripting.filling import Filler
from ..scripting.options import Options
from ..store.archive import Names
from ..store.files import without_system_files, write_atomically
from ..store.intake import MaskError
from ..store.output import Output
from ..studies.batch import batch_study
from ..values import wording
from ..values.picture import delivered
from .reporting import say, started


def batch(arguments: Namespace) -> None:
    """A file that cannot be used costs only itself, and the exit status says that there was one."""
    options, out = Options.among(arguments), arguments.out.resolve()
    paths = [path for path in without_system_files(arguments.pictures) if not _is_earlier_output(path, out)]
    check_destination(out / "any.png", ".png", ())
    with started(arguments, options) as studio:
        filler, pictures = Filler(studio, options), dict[Path, Picture]()
        request = filler.without_a_source()
        if not request.styles:
            raise InputError("A batch takes a style: give --style.")
        photos, problems = studio.cards.photos(paths)
        for path, photo in photos.items():
            try:
                pictures[path] = filler.masked_and_framed(Picture.of(photo))
            except MaskError as error:
                problems.append(str(error))
        say(*filler.notes, *problems)
        study, names = batch_study(studio, request, list(pictures.values())), Names()
        files = [
            names.new(wording.file_stem(output.recipe, path.stem[:60]), arguments.format)
            for path, output in zip(pictures, study.outputs, strict=True)
        ]
        for name in files:
            protect_inputs(out / name, [path for path in (*paths, *options.inputs) if path.name == name])
        say(*studio.advice(study.outputs), studio.forecast(study))
        studio.keep(study)  # The Gallery lists it, and a second run draws only what is missing.
        execute(studio, studio.plan.study(study), arguments.device, Urgency.STUDY)

        def write(name: str, output: Output) -> None:
            write_atomically(out / name, delivered(studio.library.path(output.key).read_bytes(), arguments.format))

        with ThreadPoolExecutor(2) as threads:
            list(threads.map(write, files, study.outputs))
    print(f"Wrote {len(files)} pictures to {arguments.out}.")
    if problems:
        raise InputError(f"{len(problems)} of the {len(paths)} files were left out. {problems[0]}")


def _is_earlier_output(path: Path, out: Path) -> bool:
    """An output folder may lie within the photos' own, or be it."""
    return path.resolve().is_relative_to(out) and bool(re.search(r"_strength-.*_\d+x\d+(-\d+)?$", path.stem))
