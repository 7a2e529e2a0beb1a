import shutil
from dataclasses import replace

import pytest
from PIL import Image

from blora_core import InputError
from blora_core.studies.blind import picks
from blora_core.values.adapter import read_adapter
from blora_core.values.framing import Crop
from blora_core.values.model_spec import find_model

from .support import BOAT, CAT, NIGHT, ROOT, TINY, pixel_gap, recent_studies, run_here, weights_of


def learned(studio, *pictures):
    cards = [studio.intake.files([picture]) for picture in pictures]
    run_here(studio, [task for card in cards for task in studio.plan.learning(card)])
    return cards


def test_an_adapter_is_known_by_its_pixels_its_settings_and_its_model(studio, tmp_path):
    training, add = studio.spec.profile.training, studio.intake.pictures
    Image.open(CAT).save(tmp_path / "copy.png")
    card = add([CAT], training)
    others = [
        add([BOAT], training),
        add([CAT], training, [Crop(zoom=1.5)]),
        add([CAT], training.but(lr=1e-4)),
        replace(studio, spec=find_model(str(TINY))).intake.pictures([CAT], training),
    ]

    assert add([tmp_path / "copy.png"], training).id == card.id
    assert add([CAT, BOAT], training).id == add([BOAT, CAT], training).id
    assert len({card.id, *(other.id for other in others)}) == 5
    assert card.origin.trigger == others[2].origin.trigger != others[0].origin.trigger


def test_one_bad_picture_among_several_stores_nothing(studio):
    with pytest.raises(InputError, match="LICENSE"):
        studio.intake.files([CAT, ROOT / "LICENSE"])

    assert not studio.library.root.exists()


def test_an_altered_export_cannot_pass_for_the_learned_adapter(studio):
    (card,) = learned(studio, CAT)
    adapter, before = read_adapter(studio.library.path(card.key)), weights_of(studio, card)
    altered = replace(adapter, pairs={name: pair._replace(up=pair.up * 2) for name, pair in adapter.pairs.items()})

    assert studio.intake.adapter(adapter, "again").id == card.id != studio.intake.adapter(altered, "altered").id
    assert weights_of(studio, card) == before


def test_damaged_files_hide_nothing_else(studio):
    cat, boat, night = learned(studio, CAT, BOAT, NIGHT)
    for key in (f"cards/{cat.id}.json", f"cards/{boat.id}.json", boat.key, "studies/0.json"):
        studio.library.write(key, b"\0rot")
    (studio.library.root / "cards/.DS_Store").touch()

    assert {card.name for card in studio.library.cards()} == {f"Recovered {cat.origin.trigger}", night.name}
    assert recent_studies(studio.library) == []
    assert not studio.plan.learning(studio.intake.files([CAT]))


def test_deleting_a_card_removes_what_only_it_used(studio):
    (card,) = learned(studio, CAT)
    twin = studio.intake.again(card, card.origin.training.but(seed=1), card.crop)

    studio.cards.delete(card)
    assert (studio.library.cards(), studio.library.picture(twin.picture_keys[0]).size) == ([twin], (128, 128))
    studio.cards.delete(twin)
    assert not [path for path in studio.library.root.rglob("*") if path.is_file()]


@pytest.mark.parametrize("key", ["../x.png", "/etc/passwd", "results/../../x", "results/a\\b", "results/1.png\n", ""])
def test_a_key_cannot_leave_the_library(studio, key):
    with pytest.raises(InputError):
        studio.library.path(key)


def test_a_library_of_format_1_opens_whole(studio):
    """The fixture must never be rewritten: it stands for what people have stored."""
    shutil.unpack_archive(ROOT / "tests/data/library-format-1.zip", studio.config.home)
    studio = replace(studio, spec=find_model(str(TINY)))
    library = studio.library

    cards = {card.name: card for card in library.cards()}
    assert {name: (card.unlisted, card.learned_here) for name, card in cards.items()} == {
        "Chat é 猫": (False, True),
        "rings": (False, False),
        "cat": (True, True),
    }
    assert all(read_adapter(library.path(card.key)).origin == card.origin for card in cards.values())
    cat = cards["Chat é 猫"]
    assert studio.intake.again(cat, cat.origin.training, cat.crop).id == cat.id
    blind, lab = sorted(recent_studies(library), key=lambda study: not study.swapped)
    assert (picks(studio, blind).wins, studio.plan.study(blind), studio.plan.study(lab)) == ((0, 1), [], [])
    (key,) = library.history()
    again = studio.resolve(studio.recall(library.output(key))).result()
    assert studio.scores(again).content > 0
    run_here(studio, studio.plan.results([again]))
    assert pixel_gap(library.path(key), library.path(again.key)) <= 2
