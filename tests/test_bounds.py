"""What a request costs does not grow with the library, the crowd or an upload's size."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from PIL import Image, ImageFile

from blora_core import InputError, read_picture
from blora_core.store import listing, sharing
from blora_core.store.sharing import Limits
from blora_core.values.picture import picture_size

from .support import BOAT, CAT, NIGHT, learn, recipe_of


@pytest.fixture
def decodings(monkeypatch):
    """The size of each picture that is decoded, and how many were being decoded at that time."""
    seen, busy, load = [], set(), ImageFile.ImageFile.load

    def watched(picture):
        if not picture.tile:
            return load(picture)
        busy.add(threading.get_ident())
        time.sleep(0.05)
        seen.append((picture.size, len(busy)))
        try:
            return load(picture)
        finally:
            busy.discard(threading.get_ident())

    monkeypatch.setattr(ImageFile.ImageFile, "load", watched)
    return seen


def test_a_huge_jpeg_is_decoded_at_an_eighth_and_keeps_its_aspect(studio, tmp_path, decodings):
    Image.new("L", (12600, 9440), 90).save(tmp_path / "huge.jpg")

    card = studio.intake.files([tmp_path / "huge.jpg"])
    studio.library.thumbnail(card.cover_keys[0])

    assert [size for size, _ in decodings] == [(1575, 1180)] * 2
    assert recipe_of(studio, card).result_size == (1183, 886)


def test_a_png_is_decoded_once_when_it_is_added(studio, tmp_path, decodings):
    Image.new("RGB", (300, 200)).save(tmp_path / "a.png")

    studio.intake.files([tmp_path / "a.png"])

    assert [size for size, _ in decodings] == [(300, 200)]


def test_large_pngs_are_also_measured_one_at_a_time(tmp_path, decodings):
    Image.new("1", (6000, 5000)).save(tmp_path / "large.png")

    with ThreadPoolExecutor(4) as threads:
        sizes = set(threads.map(picture_size, [tmp_path / "large.png"] * 4))

    assert (sizes, [at_once for _, at_once in decodings]) == ({(6000, 5000)}, [1] * 4)


def test_large_pictures_are_decoded_one_at_a_time_across_the_process(tmp_path, decodings):
    Image.new("1", (6000, 5000)).save(tmp_path / "large.png")

    with ThreadPoolExecutor(4) as threads:
        sizes = set(threads.map(lambda _: read_picture(tmp_path / "large.png", 500).size, range(4)))

    assert (sizes, [at_once for _, at_once in decodings]) == ({(600, 500)}, [1] * 4)


def test_new_tokens_do_not_get_around_the_limit_on_queued_work(studio):
    crowd = [replace(studio, owner=f"visitor-{number}", limits=Limits(server_jobs=2)) for number in range(3)]
    first, _ = learn(crowd[0], CAT), learn(crowd[1], CAT)

    with pytest.raises(InputError, match="jobs for everyone together"):
        learn(crowd[2], CAT)

    crowd[0].withdraw(first.key)
    assert learn(crowd[2], CAT).key in studio.jobs.making("visitor-2")


def test_new_tokens_do_not_get_around_the_limits_on_disk(studio, monkeypatch):
    studio.library.write("results/1.png", bytes(2**21))

    with pytest.raises(InputError, match="disk for everyone together"):
        learn(replace(studio, owner="visitor-new", limits=Limits(server_disk_mb=1)), CAT)
    monkeypatch.setattr(sharing, "SPARE_BYTES", 2**60)
    with pytest.raises(InputError, match="nearly full"):
        learn(replace(studio, owner="visitor-new", limits=Limits()), CAT)


def test_a_large_library_is_listed_again_only_when_it_has_changed(studio, monkeypatch):
    monkeypatch.setattr(listing, "LARGE", 2)
    library, (cat, boat) = studio.library, (studio.intake.files([path]) for path in (CAT, BOAT))
    os.utime(library.root / "cards", (1, 1))

    assert library.cards() is library.cards()

    library.save_card(cat.but(name="Renamed"))
    studio.cards.delete(boat)
    studio.intake.files([NIGHT])
    assert [card.name for card in library.cards()] == ["night-swirls", "Renamed"]
