"""A studio on a real Ray cluster, whose nodes are processes. `make test-platforms` gives it a network of its own."""

import signal
import time

import psutil
import pytest
from ray.cluster_utils import Cluster

from benchmarks.processes import ONE_WORKER, Server, wait_for
from blora_core.requests.samples import reconstruction
from blora_core.store.card import checkpoint_key

from .support import BOAT, CAT, NIGHT, TEAPOT, finish, kind, learn, steps_done, undisturbed, weights_of

pytestmark = pytest.mark.platform


@pytest.fixture(scope="module")
def cluster():
    assert list(psutil.net_if_addrs()) == ["lo"], "Run it with `make test-platforms`."
    small = {"object_store_memory": 80 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
    cluster.grow = lambda: cluster.add_node(num_cpus=1, **small)
    cluster.grow()
    cluster.grow()
    yield cluster
    cluster.shutdown()


@pytest.fixture(scope="module")
def server(cluster, quick, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), quick, [*ONE_WORKER, "--ray", cluster.address]) as server:
        yield server.wait_for_workers(2)


def all_advance(studio, cards):
    """Each is running, and none is paused."""
    before = [steps_done(studio, card) for card in cards]
    time.sleep(1)
    return all(0 < done < steps_done(studio, card) for done, card in zip(before, cards, strict=True))


def test_two_nodes_learn_at_once_and_one_that_is_killed_costs_nothing_and_a_new_one_takes_work(cluster, server):
    studio = server.studio()
    cards = [learn(studio, picture, steps=200) for picture in (CAT, NIGHT)]
    wait_for(lambda: all(studio.library.has(checkpoint_key(card.id)) for card in cards) and all_advance(studio, cards))

    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    killed = time.monotonic()

    finish(studio, *(card.key for card in cards))
    print(f"Both adapters were there {time.monotonic() - killed:.0f} s after the kill.")
    assert [weights_of(studio, card) for card in cards] == [*map(undisturbed, [studio] * 2, (CAT, NIGHT), cards)]

    endless = [learn(studio, picture, steps=20_000) for picture in (BOAT, TEAPOT)]
    wait_for(lambda: steps_done(studio, endless[0]))
    assert kind(studio, endless[1].key) == "queued"
    cluster.grow()
    wait_for(lambda: all_advance(studio, endless))
    for card in endless:
        studio.withdraw(card.key)


def test_restarting_the_studio_loses_nothing(server):
    studio = server.studio()
    card = learn(studio, BOAT, steps=300)
    (output,) = studio.create(reconstruction(card, studio.spec))

    for number in (signal.SIGTERM, signal.SIGKILL):
        before = studio.library.share_learned(card)
        wait_for(lambda before=before: steps_done(studio, card) and studio.library.share_learned(card) > before)
        server.signal_all(number)
        assert not studio.library.has(card.key)
        server.start()

    finish(studio, card.key, output.key)
    assert weights_of(studio, card) == undisturbed(studio, BOAT, card)
