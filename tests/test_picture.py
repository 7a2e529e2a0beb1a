import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import AppendingTiffWriter

from blora_core import InputError, read_picture
from blora_core.values.framing import Crop, framed, training_size
from blora_core.values.picture import encoded, frame_count

from .support import CAT, ROOT

UPRIGHT = Image.open(CAT).resize((96, 64))


def gap(got, want=UPRIGHT):
    assert (got.mode, got.size) == ("RGB", want.size)
    return np.abs(np.asarray(got, float) - np.asarray(want.convert("RGB"), float)).mean()


def reread(tmp_path, picture, kind, **options):
    picture.save(path := tmp_path / "mööd [1] 水.jpg", kind, **options)
    return read_picture(path)


def linear_profile():
    """sRGB's profile with straight tone curves."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    (offset,) = struct.unpack_from(">I", profile, profile.index(b"rTRC") + 4)
    profile[offset : offset + 12] = b"curv" + bytes(8)
    return bytes(profile)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "TGA", "JPEG2000"])
def test_a_format_is_known_by_its_bytes_not_its_name(tmp_path, kind):
    assert gap(reread(tmp_path, UPRIGHT, kind, quality=95) if kind != "TIFF" else reread(tmp_path, UPRIGHT, kind)) < 3


def test_heic_is_read():
    assert gap(read_picture(ROOT / "tests/data/cat.heic")) < 4


def test_a_psd_gives_its_flattened_picture(tmp_path):
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, 3, 64, 96, 8, 3) + bytes(14)
    (tmp_path / "a.psd").write_bytes(header + b"".join(band.tobytes() for band in UPRIGHT.split()))

    assert gap(read_picture(tmp_path / "a.psd")) == 0


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, "FLIP_LEFT_RIGHT"),
        (3, "ROTATE_180"),
        (4, "FLIP_TOP_BOTTOM"),
        (5, "TRANSPOSE"),
        (6, "ROTATE_90"),
        (7, "TRANSVERSE"),
        (8, "ROTATE_270"),
    ],
)
def test_exif_orientation_is_applied(tmp_path, kind, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation

    assert gap(reread(tmp_path, UPRIGHT.transpose(Image.Transpose[stored]), kind, exif=exif)) == 0


def test_a_colour_profile_is_converted_to_srgb(tmp_path):
    linear = Image.new("RGBA", (8, 8), (55, 55, 55, 255))

    assert reread(tmp_path, linear, "PNG", icc_profile=linear_profile()).getpixel((0, 0)) == pytest.approx(
        [128] * 3, abs=1
    )


def test_a_broken_profile_is_ignored_as_viewers_do(tmp_path):
    assert gap(reread(tmp_path, UPRIGHT, "PNG", icc_profile=b"junk")) == 0


def test_cmyk_and_deep_greys_keep_their_tones(tmp_path):
    grey = UPRIGHT.convert("L")

    assert gap(reread(tmp_path, UPRIGHT.convert("CMYK"), "JPEG", quality=98)) < 2
    assert gap(reread(tmp_path, Image.fromarray(np.asarray(grey, np.uint16) * 257), "PNG"), grey) == 0
    assert gap(reread(tmp_path, Image.fromarray(np.asarray(grey, np.float32) / 255), "TIFF"), grey) == 0


@pytest.mark.parametrize(
    ("picture", "options"),
    [
        (Image.new("RGBA", (8, 8), (9, 200, 9, 0)), {}),
        (Image.new("LA", (8, 8), (0, 0)), {}),
        (Image.new("P", (8, 8), (9, 9, 9)), {"transparency": 0}),
        (Image.new("RGB", (8, 8), (1, 2, 3)), {"transparency": (1, 2, 3)}),
    ],
)
def test_transparency_becomes_white(tmp_path, picture, options):
    assert reread(tmp_path, picture, "PNG", **options).getextrema() == ((255, 255),) * 3


FRAMES = [UPRIGHT.rotate(angle) for angle in (90, 180)]


@pytest.mark.parametrize(
    ("kind", "options", "count"),
    [
        *((kind, {}, 3) for kind in ("GIF", "WEBP", "PNG", "AVIF", "TIFF")),
        ("TIFF", {"big_tiff": True}, 3),
        ("PNG", {"default_image": True}, 2),
        ("MPO", {}, 1),
    ],
)
def test_frames_and_pages_are_counted_but_not_a_phones_previews(tmp_path, kind, options, count):
    UPRIGHT.save(tmp_path / "several", kind, save_all=True, append_images=FRAMES, **options)
    UPRIGHT.save(tmp_path / "one", kind)

    assert (frame_count(tmp_path / "several"), frame_count(tmp_path / "one")) == (count, 1)


def test_an_icons_sizes_and_a_tiffs_thumbnail_are_not_frames(tmp_path):
    UPRIGHT.save(tmp_path / "a.ico", sizes=[(16, 16), (32, 32)])
    with AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for picture, subfile_type in (UPRIGHT, 0), (UPRIGHT.reduce(4), 1):
            picture.save(file, "TIFF", tiffinfo={254: subfile_type})
            file.newFrame()

    assert Image.open(tmp_path / "a.tif").n_frames == 2
    assert (frame_count(tmp_path / "a.ico"), frame_count(tmp_path / "a.tif")) == (1, 1)


def test_a_psds_layers_are_not_frames(tmp_path):
    layer = struct.pack(">4iH4s4s4BI", 0, 0, 0, 0, 0, b"8BIM", b"norm", 255, 0, 0, 0, 0)
    layers = struct.pack(">Ih", 2 + 2 * len(layer), 2) + 2 * layer
    header = struct.pack(">4sH6xHIIHH8xI", b"8BPS", 1, 3, 64, 96, 8, 3, len(layers)) + layers + bytes(2)
    (tmp_path / "a.psd").write_bytes(header + b"".join(band.tobytes() for band in UPRIGHT.split()))

    assert Image.open(tmp_path / "a.psd").n_frames > 1
    assert frame_count(tmp_path / "a.psd") == 1


def test_a_heic_sequence_is_counted_by_its_track(tmp_path):
    still = (ROOT / "tests/data/cat.heic").read_bytes()
    animation = encoded(UPRIGHT, "AVIF", save_all=True, append_images=FRAMES)  # Its container is the same.
    start = animation.index(b"moov") - 4
    track = animation[start : start + int.from_bytes(animation[start : start + 4])]
    brands_end = int.from_bytes(still[:4])
    (tmp_path / "a.heic").write_bytes(still[: brands_end - 4] + b"msf1" + still[brands_end:] + track)

    assert (frame_count(ROOT / "tests/data/cat.heic"), frame_count(tmp_path / "a.heic")) == (1, 3)


def claiming(side):
    file = bytearray(encoded(UPRIGHT, "BMP"))
    struct.pack_into("<ii", file, 18, side, side)
    return bytes(file)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just some notes", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (encoded(UPRIGHT, "JPEG")[:1200], "damaged or incomplete"),
        (encoded(UPRIGHT, "PNG")[:2000], "damaged or incomplete"),
        (claiming(11_000), "120 megapixels"),
        (claiming(30_000), "120 megapixels"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused_with_their_cause(tmp_path, data, cause):
    (tmp_path / "bad.png").write_bytes(data)

    with pytest.raises(InputError, match=f"^bad.png .*{cause}"):
        read_picture(tmp_path / "bad.png")


@pytest.mark.parametrize(
    ("size", "learned"),
    [((50, 50), (1024, 1024)), ((6000, 4000), (1280, 832)), ((1080, 1920), (768, 1344)), ((9000, 100), (1472, 704))],
)
def test_training_keeps_the_aspect_at_about_a_megapixel(size, learned):
    assert training_size(size, 1024) == learned


def test_a_square_picture_is_resized_as_the_official_script_does():
    picture = Image.open(CAT)

    assert gap(framed(picture, (128, 128), Crop()), picture.resize((128, 128), Image.Resampling.BILINEAR)) == 0


def test_a_panorama_and_a_centre_crop_keep_the_middle():
    picture = Image.new("RGB", (900, 90), "red")
    picture.paste("blue", (355, 0, 545, 90))
    framed_blue = Image.new("RGB", (90, 90), "red")
    framed_blue.paste("blue", (12, 12, 78, 78))

    assert framed(picture, (128, 64), Crop()).getcolors() == [(128 * 64, (0, 0, 255))]
    assert framed(framed_blue, (32, 32), Crop(zoom=1.5)).getcolors() == [(32 * 32, (0, 0, 255))]
    assert framed(picture, (64, 64), Crop(across=0)).getcolors() == [(64 * 64, (255, 0, 0))]
