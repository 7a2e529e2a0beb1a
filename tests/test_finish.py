"""The finish with the real mini model: the adapters still decide."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from blora_core import InputError, read_picture
from blora_core.finish.painter import Choices, Drawing, Material, finish
from blora_core.values.framing import Crop
from blora_core.values.recipe import Recipe

from .support import COFFEE, EMBER, ROOT, STARRY, TABBY, draw, pixel_gap, recipe_of, request_of

SIZE = (600, 400)


@pytest.fixture(scope="module")
def cards(mini):
    return [mini.intake.files([path]) for path in (COFFEE, STARRY, EMBER)]


@pytest.fixture
def paint(mini, cards):
    """The red cup in Starry Night's blues, unless told otherwise."""

    def paint(alpha=(), content=cards[0], styles=cards[1:2], **options):
        return draw(mini, [recipe_of(mini, content, *styles, alpha=alpha, **{"size": SIZE} | options)])[0]

    return paint


def warmth(picture):
    """Red less blue."""
    red, _, blue = np.asarray(picture, float).mean((0, 1))
    return red - blue


def band(picture, fine, wide):
    grey = np.asarray(picture.convert("L").resize(SIZE), np.float32)
    return (cv2.GaussianBlur(grey, (0, 0), fine) - cv2.GaussianBlur(grey, (0, 0), wide)).ravel()


def follows(picture, photo):
    """How well its outlines agree with the photo's."""
    return np.corrcoef(band(picture, 1.5, 6), band(photo, 1.5, 6))[0, 1]


def marks(picture):
    """The fine contrast of most of the picture, which leaves out the outlines."""
    return np.median(np.abs(band(picture, 0.5, 2)))


def test_the_result_has_the_whole_frame_at_a_megapixel(paint):
    picture = paint(size="")

    assert picture.size == (1254, 836)
    assert follows(picture, Image.open(COFFEE)) > 0.6
    assert warmth(picture) < -25


def test_strength_0_has_nothing_of_the_style_and_colours_and_marks_grow_with_it(paint, cards):
    pictures = [paint(alpha) for alpha in (0, 0.4, 1, 1.5)]

    other_style = paint(0, styles=[cards[2]])
    assert np.abs(np.subtract(pictures[0], other_style, dtype=int)).mean() < 3
    assert marks(pictures[0]) < 1.3 * marks(Image.open(COFFEE))
    assert (np.diff([marks(picture) for picture in pictures]) > 0.5).all()
    assert (np.diff([warmth(picture) for picture in pictures]) < -2).all()


def test_the_finish_paints_in_the_colours_of_the_models_picture():
    photo, style = Material(read_picture(COFFEE), 1), Material(read_picture(STARRY), 1)
    warm, cool = (Image.new("RGB", (128, 128), colour) for colour in ("#a06030", "#3060a0"))

    warmer, cooler = (warmth(finish(Drawing(drawn, drawn), photo, [style], SIZE)) for drawn in (warm, cool))

    assert warmer > cooler + 50


@pytest.mark.parametrize(
    "choice",
    [{"prompt": "A [c] made of gold in [s] style"}, {"block_prompt": {"W5": "red"}}, {"keep_colours": 0.45}],
    ids=["words", "a block's words", "kept colours"],
)
def test_colours_from_elsewhere_show_through_the_style(paint, choice):
    picture = paint(**choice)

    assert warmth(picture) > warmth(paint()) + 20
    assert marks(picture) > 0.7 * marks(paint())


def test_a_second_style_and_a_moodboards_second_picture_lend_their_colours(paint, mini, cards):
    blend = paint(styles=[cards[1], cards[2]])
    moodboard = paint(styles=[mini.intake.files([STARRY, EMBER])])

    for picture in (blend, moodboard):
        assert warmth(paint()) + 30 < warmth(picture) < warmth(paint(styles=[cards[2]])) - 30


