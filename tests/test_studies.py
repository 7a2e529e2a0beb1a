import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from blora_core import InputError
from blora_core.engine.score import Scorer
from blora_core.jobs.tasks import Learn
from blora_core.requests.samples import reconstruction
from blora_core.store.archive import pictures_zip
from blora_core.store.output import Output
from blora_core.studies import lab
from blora_core.studies.blind import wilson_interval
from blora_core.studies.grid import Grid
from blora_core.studies.sheet import sheet_png
from blora_core.values.settings import Profile

from .support import BOAT, CAT, EMBER, FOREST, NIGHT, TEAPOT, pixel_gap, run_here


def test_the_real_scorer_ranks_a_true_match_above_every_mismatch():
    scorer, pictures = (
        Scorer("facebook/dinov2-small"),
        [Image.open(path) for path in (CAT, BOAT, TEAPOT, NIGHT, EMBER, FOREST)],
    )
    references = [scorer.embed(picture) for picture in pictures]

    for number, picture in enumerate(pictures):
        altered = scorer.embed(picture.rotate(8).crop((80, 80, 900, 900)).resize((128, 128)))
        likeness = [float(altered @ reference) for reference in references]
        assert likeness.index(max(likeness)) == number


def test_the_diagonal_redraws_each_picture_and_each_is_learned_once(studio):
    cards = [studio.intake.files([path]) for path in (CAT, NIGHT)]

    study = Grid(content=cards, style=cards).study(studio)

    assert [[recipe.main_prompt for recipe in row] for row in study.cells] == [
        ["A [c]", "A [c] in [s] style"],
        ["A [c] in [s] style", "A [c]"],
    ]
    assert study.cells[0][0].lora_terms == studio.resolve(reconstruction(cards[0], studio.spec)).recipe.lora_terms
    assert [task.card for task in studio.plan.study(study) if isinstance(task, Learn)] == cards
    assert studio.plan.forecast(study).startswith("4 cells, 2 to learn first: the time is known once")
    run_here(studio, studio.plan.study(study)[:3])
    assert studio.plan.forecast(study).startswith("4 cells: about")


def test_every_lab_cell_replays_from_its_png_and_goes_with_its_study(studio):
    cat, night = (studio.intake.files([path]) for path in (CAT, NIGHT))
    studies = [
        lab.block_pairs(studio, cat, [("W5", "W5"), ("W7", "W0"), ("W4", "W5")]),
        lab.class_names(studio, cat, "cat", night, "painting"),
        lab.prompt_probe(studio, "A star", "A ring"),
    ]
    assert {card.origin.prompt.split()[-1] for card in studies[1].cards} >= {"cat", "painting"}
    outputs = [output for study in studies for output in study.outputs]
    assert not any(output.recipe.finish for output in outputs)
    for study in studies:
        studio.start(study)
        run_here(studio, studio.plan.study(study))

    again = [Output.result(studio.library.recipe(output.key)) for output in outputs]
    run_here(studio, [task for output in again for task in studio.plan.results([output])])

    assert (
        max(
            pixel_gap(*(studio.library.path(output.key) for output in pair))
            for pair in zip(outputs, again, strict=True)
        )
        <= 2
    )
    for study in studies:
        studio.forget(study)
    studio.shelves.delete(*(output.key for output in again))  # They keep the adapters that they were drawn with.
    assert (studio.library.cards(), studio.library.keys("cells")) == ([night, cat], [])


def test_a_sheet_draws_every_script_with_its_own_glyphs(studio):
    def sheet(label):
        return sheet_png(studio, Grid(rows=["seed"], columns=["prompt"], prompt=[f"star {label}"]).study(studio))

    for first, second in ("水彩", "한글", "жё", "عب", "अक", "กข", "éñ"):
        assert sheet(first) != sheet(second)


def test_many_large_cells_reach_the_sheet_and_the_zip_each_in_its_place(studio):
    studio = replace(studio, spec=studio.spec.but(profile=Profile(side=512)))
    study = Grid(rows=["seed"], columns=["prompt"], seed=range(7), prompt=list("abcdef")).study(studio)
    colours = [(6 * number, 255 - 6 * number, 90) for number in range(42)]
    for output, colour in zip(study.outputs, colours, strict=True):
        studio.library.write(output.key, output.recipe.to_png(Image.new("RGB", (512, 512), colour)))

    sheet = Image.open(io.BytesIO(sheet_png(studio, study)))
    archive = zipfile.ZipFile(
        io.BytesIO(b"".join(pieces := list(pictures_zip(studio.library, [output.key for output in study.outputs]))))
    )

    centres = [(sheet.width - 264 * (6 - n % 6) + 128, sheet.height - 264 * (7 - n // 6) + 128) for n in range(42)]
    assert np.abs(np.subtract([*map(sheet.getpixel, centres)], colours)).max() <= 2
    assert [*map(archive.read, archive.namelist()[:-1])] == [
        studio.library.path(s.key).read_bytes() for s in study.outputs
    ]
    assert max(map(len, pieces)) < sum(map(len, pieces)) / 10


@pytest.mark.parametrize(
    ("wins", "trials", "interval"), [(5, 10, (0.2366, 0.7634)), (0, 20, (0, 0.1611)), (81, 263, (0.2553, 0.3662))]
)
def test_the_interval_is_wilsons(wins, trials, interval):
    assert wilson_interval(wins, trials) == pytest.approx(interval, abs=1e-4)


def test_an_axis_without_values_is_named(studio):
    with pytest.raises(InputError, match="at least one content"):
        Grid().study(studio)
