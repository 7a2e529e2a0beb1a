"""Whatever people do in whatever order: nothing wanted is lost or left waiting, and nothing unwanted runs or stays."""

import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from PIL import Image

from blora_core.errors import InputError
from blora_core.jobs.queue import Jobs
from blora_core.jobs.runner import Runner
from blora_core.requests.request import Request
from blora_core.store.config import Config
from blora_core.store.output import Output
from blora_core.studies import lab
from blora_core.studies.grid import Grid
from blora_core.studio import Studio
from blora_core.values.settings import Sampling
from ui.parts.screen import batch_photos, slot_card
from ui.runtime.workspace import Workspace

from .gated import GatedWorker
from .screen import Screen, wired
from .support import BOAT, CAT, NIGHT, files_in, half_mask, request_of, run_here, small_pictures

picks, windows = st.integers(0, 11), st.integers(0, 1)


def pick(things, number):
    return list(things)[number % len(things)]


class Machine(RuleBasedStateMachine):
    """Beside the real studio and two windows on it, it keeps its own account of what was asked for and told."""

    def __init__(self, runner, wiring, files):
        super().__init__()
        self.folder, self.files = tempfile.TemporaryDirectory(), files
        config = Config.from_environment({"BLORA_HOME": self.folder.name})
        self.studio = Studio(config, runner.spec, Jobs(config, runner.spec))
        self.worker = GatedWorker(self.studio, runner)
        self.screens = [Screen(self.studio, wiring, name) for name in "01"]
        self.results, self.studies, self.starred = {}, {}, set()
        self.wanted = {}  # By the name of the work: its outputs.
        self.told = set()  # The cards that were deleted after a warning that pictures need them.
        self.deleted = set()

    # The slots

    @initialize(as_is=st.booleans())
    def open_with_two_pictures(self, as_is):
        for screen in self.screens:
            screen.form |= {"width": "32", "as_is": as_is, "seed": "1"}
            self.act(screen.drop, "content", self.files.pictures[0])
            self.act(screen.drop, "style", self.files.pictures[1])

    def act(self, action, *arguments):
        assert action(*arguments), action.__self__.notice

    @rule(window=windows, role=st.sampled_from(["content", "content", "style"]), number=picks)
    def drop(self, window, role, number):
        self.act(self.screens[window].drop, role, pick(self.files.pictures, number))

    @rule(window=windows, number=picks)
    def drop_a_batch(self, window, number):
        self.act(self.screens[window].drop, "content", *self.files.pictures[number % 2 :][:2])

    @rule(window=windows)
    def remove(self, window):
        self.act(self.screens[window].click, "content-slot", "clear")

    @rule(window=windows)
    def mask(self, window):
        if slot_card(self.screens[window].event(), "content"):
            self.act(self.screens[window].mask, self.files.mask)

    @rule(window=windows, as_is=st.booleans(), method=st.sampled_from(["b-lora", "consislora", "styledrop", "ziplora"]))
    def choose(self, window, as_is, method):
        self.screens[window].form |= {"as_is": as_is, "method": method}
        self.act(self.screens[window].click, "go", "method")

    @rule(window=windows)
    def close(self, window):
        self.screens[window].window.desk.hold.end()

    # Asking

    @rule(window=windows, finish=st.booleans())
    def create(self, window, finish):
        screen = self.screens[window]
        if not screen.click("go", "create"):
            assert re.search("^Add a|takes|cannot", screen.notice), screen.notice
        elif batch_photos(screen.event()):
            self.started(screen.batch)
        else:
            (result,) = screen.workspace.asked[-1]
            self.results[result.key], self.wanted[result.key] = result, [result]
        if finish:
            self.worker.finish()

    @rule(
        number=picks,
        seeds=st.sets(st.integers(0, 2), min_size=1, max_size=2),
        in_the_lab=st.booleans(),
        finish=st.booleans(),
    )
    def grid(self, number, seeds, in_the_lab, finish):
        card = self.studio.cards.add(pick(self.files.pictures, number))
        study = Grid(columns=["seed"], content=[card], seed=sorted(seeds), base=Request(width=32)).study(self.studio)
        if in_the_lab:
            study = lab.block_pairs(self.studio, card, [("W4", f"W{min(seeds)}")])
        self.studio.start(study)
        self.started(study)
        if finish:
            self.worker.finish()

    def started(self, study):
        self.studies[study.key], self.wanted[study.key] = study, study.outputs

    @precondition(lambda self: self.pictures)
    @rule(number=picks)
    def draw_again(self, number):
        output = self.studio.library.output(pick(self.pictures, number))
        if self.deleted.isdisjoint(output.recipe.card_ids):
            (result,) = self.studio.create(self.studio.recall(output))
            self.results[result.key], self.wanted[result.key] = result, [result]

    @precondition(lambda self: self.wanted)
    @rule(number=picks)
    def stop(self, number):
        outputs = self.wanted.pop(name := pick(self.wanted, number))
        self.studio.stop(outputs) if name in self.results else self.studio.withdraw(name)

    @precondition(lambda self: self.studies)
    @rule(number=picks)
    def go_on(self, number):
        study = pick(self.studies.values(), number)
        if all(self.deleted.isdisjoint(output.recipe.card_ids) for output in study.outputs):
            self.studio.start(study)
            self.started(study)

    # Keeping and deleting

    @precondition(lambda self: self.pictures)
    @rule(number=picks)
    def star(self, number):
        self.studio.shelves.star([key := pick(self.pictures, number)], starred=True)
        self.starred.add(key)

    @rule()
    def receive(self):
        self.studio.shelves.unpack([self.files.handover])
        self.results[self.files.handed_over.key] = self.files.handed_over
        self.starred.add(self.files.handed_over.key)

    @precondition(lambda self: self.starred)
    @rule()
    def hand_over(self):
        receiver = replace(self.studio, owner=secrets.token_hex(4))
        (path := self.studio.config.home / "pack").write_bytes(b"".join(self.studio.files.handover(None)))
        said = receiver.shelves.unpack([path])
        assert len(receiver.library.history()) == len(self.starred)
        for key in receiver.library.history():
            assert "deleted" in said or self.can_be_drawn_again(receiver, key)

    @precondition(lambda self: self.studio.library.listed_cards())
    @rule(number=picks)
    def delete_card(self, number):
        card = pick(sorted(self.studio.library.listed_cards(), key=lambda card: card.id), number)
        self.work(0)
        if re.search(
            "cannot be drawn again|can then draw no more", self.studio.cards.dependants().delete_question([card])
        ):
            self.told.add(card.id)
        self.studio.cards.delete(card)
        self.deleted.add(card.id)
        for name, outputs in self.wanted.items():
            self.wanted[name] = [
                output for output in outputs if card.key not in self.learnings(output, self.studio.has)
            ]
            self.wanted[name] = [output for output in self.wanted[name] if card.id not in output.recipe.card_ids]
        self.work(1)

    @precondition(lambda self: self.studies)
    @rule(number=picks)
    def delete_study(self, number):
        del self.studies[key := pick(self.studies, number)]
        self.studio.shelves.delete(key)
        self.wanted.pop(key, None)

    @precondition(lambda self: self.results)
    @rule(number=picks)
    def delete_result(self, number):
        del self.results[key := pick(self.results, number)]
        for screen in self.screens:
            self.act(screen.click, "stage", "delete", key)
        self.wanted.pop(key, None)
        self.starred.discard(key)
        self.work(1)

    # The worker

    @rule(steps=st.integers(1, 12))
    def work(self, steps):
        self.worker.step(steps)

    @rule(died=st.booleans())
    def restart(self, died):
        self.worker.step()  # It has heard of what was stopped.
        self.worker.restart(died=died)

    # What must hold

    @property
    def pictures(self):
        """The finished results and cells, each of which the Gallery must reach."""
        cells = {output.key for study in self.studies.values() for output in study.outputs}
        return [
            *filter(self.studio.has, self.results),
            *filter(self.studio.has, sorted(cells | self.starred - self.results.keys())),
        ]

    def learnings(self, output, is_done):
        """The adapters that must still be learned for an output."""
        pending, keys = self.studio.cards.find_all(ref.adapter for ref in output.recipe.adapters), set()
        while pending:
            if not is_done((card := pending.pop()).key):
                keys.add(card.key)
                pending += card.parents
        return keys

    def can_be_drawn_again(self, studio, key):
        output = studio.library.output(key)
        with suppress(InputError), studio.holding() as action:
            resolved = action.resolve(action.recall(output))
            return (resolved.recipe.id, action.estimate(resolved).learnings) == (output.recipe.id, 0)

    @invariant()
    def exactly_what_is_wanted_is_on_its_way(self):
        has, cards = self.studio.has, self.studio.library.cards()
        waiting = [output for outputs in self.wanted.values() for output in outputs if not has(output.key)]
        needed = {key for output in waiting for key in (output.key, *self.learnings(output, has))}
        in_slots = self.studio.cards.find_all(one for screen in self.screens for one in screen.workspace.learning)
        allowed = {one.key for card in in_slots for one in (card, *card.parents)}
        allowed |= {sample.key for card in cards for sample in self.studio.cards.samples(card).values()}
        making = {key for key in self.studio.jobs.making("local") if not has(key)}
        assert {key for key in needed if not has(key)} <= making <= needed | allowed

    @invariant()
    def every_picture_can_be_drawn_again_unless_its_card_was_deleted_after_a_warning(self):
        pictures, shelves = self.pictures, self.studio.shelves
        assert self.starred <= set(pictures) <= set(shelves.pictures(*(entry.key for entry in shelves.entries())))
        for key in pictures:
            assert self.told & set(self.studio.library.recipe(key).card_ids) or self.can_be_drawn_again(
                self.studio, key
            )

    def teardown(self):
        """All that is wanted comes, and once all that is listed has been deleted, no file is left."""
        with self.folder:
            self.worker.finish()
            assert not self.studio.jobs.making("local")
            assert all(self.studio.has(output.key) for outputs in self.wanted.values() for output in outputs)
            for screen in self.screens:
                screen.act(lambda event: event.remember(**Workspace().model_dump()))
            for _ in range(2):  # A study's starred cells are entries once it has gone.
                self.studio.shelves.delete(*(entry.key for entry in self.studio.shelves.entries()))
            for card in self.studio.library.listed_cards():
                self.studio.cards.delete(card)
            self.studio.release(self.studio.library.cards())  # As the next batch does with a closed window's photos.
            assert not files_in(self.studio)


