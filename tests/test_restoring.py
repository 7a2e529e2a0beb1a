"""Seeded properties of requests: however one is filled, edited, stored and restored, it means one recipe."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from blora_core.cli.arguments import build_parser
from blora_core.errors import InputError
from blora_core.requests.request import OPTIONS, Picture, Request
from blora_core.scripting.filling import Filler
from blora_core.scripting.options import Options
from blora_core.store.output import Output
from blora_core.studio import Studio
from blora_core.values.methods import METHODS, usable_methods
from ui.parts.restoring import restore
from ui.parts.screen import on_screen

from .screen import Screen, wired
from .support import BOAT, CAT, NIGHT, half_mask, small_pictures, with_model

seeded = settings(
    max_examples=60, deadline=None, derandomize=True, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
WEIGHTS = st.sampled_from([0.0, 0.35, 1.0, 2.5])
PIECES = st.sampled_from(["A ", "[c]", "[s]", " in [s] style", " of", " gold", " star", " ", "the ", "é"])
TEXTS = st.lists(PIECES, min_size=1, max_size=4).map("".join)
# The options that the page has a control for, and then the others.
ON_THE_PAGE = {
    "words": TEXTS,
    "content_alpha": WEIGHTS,
    "keep_colours": WEIGHTS,
    "preset": st.integers(1, 5),
    "block_prompt": st.dictionaries(st.sampled_from(["W2", "W5"]), st.just("gold"), min_size=1),
    "negative": st.just("wool"),
    "method": st.sampled_from(list(METHODS)),
    "size": st.sampled_from(["16:9", "4:5", "7:3", "96x64", "333x100"]),
    "width": st.sampled_from([64, 301]),
    "keep_layout": st.sampled_from([0.0, 0.35, 1.0]),
    "sampler": st.sampled_from(["euler", "dpm++", "ddim"]),
    "steps": st.sampled_from([1, 2, 4, 50]),
    "guidance": st.sampled_from([1.0, 5.0, 7.5]),
    "spacing": st.sampled_from(["model", "trailing"]),
    "brush": st.sampled_from([0.25, 1.0, 2.0]),
    "draft": st.just(True),
}
ELSEWHERE = {
    "prompt": TEXTS,
    "variation": st.lists(st.integers(0, 9), min_size=1, max_size=2).map(tuple),
    "edges": st.just(0.3),
    "redraw": st.just(0.2),
    "across": st.sampled_from([0.0, 0.8]),
    "down": st.just(0.1),
    "no_finish": st.just(True),
    "seed": st.integers(0, 2**63 - 1),
    "alpha": st.lists(WEIGHTS, min_size=1, max_size=3).map(tuple),
}


def some_of(options):
    names = st.lists(st.sampled_from(sorted(options)), max_size=5, unique=True)
    return names.flatmap(lambda chosen: st.fixed_dictionaries({name: options[name] for name in chosen}))


class Stage(NamedTuple):
    studio: Studio
    wiring: object
    files: list
    mask: Path
    windows: Iterator

    def screen(self):
        return Screen(self.studio, self.wiring, str(next(self.windows)))

    def recipe(self, request):
        """None if it is refused."""
        with suppress(InputError):
            self.studio.estimate(resolved := self.studio.resolve(request))
            return resolved.recipe

    def any_request(self, draw):
        pictures = st.sampled_from([Picture.of(self.studio.cards.add(path)) for path in self.files])
        content, source = draw(st.sampled_from([(1, 0), (1, 0), (1, 0), (0, 1), (0, 0), (1, 1)]))
        styles = [draw(pictures) for _ in range(draw(st.sampled_from([1, 1, 1, 0, 2, 3])))]
        request = Request(
            content=draw(pictures) if content else None, source=draw(pictures) if source else None, styles=styles
        )
        if request.subject and not draw(st.integers(0, 3)):
            mask = self.studio.cards.mask(self.mask, self.studio.cards.get(request.subject.card))
            request = request.with_subject(request.subject.but(mask=mask.but(inverted=draw(st.booleans()))))
        for name, value in draw(some_of(ON_THE_PAGE | ELSEWHERE)).items():
            request = request.edited(**{name: value})
        assume(self.recipe(request))
        return request


@pytest.fixture(scope="module", params=["quick", "equipped"])
def stage(request, mini, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    studio = replace(with_model(mini, request.getfixturevalue(request.param)), owner=request.param)
    files = small_pictures(folder, CAT, NIGHT, BOAT)
    mask = half_mask(folder / "mask.png")
    Image.merge("RGBA", [*Image.open(files[2]).split(), Image.open(mask)]).save(files[2])
    return Stage(studio, wired(studio), files, mask, itertools.count())


def by_command(stage, options):
    words = []
    for name, value in options.items():
        values = [f"{block}={text}" for block, text in value.items()] if isinstance(value, dict) else value
        for one in values if isinstance(values, list) else [values]:
            words.append(f"--{name.replace('_', '-')}" + ("" if one is True else f"={one}"))
    return by_keywords(stage, Options.among(build_parser().parse_args(["stylize", "--out", "a.png", *words])))


def by_keywords(stage, options):
    return stage.recipe(Filler(stage.studio, options).request())


def by_page(stage, options):
    screen, options = stage.screen(), dict(options)
    if "source" in options:
        screen.form["as_is"] = True
        screen.click("go", "redraw", "as_is")
    screen.drop("content", options.pop("content", None) or options.pop("source"))
    for role, path in zip(("style", "blend"), options.pop("style"), strict=False):
        screen.drop(role, path)
    if "mask" in options:
        screen.mask(options.pop("mask"))
    screen.form |= options.pop("block_prompt", {}) | {"keep": "keep_colours" in options}
    for name, value in options.items():
        screen.form[name] = str(value) if isinstance(screen.form[name], str) else value
    return stage.recipe(on_screen(screen.event()))


@seeded
@given(st.data())
def test_the_page_the_command_and_the_api_give_one_recipe_for_one_request(stage, data):
    files, draw = st.sampled_from(stage.files), data.draw
    controls = {
        name: values for name, values in ON_THE_PAGE.items() if name in stage.wiring.defaults() or "_pr" in name
    }
    options = draw(some_of(controls | {"mask": st.just(stage.mask)})) | {"seed": 7}
    options |= {draw(st.sampled_from(["content", "content", "source"])): draw(files)}
    options["style"] = draw(st.lists(files, min_size=1, max_size=2))
    assume(not ("x" in options.get("size", "") and "width" in options))

    recipe = by_keywords(stage, Options.of(options))

    assume(recipe)
    assert by_command(stage, options) == recipe == by_page(stage, options)


@seeded
@given(st.data())
def test_any_request_restored_on_the_page_is_the_same_recipe(stage, data):
    request, screen = stage.any_request(data.draw), stage.screen()

    assert screen.act(lambda event: restore(event, stage.studio.resolve(request).result()))

    assert screen.recipe.id == stage.recipe(request).id


@seeded
@given(st.data())
def test_a_recipe_that_was_stored_without_its_request_gives_one_that_draws_it(stage, data):
    resolved, screen = stage.studio.resolve(stage.any_request(data.draw)), stage.screen()
    for card in resolved.cards:
        stage.studio.intake.derived(card)

    assert screen.act(lambda event: restore(event, Output.result(resolved.recipe)))

    assert screen.recipe.id == resolved.recipe.id


SIZES = {"size", "delivered", "finish.size"}
# What each option may change in a recipe.
OWN_FIELDS = {
    "words": {"prompt", "block_prompts"},
    "prompt": {"prompt", "block_prompts"},
    "alpha": {"styles"},
    "content_alpha": {"content.weight"},
    "preset": {"preset", "block_prompts"},
    "block_prompt": {"block_prompts"},
    "variation": {"variations"},
    "method": {"method", "content", "styles", "merged", "references", "source", "sampling", "finish.pictures"}
    | {"prompt", "preset", "block_prompts"},
    "size": SIZES,
    "width": SIZES,
    "keep_layout": {"source"},
    "edges": {"source"},
    "redraw": {"source"},
    "sampler": {"sampling.sampler", "sampling.steps"},
    "steps": {"sampling.steps"},
    "guidance": {"sampling.guidance"},
    "spacing": {"sampling.spacing"},
    "brush": {"finish.brush"},
    "no_finish": {"finish", "source"},
}


def changed_fields(before, after, path=""):
    if isinstance(before, dict) and isinstance(after, dict):
        names = before.keys() | after.keys()
        return {
            field for name in names for field in changed_fields(before.get(name), after.get(name), f"{path}{name}.")
        }
    return {path} if before != after else set()


@settings(seeded, max_examples=150)
@given(st.data())
def test_an_edit_changes_only_its_own_field(stage, data):
    request, options = stage.any_request(data.draw), ON_THE_PAGE | ELSEWHERE
    name = data.draw(st.sampled_from(sorted(options)))
    stored = stage.studio.resolve(request).result()

    edited = stage.recipe(stage.studio.recall(stored).edited(**{name: data.draw(options[name])}))

    assume(edited)
    own = tuple(f"{field}." for field in OWN_FIELDS.get(name, {name}))
    assert not [
        field for field in changed_fields(stored.recipe.model_dump(), edited.model_dump()) if not field.startswith(own)
    ]


LEARNED_BY = {
    "b-lora": ["b-lora", "b-lora"],
    "consislora": ["consislora", "consislora-style"],
    "instant": [],
    "controlnet": ["dreambooth"],
    "ziplora": ["ziplora"],
    "styledrop": ["dreambooth", "styledrop"],
    "style-aligned": ["dreambooth"],
}


@settings(seeded, max_examples=25)
@given(st.data())
def test_a_results_adapters_were_learned_by_the_method_that_it_names(stage, data):
    """Whichever versions of its pictures were made, chosen or put in the slots before."""
    studio, screen = stage.studio, stage.screen()
    for method in data.draw(st.lists(st.sampled_from(usable_methods(studio.spec.profile)), min_size=2, max_size=3)):
        for role, path in zip(("content", "style"), stage.files, strict=False):
            versions = [card for card in studio.library.listed_cards() if card.name == path.stem]
            if versions and data.draw(st.booleans()):
                screen.click("cards", role, data.draw(st.sampled_from(sorted(card.id for card in versions))))
            else:
                screen.drop(role, path)
        screen.form["method"] = method.name

        recipe = screen.create().recipe

        cards = studio.cards.find_all(ref.adapter for ref in recipe.adapters)
        assert (recipe.method, [card.origin.training.method for card in cards]) == (
            method.name,
            LEARNED_BY[method.name],
        )
        studio.jobs.drop(studio.owner, studio.jobs.making(studio.owner))


def test_every_option_is_tried():
    assert ON_THE_PAGE.keys() | ELSEWHERE.keys() == OPTIONS.keys()
