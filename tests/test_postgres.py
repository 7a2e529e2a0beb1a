"""Two workers that share a real Postgres, as on two machines."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from benchmarks.processes import BLORA, Process, free_port, wait_for
from blora_core.store.card import checkpoint_key

from .support import CAT, finish, learn, steps_done, weights_of


@pytest.fixture
def database_url():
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
        run("pg_ctl", "start", "--log=log", f"--options=-p {port} -h 127.0.0.1 -k {folder}")
        yield f"postgresql://blora@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "--mode=immediate")


def test_two_workers_share_the_jobs_and_one_takes_over_from_the_other(database_url, quick, tmp_path):
    settings = {"BLORA_DATABASE_URL": database_url}
    with Process(tmp_path, quick, [*BLORA, "worker"], **settings) as doomed:
        ann, bob = doomed.studio("ann"), doomed.studio("bob")
        (first,) = doomed.wait_for_workers().jobs.workers()
        with Process(tmp_path, quick, [*BLORA, "worker"], **settings) as survivor:
            survivor.wait_for_workers(2)
            card, _ = learn(ann, CAT, steps=150), learn(bob, CAT, steps=150)
            wait_for(lambda: steps_done(ann, card) and steps_done(bob, card))
            jobs = [job for job in ann.jobs.active() if job.attributes["targets"] == [card.key]]
            (moved,) = [job for job in jobs if job.executor_id == first.id]
            victim = doomed.studio(moved.authenticated_user)
            wait_for(lambda: victim.library.has(checkpoint_key(card.id)))

            doomed.signal_all()

            assert not victim.library.has(card.key)
            finish(ann, card.key)
            finish(bob, card.key)
            assert weights_of(ann, card) == weights_of(bob, card)
            finish(victim, victim.create(victim.reconstruction(card))[0].key)
