"""Stored files are named by these ids, so the expected values must never be edited."""

import pytest

from blora_core.store.study import Heading, Study
from blora_core.values.adapter import Origin
from blora_core.values.model_spec import ModelName
from blora_core.values.recipe import AdapterRef, Recipe
from blora_core.values.settings import Sampling
from blora_core.values.training import Training

from .support import recent_studies

MODEL = ModelName(id="a" * 24, name="m")
PART = AdapterRef(adapter="d" * 24, name="n", trigger="[v1]", blocks=["W4"])
PLAIN = Recipe(model=MODEL, content=PART, size=(128, 128))
FULL = PLAIN.but(
    styles=[PART.but(blocks=["W5"], weight=1e-7)],
    keep_colours=0.45,
    prompt="[c] 猫",
    preset=4,
    block_prompts={"W5": "gold"},
    negative="x",
    seed=2**62,
    size=(1024, 768),
    sampling=Sampling(sampler="ddim", steps=8, guidance=1),
)
STUDY = Study(
    title="t", rows=[Heading(label="r")], columns=[Heading(label=label) for label in "abc"], cells=[[PLAIN, FULL, None]]
)


def test_format_1s_ids_stay_as_they_are():
    own = Training(steps=180, batch=2, rank=32, lr=0.0012, seed=3, blocks=["W2"], prompt="A [v] é")

    assert Origin(model=MODEL, training=Training(), pictures=["b" * 24]).id == "ad8e23cbe5f6e37443f63692"
    assert Origin(model=MODEL, training=own, pictures=["b" * 24, "c" * 24]).id == "27082dc24f8f32e1b5641f15"
    assert (PLAIN.id, FULL.id) == ("748053cd761799a4ba21b520", "128c9d0b5a953a97616bdd03")
    assert STUDY.key == "studies/a4b42a0c7d5d2c2ab4f27d3d.json"


@pytest.mark.parametrize("value", [Training(), Sampling(), PART, FULL, STUDY], ids=lambda value: type(value).__name__)
def test_a_later_field_counts_only_when_it_is_set(value):
    class Later(type(value)):
        added: float = 0.5

    later = Later.parse(value.model_dump_json())

    assert later.identity() == value.identity() != later.but(added=0.6).identity()


def test_a_stored_study_is_known_by_its_files_name(studio):
    studio.library.save("studies/0123.json", STUDY)

    (study,) = recent_studies(studio.library)
    assert study.key == "studies/0123.json"
    studio.forget(study)
    assert not studio.library.keys("studies")
