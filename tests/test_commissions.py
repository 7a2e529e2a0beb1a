"""Client work by command, and from Python."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

import blora_core
from blora_core import InputError, read_picture
from blora_core.engine.train import Trainer
from blora_core.values import wording
from blora_core.values.recipe import Recipe

from .commissions import (
    ICONS,
    MOODBOARD,
    assert_is_the_logo_restyled,
    assert_only_the_mask_is_restyled,
    background_of,
    logo,
    shoot,
)
from .support import CAT, COFFEE, NIGHT, STARRY, TABBY, files_in, pixel_gap, recent_studies

pytestmark = pytest.mark.long


@pytest.mark.slow
def test_twelve_photos_come_in_two_shapes_for_one_training_and_go_to_a_second_library(
    blora, studio, tmp_path, monkeypatch
):
    photos = shoot(tmp_path / "shoot")
    for ratio in ("16:9", "4:5"):
        blora("batch", photos, "--style", STARRY, "--size", ratio, "--width", 3000, "--format", "jpg", "--out", "out")

    files = sorted((tmp_path / "out").iterdir())
    assert sorted(Image.open(file).size for file in files) == [(3000, 1688)] * 12 + [(3000, 3750)] * 12
    assert sorted(file.name.partition("_")[0] for file in files) == sorted(
        [path.stem for path in photos.glob("IMG*")] * 2
    )
    assert (len(studio.library.keys("adapters")), len(studio.library.listed_cards())) == (1, 1)

    cell = studio.library.path(recent_studies(studio.library)[-1].outputs[3].key)
    blora("pack", "--out", "all.zip")
    monkeypatch.setenv("BLORA_HOME", str(tmp_path / "second"))
    monkeypatch.delattr(Trainer, "__iter__")
    blora("unpack", "all.zip")
    blora("stylize", "--recipe", cell, "--out", "again.png")
    assert pixel_gap(cell, "again.png") == 0


def test_a_bad_file_costs_only_itself_and_a_second_run_draws_nothing_again(blora, studio, tmp_path, capsys):
    photos = shoot(tmp_path / "shoot", 3)
    (photos / "IMG 0.jpg").write_bytes(TABBY.read_bytes()[:5000])
    drawn = []
    for _ in range(2):
        with pytest.raises(SystemExit, match="2"):
            blora("batch", photos, "--style", NIGHT, "--width", 64, "--out", photos / "styled")
        drawn.append([studio.library.path(key).stat().st_mtime_ns for key in sorted(studio.library.keys("cells"))])

    assert "1 of the 4 files were left out. IMG 0.jpg is damaged" in capsys.readouterr().err
    assert (len(list(photos.glob("styled/*.png"))), len(drawn[0]), drawn[0]) == (3, 3, drawn[1])
    studio.forget(*recent_studies(studio.library))
    studio.cards.delete(*studio.library.cards())
    assert not files_in(studio)


def test_too_large_a_batch_is_refused_at_once(blora, tmp_path, capsys):
    for number in range(201):
        (tmp_path / f"{number}.jpg").touch()

    with pytest.raises(SystemExit):
        blora("batch", *tmp_path.glob("*.jpg"), "--style", NIGHT, "--out", "out")

    assert "up to 200 pictures, not 201" in capsys.readouterr().err


@pytest.mark.parametrize("role", ["--content", "--source"])
def test_a_white_logo_is_seen_and_comes_back_with_its_transparency(blora, tmp_path, role):
    original = logo(tmp_path / "logo.png")

    blora("stylize", role, original, "--style", STARRY, "--width", 900, "--out", "styled.png")

    assert np.asarray(read_picture(original)).std() > 30
    assert_is_the_logo_restyled("styled.png", original)


def test_only_the_background_is_restyled_by_a_mask_its_inverse_or_a_cutout(blora, studio, tmp_path):
    Image.open(TABBY).save(photo := tmp_path / "portrait.png")
    mask, usual = background_of(photo, tmp_path / "mask.png"), ["--style", STARRY, "--width", Image.open(photo).width]
    subject = Image.open(mask).point(lambda level: 255 - level)
    Image.merge("RGBA", [*Image.open(photo).split(), subject]).save("cutout.png")

    blora("stylize", "--source", photo, *usual, "--mask", mask, "--out", "a.png")
    blora("stylize", "--source", photo, *usual, "--mask", "cutout.png", "--invert-mask", "--out", "b.png")
    blora("stylize", "--source", "cutout.png", *usual, "--mask", "cutout.png", "--invert-mask", "--out", "c.png")

    for result in ("a.png", "b.png", "c.png"):
        assert_only_the_mask_is_restyled(result, photo, mask)
    with pytest.raises(InputError, match="not the shape of portrait"):
        blora_core.stylize(source=photo, style=STARRY, mask=CAT)
    for card in studio.library.cards():
        studio.cards.delete(card)
    assert {key.partition("/")[0] for key in files_in(studio)} == {"results"}


def test_six_icons_come_from_words_in_a_moodboards_style(blora, studio, tmp_path):
    (board := tmp_path / "board").mkdir()
    for picture in MOODBOARD:
        (board / picture.name).write_bytes(picture.read_bytes())
    (board / "Thumbs.db").touch()

    for word in ICONS:
        blora("stylize", "--style", board, "--words", word, "--size", "256x256", "--out", f"{word}.png")

    recipes = [Recipe.from_png(tmp_path / f"{word}.png") for word in ICONS]
    assert [wording.file_stem(recipe).split("_")[:2] for recipe in recipes] == [[word, "board"] for word in ICONS]
    assert [len(card.uploads) for card in studio.library.cards()] == [5]
    assert pixel_gap("ring.png", "star.png") > 50


@pytest.mark.parametrize(("suffix", "kind"), [("png", "PNG"), ("JPEG", "JPEG"), ("webp", "WEBP"), ("tif", "TIFF")])
def test_every_format_is_tagged_srgb_and_all_but_jpeg_keep_transparency(blora, tmp_path, suffix, kind):
    blora("stylize", "--source", logo(tmp_path / "logo.png"), "--style", NIGHT, "--width", 90, "--out", f"a.{suffix}")

    picture = Image.open(f"a.{suffix}")
    assert (picture.format, picture.mode) == (kind, "RGB" if kind == "JPEG" else "RGBA")
    assert "sRGB" in ImageCms.getProfileName(io.BytesIO(picture.info["icc_profile"]))


@pytest.mark.parametrize(("across", "columns"), [(0, slice(0, 200)), (1, slice(400, 600))])
def test_the_framing_decides_which_part_another_shape_takes(blora, across, columns):
    photo, corner = Image.open(COFFEE).resize((600, 400)), Image.new("L", (600, 400))
    corner.paste(255, (280, 0, 320, 40))  # It lies outside both frames.

    kept = blora_core.stylize(source=photo, style=NIGHT, mask=corner, size="1:2", width=200, across=across)

    assert np.array_equal(np.asarray(kept), np.asarray(photo)[:, columns])


def test_python_takes_pictures_or_paths_and_the_commands_options(blora):
    typed = ["--alpha", 0.4, "--alpha", 0.3, "--keep-colours", "--block-prompt", "W5=gold", "--size", "96x64"]
    blora("stylize", "--content", CAT, "--style", NIGHT, "--style", STARRY, *typed, "--out", "a.png")
    options = {"alpha": [0.4, 0.3], "keep_colours": True, "block_prompt": {"W5": "gold"}, "size": (96, 64)}

    picture = blora_core.stylize(content=Image.open(CAT), style=[str(NIGHT), STARRY], **options)

    assert pixel_gap(picture, "a.png") == 0
    assert blora_core.stylize(CAT, NIGHT, no_finish=True).size == (128, 128)
    with pytest.raises(InputError, match="no option strength"):
        blora_core.stylize(CAT, NIGHT, strength=1)


def test_a_black_logo_takes_the_styles_colours_and_not_only_its_darkest(blora, tmp_path):
    shape = Image.open(logo(tmp_path / "logo.png")).getchannel("A")
    Image.merge("RGBA", [Image.new("L", shape.size)] * 3 + [shape]).save("black.png")

    blora("stylize", "--source", "black.png", "--style", STARRY, "--seed", 2, "--out", "styled.png")

    pixels = np.asarray(Image.open("styled.png"))
    red, _, blue, _ = pixels[pixels[..., 3] == 255].mean(0)
    assert blue - red > 35


def test_a_cutout_and_its_copy_on_white_each_come_back_as_they_are(blora, tmp_path):
    cutout = Image.open(logo(tmp_path / "logo.png"))
    cutout.paste("navy", mask=cutout.getchannel("A").point(lambda level: 255 * (level > 0)))
    cutout.save("cutout.png")
    read_picture("cutout.png").save("on-white.png")

    results = [blora_core.stylize(source=name, style=NIGHT, width=90) for name in ("on-white.png", "cutout.png") * 2]

    assert [result.mode for result in results] == ["RGB", "RGBA"] * 2