def test_the_crop_is_what_gets_painted(paint, mini, cards):
    cropped = mini.intake.again(cards[0], cards[0].origin.training.but(steps=30), Crop(zoom=2, across=1, down=1))

    picture, photo = paint(content=cropped), Image.open(COFFEE)

    assert follows(picture, photo.crop((300, 200, 600, 400))) > 0.5 > 0.2 > follows(picture, photo)


def test_another_seed_gives_other_marks_on_the_same_subject(paint):
    first, second = paint(), paint(seed=1)

    assert np.corrcoef(band(first, 0.5, 1), band(second, 0.5, 1))[0, 1] < 0.6 < follows(first, second)


def test_a_larger_brush_is_less_faithful(paint):
    likeness = [follows(paint(brush=brush), Image.open(COFFEE)) for brush in (0.25, 1, 4)]

    assert likeness[0] > likeness[1] > likeness[2] > 0.3


def test_without_one_picture_it_does_what_it_can_with_the_other(paint):
    golden = paint(styles=[], prompt="A [c] made of gold")
    star = paint(content=None, prompt="A star in [s] style", size=(400, 400))

    assert (follows(golden, Image.open(COFFEE)) > 0.95, warmth(golden) > 80) == (True, True)
    tones = np.asarray(star.convert("L"))
    assert tones[170:230, 170:230].mean() > tones[:60, :60].mean() + 40
    assert marks(star) > 5 * marks(paint(content=None, styles=[], prompt="A star"))


def test_an_imported_style_lends_its_colours_but_has_no_marks(paint, mini, cards):
    paint()
    imported = mini.intake.files([mini.library.path(cards[1].key)], trigger="[v5]")

    picture = paint(styles=[imported])

    assert (warmth(picture) < -25, follows(picture, Image.open(COFFEE)) > 0.95) == (True, True)


def test_a_finished_picture_replays_exactly_with_any_number_of_threads(mini, cards, tmp_path):
    recipe = recipe_of(mini, cards[0], cards[1], keep_colours=0.3)
    (picture,) = draw(mini, [recipe])
    (tmp_path / "a.png").write_bytes(recipe.to_png(picture))

    for threads in "23":
        pools = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], threads)
        command = ["stylize", "--recipe", tmp_path / "a.png", "--out", tmp_path / "b.png"]
        environment = os.environ | pools | {"BLORA_HOME": str(mini.config.home)}
        subprocess.run([sys.executable, "-m", "blora_core", *command], cwd=ROOT, env=environment, check=True)

        assert (pixel_gap(picture, tmp_path / "b.png"), Recipe.from_png(tmp_path / "b.png")) == (0, recipe)


@pytest.mark.parametrize("brush", [0.25, 4])
@pytest.mark.parametrize(
    ("content", "style", "size"),
    [((1, 1), (1, 1), (32, 32)), ((900, 3), (2, 700), (8192, 32)), ((50, 70), (3000, 20), (33, 991))],
)
def test_odd_and_blank_pictures_are_painted_at_exactly_the_size_asked_for(content, style, size, brush):
    grey = Image.new("RGB", (128, 128), "grey")
    photo, swatch = Material(Image.new("RGB", content, "white"), 1), Material(Image.new("RGB", style, "red"), 1)

    picture = finish(Drawing(grey, grey), photo, [swatch], size, Choices(brush))

    assert (picture.size, warmth(picture) > 100) == (size, True)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_photo_taken_on_its_side_gives_an_upright_result(studio, tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(COFFEE).save(tmp_path / "photo", kind, exif=exif)

    assert recipe_of(studio, studio.intake.files([tmp_path / "photo"])).result_size == (836, 1254)


def test_a_card_that_was_learned_from_a_square_cut_is_finished_as_that_square(studio):
    card = studio.library.save_card(studio.intake.files([TABBY]).but(squeezed=False))

    assert recipe_of(studio, card).result_size == (1024, 1024)
    assert studio.library.picture(card.cover_keys[0]).size == (301, 300)


def test_a_finish_whose_picture_is_gone_is_refused_by_name(studio):
    card = studio.intake.files([TABBY])
    request = request_of(card)
    studio.library.remove(card.upload_keys)

    with pytest.raises(InputError, match="picture of tabby"):
        studio.create(request)
