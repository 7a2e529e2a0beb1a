"""What passes from a source to its result's file, and what is said of the rest."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import ExifTags, Image, PngImagePlugin

import blora_core
from blora_core.cli import main
from blora_core.requests.request import Request
from blora_core.store import library as library_module
from blora_core.values.credits import read_credits
from blora_core.values.delivery import in_format

from .screen import Screen
from .support import CAT, NIGHT, small_pictures

Tag = ExifTags.Base
RIGHTS = "© 2027 Zoë Müller 写真"
XMP = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
exif:GPSLatitude="47,22.5N"><dc:rights><rdf:Alt><rdf:li>{RIGHTS}</rdf:li></rdf:Alt></dc:rights></rdf:Description>
</rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def blora(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BLORA_MODEL", str(quick))
    (style,) = small_pictures(tmp_path, NIGHT)
    return lambda *arguments: main(map(str, [*arguments, "--style", style, "--width", 96]))


@pytest.fixture
def photo():
    return Image.open(CAT).resize((96, 64))


def located_exif():
    exif = Image.Exif()
    exif.update({Tag.Copyright: RIGHTS.encode(), Tag.Artist: "Zoe", Tag.Model: "A camera"})
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(
        {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (47, 22, 30)}
    )
    return exif


@pytest.mark.parametrize("role", ["--source", "--content"])
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
def test_dpi_and_copyright_reach_every_format_and_the_location_none(blora, photo, role, suffix):
    photo.save("photo.jpg", dpi=(300, 300), exif=located_exif(), xmp=XMP.encode())

    blora("stylize", role, "photo.jpg", "--out", f"a.{suffix}")

    result = Image.open(f"a.{suffix}")
    exif = result.getexif()
    assert (exif[Tag.Copyright].encode("latin-1").decode(), exif[Tag.Artist], exif[Tag.XResolution]) == (
        RIGHTS,
        "Zoe",
        300,
    )
    assert suffix == "webp" or round(result.info["dpi"][0]) == 300
    assert (exif.get_ifd(ExifTags.IFD.GPSInfo), Tag.Model in exif) == ({}, False)
    assert b"GPS" not in Path(f"a.{suffix}").read_bytes()


def test_rights_are_found_wherever_editors_put_them(photo, tmp_path):
    (texts := PngImagePlugin.PngInfo()).add_itxt("Copyright", RIGHTS)
    (latin := Image.Exif())[Tag.Copyright] = "© Zoë".encode("latin-1")
    ways = {
        "exif.jpg": {"exif": located_exif()},
        "exif.webp": {"exif": located_exif()},
        "xmp.jpg": {"xmp": XMP.encode()},
        "text.png": {"pnginfo": texts},
        "latin.jpg": {"exif": latin},
        "broken.jpg": {"exif": b"Exif\0\0II*\0\xff\xff", "xmp": b"<x"},
        "none.tif": {},
    }
    for name, options in ways.items():
        photo.save(tmp_path / name, **options)

    assert [read_credits(tmp_path / name).copyright for name in ways] == [RIGHTS] * 4 + ["© Zoë", "", ""]
    assert read_credits(tmp_path / "none.tif").dpi is None


def test_a_photo_that_is_saved_again_with_its_dpi_brings_it_though_its_pixels_are_known(blora, photo):
    photo.save("plain.png"), photo.save("print.png", dpi=(300, 300))

    plain, for_print = (
        blora_core.stylize(source=Image.open(name), style=NIGHT, width=96) for name in ("plain.png", "print.png")
    )

    assert ("dpi" in plain.info, round(for_print.info["dpi"][0])) == (False, 300)


@pytest.mark.parametrize("name", ["clip.gif", "pages.tif"])
def test_a_file_with_several_frames_says_that_only_the_first_is_used(blora, studio, photo, capsys, name):
    photo.save(name, save_all=True, append_images=[photo.rotate(90), photo.rotate(180)])
    said, screen = f"{name} has 3 frames or pages, and only the first is used.", Screen(studio)

    for command in (["stylize", "--source", name], ["stylize", "--content", name]):
        blora(*command, "--out", "a.png")
    blora("batch", name, "--out", "out")
    screen.drop("style", Path(name))

    assert (capsys.readouterr().out.count(said), screen.notice) == (3, said)


@pytest.mark.parametrize(("colour", "options"), [("black", []), ("white", ["--invert-mask"])])
def test_a_mask_that_marks_nothing_is_refused(blora, photo, capsys, colour, options):
    photo.save("photo.png"), Image.new("L", photo.size, colour).save("mask.png")

    with pytest.raises(SystemExit, match="2"):
        blora("stylize", "--source", "photo.png", "--mask", "mask.png", *options, "--out", "a.png")

    assert "marks nothing" in capsys.readouterr().err


def test_many_downloads_at_once_convert_a_result_once_and_its_copy_goes_with_it(studio, photo, monkeypatch):
    result, conversions = studio.resolve(Request(words="star")).result(), []
    studio.library.write(result.key, result.to_png(photo))
    monkeypatch.setattr(library_module, "in_format", lambda *given: conversions.append(given) or in_format(*given))

    with ThreadPoolExecutor(10) as threads:
        (path,) = set(threads.map(studio.files.converted, [result.key] * 10, ["webp"] * 10))

    assert (len(conversions), Image.open(path).format) == (1, "WEBP")
    studio.shelves.delete(result.key)
    assert not path.exists()


def test_rights_that_follow_a_pngs_pixels_are_found(tmp_path):
    Image.new("RGB", (8, 8)).save(path := tmp_path / "late.png")
    PngImagePlugin.putchunk(chunk := io.BytesIO(), b"tEXt", b"Copyright\0Zoe")
    path.write_bytes(path.read_bytes()[:-12] + chunk.getvalue() + path.read_bytes()[-12:])

    assert read_credits(path).copyright == "Zoe"
