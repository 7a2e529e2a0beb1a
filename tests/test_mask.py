import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageFilter

from blora_core import InputError
from blora_core.values.mask import check_mask, read_mask
from blora_core.values.picture import encoded

from .support import CAT
from .test_picture import linear_profile

MARKED = np.zeros((64, 96), bool)
MARKED[16:48, 16:64] = True
WHITE = Image.fromarray(MARKED * np.uint8(255))
TWO_THINGS = (MARKED * np.where(np.arange(96) < 32, 1, 15)).astype(np.uint8)


def levels(marked, kept=0, dtype=np.uint8):
    return Image.fromarray(np.where(MARKED, marked, kept).astype(dtype))


def coloured(marked, kept=(0, 0, 0)):
    return Image.fromarray(np.where(MARKED[..., None], marked, kept).astype(np.uint8))


def indexed(numbers, *colours):
    picture = Image.fromarray(numbers.astype(np.uint8)).convert("P")
    picture.putpalette([level for colour in colours for level in colour])
    return picture


def with_alpha(picture, alpha):
    picture = picture.convert("RGBA")
    picture.putalpha(alpha)
    return picture


def holed(level, box=(0, 0, 1, 1)):
    alpha = Image.new("L", WHITE.size, 255)
    alpha.paste(level, box)
    return alpha


@pytest.fixture
def saved(tmp_path):
    def save(picture, kind="PNG", **options):
        picture.save(tmp_path / "mask.png", kind, **options)
        return tmp_path / "mask.png"

    return save


MASKS = {
    "white on black": (WHITE, "PNG", {}),
    "one bit": (WHITE.convert("1"), "PNG", {}),
    "0 and 1": (levels(1), "PNG", {}),
    "0 and 1 in colour": (coloured((1, 1, 1)), "PNG", {}),
    "0 and 1 with a profile": (coloured((1, 1, 1)), "PNG", {"icc_profile": linear_profile()}),
    "0 and 1 in 16 bits": (levels(1, dtype=np.uint16), "PNG", {}),
    "0 and 1 in 32 bits": (levels(1, dtype=np.int32), "TIFF", {}),
    "0 and 1 as floats": (levels(1, dtype=np.float32), "TIFF", {}),
    "0 and 1 in one channel": (coloured((1, 0, 0)), "PNG", {}),
    "0 and 255 in 16 bits": (levels(255, dtype=np.uint16), "PNG", {}),
    "white in 16 bits": (levels(65535, dtype=np.uint16), "PNG", {}),
    "1 and 2": (levels(2, 1), "PNG", {}),
    "class numbers": (Image.fromarray(TWO_THINGS), "PNG", {}),
    "dark red": (indexed(MARKED, (0, 0, 0), (128, 0, 0)), "PNG", {}),
    "several colours": (indexed(TWO_THINGS.clip(0, 2), (0, 0, 0), (0, 0, 128), (224, 224, 192)), "PNG", {}),
    "white first": (indexed(~MARKED, (255, 255, 255), (0, 0, 0)), "GIF", {}),
    "no colours": (indexed(MARKED, (0, 0, 0), (0, 0, 0)), "PNG", {}),
    "clear background": (indexed(MARKED, (0, 0, 0), (128, 0, 0)), "PNG", {"transparency": 0}),
    "viridis": (coloured((253, 231, 37), (68, 1, 84)), "PNG", {}),
    "one pixel at 254": (with_alpha(WHITE, holed(254)), "PNG", {}),
    "a clear edge": (with_alpha(WHITE, holed(0, (0, 0, 96, 2))), "PNG", {}),
    "half clear all over": (with_alpha(WHITE, 128), "PNG", {}),
    "an empty alpha": (with_alpha(WHITE, 0), "PNG", {}),
    "grey and a stray alpha": (with_alpha(WHITE, holed(0)).convert("LA"), "PNG", {}),
    "0 and 1 and a stray alpha": (with_alpha(levels(1), holed(254)), "PNG", {}),
    "dark red and a stray alpha": (with_alpha(coloured((128, 0, 0)), holed(254)), "PNG", {}),
    "black strokes on nothing": (with_alpha(levels(0), WHITE), "PNG", {}),
    "0 and 1 as alpha": (with_alpha(levels(0), levels(1)), "PNG", {}),
    "a cut-out": (with_alpha(Image.open(CAT).resize(WHITE.size), WHITE), "PNG", {}),
}


@pytest.mark.parametrize("case", MASKS)
def test_masks_as_segmenters_and_editors_save_them_mark_the_same_part(saved, case):
    picture, kind, options = MASKS[case]
    path = saved(picture, kind, **options)

    assert np.array_equal(read_mask(path), WHITE)
    assert np.array_equal(read_mask(path, 16), WHITE.reduce(4))


