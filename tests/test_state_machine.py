"""Whatever people do in whatever order: nothing wanted is lost or left waiting, and nothing unwanted runs or stays."""

import tempfile
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from PIL import Image

from blora_core import InputError
from blora_core.jobs.queue import Jobs
from blora_core.jobs.runner import Runner
from blora_core.store.card import checkpoint_key
from blora_core.store.config import Config
from blora_core.studies import lab
from blora_core.studies.grid import Grid
from blora_core.studio import Studio
from blora_core.values.settings import Sampling

from .gated import GatedWorker
from .support import CAT, files_in

picks = st.integers(0, 5)


def pick(things, number):
    return list(things)[number % len(things)]


class Machine(RuleBasedStateMachine):
    """Beside the real studio, it keeps its own account of what was asked for and not taken back."""

    def __init__(self, runner, pictures):
        super().__init__()
        self.folder, self.pictures = tempfile.TemporaryDirectory(), pictures
        config = Config.from_environment({"BLORA_HOME": self.folder.name})
        self.studio = Studio(config, runner.spec, Jobs(config, runner.spec))
        self.worker = GatedWorker(self.studio, runner)
        self.cards, self.results, self.studies = {}, [], {}
        self.wanted = {}  # By request: each file that it wants, with the adapters that the file needs.

    def want(self, request, outputs):
        self.wanted[request] = {
            output.key: {f"adapters/{part.adapter}.safetensors" for part in output.recipe.refs} for output in outputs
        }

    @rule(number=picks, learned=st.booleans())
    def add(self, number, learned):
        card = self.studio.intake.files([pick(self.pictures, number)])
        self.cards[card.id] = card
        if learned:
            self.studio.learn(card)
            self.wanted[card.key] = {card.key: set()}

    @precondition(lambda self: self.cards)
    @rule(content=picks, style=picks)
    def create(self, content, style):
        content, style = (pick(self.cards.values(), number) for number in (content, style))
        self.results += self.studio.create(self.studio.recipes.new(content.as_content(), [style.as_style()]))
        self.want(self.results[-1].key, self.results[-1:])

    @precondition(lambda self: self.cards)
    @rule(number=picks, seeds=st.sets(st.integers(0, 2), min_size=1), in_the_lab=st.booleans())
    def grid(self, number, seeds, in_the_lab):
        card = pick(self.cards.values(), number)
        study = Grid(columns=["seed"], content=[card], seed=sorted(seeds)).study(self.studio)
        if in_the_lab:
            study = lab.block_pairs(self.studio, card, [("W4", f"W{min(seeds)}")])
        self.studio.start(study)
        self.studies[study.key] = study
        self.want(study.key, study.outputs)

    @precondition(lambda self: self.wanted)
    @rule(number=picks)
    def stop(self, number):
        del self.wanted[request := pick(self.wanted, number)]
        if results := [result for result in self.results if result.key == request]:
            self.studio.stop(results)
        else:
            self.studio.withdraw(request)

    @rule(number=picks)
    def retry(self, number):
        with suppress(InputError):  # Its picture was deleted.
            if self.results:
                self.studio.resume([result := pick(self.results, number)])
                self.want(result.key, [result])
        with suppress(InputError):
            if self.studies:
                self.studio.start(study := pick(self.studies.values(), number))
                self.want(study.key, study.outputs)

    @precondition(lambda self: self.cards)
    @rule(number=picks)
    def delete_card(self, number):
        self.studio.delete(card := self.cards.pop(pick(self.cards, number)))
        for request, files in self.wanted.items():
            self.wanted[request] = {key: needs for key, needs in files.items() if card.key not in {key, *needs}}

    @precondition(lambda self: self.studies)
    @rule(number=picks)
    def delete_study(self, number):
        self.studio.delete_study(study := self.studies.pop(pick(self.studies, number)))
        self.wanted.pop(study.key, None)

    @precondition(lambda self: self.results)
    @rule(number=picks)
    def delete_result(self, number):
        self.studio.delete_results([key := self.results.pop(number % len(self.results)).key])
        self.wanted.pop(key, None)

    @rule(steps=st.integers(1, 12))
    def work(self, steps):
        self.worker.step(steps)
        self.worker.device._saver.submit(int).result()

    @rule(died=st.booleans())
    def restart(self, died):
        self.worker.step()  # It has heard of what was stopped.
        self.worker.restart(died=died)

    @property
    def samples(self):
        return {sample.key for card in self.cards.values() for sample in self.studio.recipes.samples(card).values()}

    @invariant()
    def exactly_what_is_wanted_is_on_its_way(self):
        has = self.studio.library.has
        needed = {
            file for files in self.wanted.values() for key in files if not has(key) for file in (key, *files[key])
        }
        making = {key for key in self.studio.jobs.making("local") if not has(key)}
        needed = {key for key in needed if not has(key)}
        assert needed <= making <= needed | self.samples

    def teardown(self):
        with self.folder:
            self.worker.finish()
            files, studies = files_in(self.studio), self.studies.values()
            cards = [*self.cards.values(), *(card for study in studies for card in study.cards)]
            needed = {key for files in self.wanted.values() for key in files} | self.studies.keys()
            needed |= {key for card in cards for key in (card.entry_key, *card.picture_keys, *card.upload_keys)}
            allowed = {output.key for study in studies for output in study.outputs} | self.samples
            allowed |= {result.key for result in self.results}
            allowed |= {key for card in cards for key in (card.key, checkpoint_key(card.id))}
            assert not self.studio.jobs.making("local")
            assert needed <= files <= needed | allowed


def test_the_rule_of_ownership_holds_in_any_order(studio, tmp_path):
    training = studio.spec.profile.training.but(steps=2, batch=1, rank=2)
    profile = studio.spec.profile.but(finish=False, training=training, sampling=Sampling(steps=1, guidance=1))
    runner = Runner(studio.config, studio.spec.but(profile=profile), "cpu")
    pictures = [tmp_path / name for name in ("0.png", "1.png", "2.png", "0.bmp")]  # The last has the first's pixels.
    for path in pictures:
        Image.open(CAT).reduce(8).rotate(90 * int(path.stem)).save(path)

    run_state_machine_as_test(
        lambda: Machine(runner, pictures),
        settings=settings(
            derandomize=True,
            database=None,
            deadline=None,
            max_examples=40,
            stateful_step_count=25,
            suppress_health_check=list(HealthCheck),
        ),
    )