class Files(NamedTuple):
    pictures: list
    mask: Path
    handover: Path
    handed_over: Output


def test_the_rules_for_what_runs_and_what_is_kept_hold_in_any_order(studio, tmp_path):
    training = studio.spec.profile.training.but(steps=2, batch=1, rank=1)
    profile = studio.spec.profile.but(
        finish=False, square_only=False, side=32, training=training, sampling=Sampling(steps=1, guidance=1)
    )
    studio = replace(studio, spec=studio.spec.but(profile=profile))
    pictures = [*small_pictures(tmp_path, CAT, NIGHT, BOAT, size=(48, 48)), tmp_path / "cat.bmp"]
    Image.open(pictures[0]).save(pictures[-1])  # The same pixels in another file.
    (result,), tasks = studio.prepare([request_of(*map(studio.cards.add, pictures[:2]))])
    run_here(studio, tasks)
    studio.shelves.star([result.key], starred=True)
    (tmp_path / "pack").write_bytes(b"".join(studio.files.handover(None)))
    files = Files(pictures, half_mask(tmp_path / "mask.png", (48, 48)), tmp_path / "pack", result)
    runner, wiring = Runner(studio.config, studio.spec, "cpu"), wired(studio)

    run_state_machine_as_test(
        lambda: Machine(runner, wiring, files),
        settings=settings(
            derandomize=True,
            database=None,
            phases=[Phase.generate],  # Shrinking a failure would take five minutes.
            deadline=None,
            max_examples=30,
            stateful_step_count=25,
            suppress_health_check=list(HealthCheck),
        ),
    )