@pytest.mark.parametrize(("colour", "kind"), [("red", "JPEG"), ("navy", "JPEG"), ("red", "PNG")])
def test_a_colour_painted_on_black_is_at_full_strength_despite_soft_edges(saved, colour, kind):
    painted = Image.new("RGB", WHITE.size)
    painted.paste(colour, mask=WHITE.filter(ImageFilter.GaussianBlur(0.7)))

    mask = np.asarray(read_mask(saved(painted, kind)))

    assert mask[24:40, 24:56].min() > 240
    assert mask[:, 80:].max() == 0


@pytest.mark.parametrize(
    "soft", [WHITE.filter(ImageFilter.GaussianBlur(4)), levels(128), Image.new("L", (9, 9), 60), levels(255, 40)]
)
def test_greys_stay_strengths(saved, soft):
    assert np.array_equal(read_mask(saved(soft)), soft)
    assert np.array_equal(read_mask(saved(soft, "GIF")), soft)
    assert np.array_equal(read_mask(saved(with_alpha(Image.new("L", soft.size), soft)), own=True), soft)


def test_a_photo_with_a_small_hole_and_a_black_and_white_logo_are_cut_outs(saved):
    hole = holed(0, (9, 9, 12, 12))
    disc = Image.new("L", WHITE.size)
    ImageDraw.Draw(disc).ellipse((0, 0, 95, 63), 255)

    assert np.array_equal(read_mask(saved(with_alpha(Image.open(CAT).resize(WHITE.size), hole))), hole)
    assert np.array_equal(read_mask(saved(with_alpha(WHITE, disc))), disc)
    assert np.array_equal(read_mask(saved(with_alpha(WHITE, hole)), own=True), hole)


@pytest.mark.parametrize(
    ("picture", "inverted", "cause"),
    [
        (levels(0), False, "marks nothing"),
        (levels(5, 5), False, "marks nothing"),
        (levels(0, dtype=np.uint16), False, "marks nothing"),
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), False, "marks nothing"),
        (Image.new("RGBA", (9, 9), (255, 255, 255, 0)), False, "marks nothing"),
        (levels(255, 250), True, "marks the whole picture"),
        (levels(1, 1), True, "marks the whole picture"),
    ],
)
def test_a_mask_that_leaves_nothing_to_restyle_is_refused_but_not_its_inverse(saved, picture, inverted, cause):
    check_mask(path := saved(picture), inverted=not inverted)

    with pytest.raises(InputError, match=f"^The mask mask.png {cause}"):
        check_mask(path, inverted=inverted)


SHAPES = arrays(bool, (6, 8)).filter(lambda shape: shape.any() and not shape.all())
QUICK = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@QUICK
@given(SHAPES, st.integers(1, 99) | st.just(255), st.sampled_from(["L", "RGB", "RGBA", "P", "LA", "I;16"]), st.data())
def test_any_shape_comes_back_from_any_label_and_mode(tmp_path_factory, shape, label, mode, data):
    picture = Image.fromarray(shape * np.uint8(label)).convert(mode)
    if mode.endswith("A"):
        picture.putalpha(data.draw(st.integers(0, 255)))
    picture.save(path := tmp_path_factory.getbasetemp() / "shape.png")

    assert np.array_equal(read_mask(path), shape * 255)


@QUICK
@given(
    arrays(np.uint8, (4, 6, 4)),
    st.sampled_from(["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "F", "LAB"]),
    st.booleans(),
)
def test_any_pixels_give_a_mask_that_is_usable_one_way_round(tmp_path_factory, pixels, mode, own):
    picture = Image.fromarray(pixels).convert("RGBA" if mode in ("LA", "RGBA") else "RGB").convert(mode)
    picture.save(path := tmp_path_factory.getbasetemp() / "pixels.tif")

    mask = read_mask(path, own=own)

    assert (mask.mode, mask.size) == ("L", (6, 4))
    check_mask(path, inverted=np.asarray(mask).max() < 128, own=own)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@QUICK
@given(st.sampled_from(list(MASKS)), st.integers(0, 200), st.binary(max_size=2))
def test_any_damage_gives_a_mask_or_a_refusal_that_names_the_file(tmp_path_factory, case, place, junk):
    picture, kind, options = MASKS[case]
    data = encoded(picture, kind, **options)
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(data[:place] + junk + data[place + 2 :])

    try:
        outcome = read_mask(path).mode
    except InputError as error:
        outcome = str(error).split()[0]

    assert outcome in ("L", "damaged")
