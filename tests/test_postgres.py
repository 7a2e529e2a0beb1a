"""Two workers that share a real Postgres, as on two machines."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from benchmarks.processes import BLORA, Process, Server, free_port, wait_for
from benchmarks.visitor import Visitor
from blora_core.jobs.database import jobs
from blora_core.requests.samples import reconstruction
from blora_core.store.card import checkpoint_key

from .support import CAT, finish, learn, steps_done, weights_of


@pytest.fixture
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb and not os.getenv("CI"):
        pytest.skip("Postgres is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [Path(initdb).with_name(program), "-D", folder, *arguments], user=user, cwd=folder, check=True
            )

        run("initdb", "--username=blora", "--auth=trust", "--no-sync")
        start = partial(run, "pg_ctl", "start", "--log=log", f"--options=-p {port} -h 127.0.0.1 -k {folder}")
        stop = partial(run, "pg_ctl", "stop", "--mode=immediate")
        start()
        yield SimpleNamespace(url=f"postgresql://blora@127.0.0.1:{port}/postgres", start=start, stop=stop)
        stop()


def test_two_workers_share_the_jobs_and_one_takes_over_from_the_other(postgres, quick, tmp_path):
    settings = {"BLORA_DATABASE_URL": postgres.url}
    with Process(tmp_path, quick, [*BLORA, "worker"], **settings) as doomed:
        ann, bob = doomed.studio("ann"), doomed.studio("bob")
        (first,) = doomed.wait_for_workers().jobs.workers()
        with Process(tmp_path, quick, [*BLORA, "worker"], **settings) as survivor:
            survivor.wait_for_workers(2)
            card, _ = learn(ann, CAT, steps=150), learn(bob, CAT, steps=150)
            wait_for(lambda: steps_done(ann, card) and steps_done(bob, card))
            moved = sa.select(jobs.c.owner).where(jobs.c.worker == first.id, jobs.c.key == card.key)
            victim = doomed.studio(ann.jobs.database.read(lambda database: database.scalar(moved)))
            wait_for(lambda: victim.library.has(checkpoint_key(card.id)))

            doomed.signal_all()

            assert not victim.library.has(card.key)
            finish(ann, card.key)
            finish(bob, card.key)
            assert weights_of(ann, card) == weights_of(bob, card)
            finish(victim, victim.create(reconstruction(card, victim.spec))[0].key)


def test_with_the_database_down_the_page_says_so_and_the_work_goes_on_once_it_is_back(postgres, quick, tmp_path):
    with Server(tmp_path, quick, BLORA_DATABASE_URL=postgres.url) as server:
        visitor = Visitor(server.wait_for_workers().url)
        visitor.click("stage", "example", "0")

        postgres.stop()
        try:
            answers = visitor.act("tick"), visitor.click("go", "create"), visitor.reload()
        finally:
            postgres.start()

        assert all("The job database is not answering" in answer for answer in answers)
        assert wait_for(lambda: 'id="result"' in visitor.act("tick"))
