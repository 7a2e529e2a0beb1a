"""Modes, limits and expiry."""

import os
import time
from dataclasses import replace

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from benchmarks.processes import Server, wait_for
from benchmarks.visitor import Visitor
from blora_core import InputError
from blora_core.store.library import Library
from blora_core.store.sharing import Limits, Sharing, _log_refusal
from blora_core.studies.grid import Grid
from blora_core.studio.host import Host
from blora_core.values.adapter import read_adapter
from ui.runtime.links import Links

from .support import BOAT, CAT, EMBER, HOUSE, NIGHT, learn, request_of


@pytest.mark.parametrize(
    ("host", "environment", "mode", "hours"),
    [
        ("127.0.0.1", {}, "local", None),
        ("localhost", {"BLORA_EXPIRE_HOURS": "1"}, "local", None),
        ("0.0.0.0", {}, "shared", None),
        ("0.0.0.0", {"BLORA_MODE": "local"}, "local", None),
        ("0.0.0.0", {"BLORA_EXPIRE_HOURS": "2"}, "shared", 2),
        ("127.0.0.1", {"BLORA_USERS": "a:b"}, "shared", None),
        ("127.0.0.1", {"SPACE_ID": "a/b"}, "shared", 24),
        ("0.0.0.0", {"SPACE_ID": "a/b", "BLORA_USERS": "a:b"}, "shared", None),
    ],
)
def test_the_address_and_the_environment_decide_the_mode(monkeypatch, host, environment, mode, hours):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    sharing = Sharing.from_environment(host)

    assert (sharing.mode, sharing.expiry_hours, bool(sharing.limits)) == (mode, hours, mode == "shared")


@pytest.mark.parametrize(
    ("name", "value"), [("BLORA_MODE", "open"), ("BLORA_USERS", "ann"), ("BLORA_EXPIRE_HOURS", "-1")]
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(InputError, match=name):
        Sharing.from_environment("0.0.0.0")


@pytest.mark.parametrize("token", ["", "short", None, ["x"] * 20])
def test_a_guessable_token_gets_no_library(token):
    with pytest.raises(InputError, match="token"):
        Sharing(mode="shared").owner(None, token)


def oversized(studio):
    (path := studio.config.home / "big.jpg").write_bytes(CAT.read_bytes() + bytes(2**20))
    learn(studio, path)


def hoard(studio):
    studio.library.write("results/1.png", bytes(2**20))
    learn(studio, CAT)


@pytest.mark.parametrize(
    ("limit", "request_"),
    [
        ({"upload_mb": 1}, oversized),
        ({"steps": 9}, lambda studio: learn(studio, CAT, steps=10)),
        ({"rank": 8}, lambda studio: learn(studio, CAT, rank=9)),
        ({"rank": 3}, lambda studio: studio.intake.adapter(read_adapter(HOUSE), "house")),
        ({"sampling_steps": 1}, lambda studio: studio.create(request_of(prompt="star"))),
        ({"megapixels": 1}, lambda studio: studio.create(request_of(prompt="star", size=(2000, 1000)))),
        ({"disk_mb": 1}, hoard),
    ],
)
def test_each_limit_refuses_at_once_and_the_log_names_it(studio, caplog, limit, request_):
    _log_refusal.cache_clear()
    with (
        pytest.raises(InputError, match=r"^This server's limit is [^_]*$"),
        replace(studio, limits=Limits(**limit)).holding() as action,
    ):
        request_(action)

    assert f"BLORA_MAX_{next(iter(limit)).upper()}" in caplog.text
    assert not studio.jobs.making(studio.owner)
    assert not studio.library.cards()


def test_queued_jobs_are_limited_for_each_person_and_a_grid_is_one(studio):
    studio = replace(studio, limits=Limits(jobs=3))
    studio.start(Grid(rows=["seed"], columns=["prompt"], seed=range(50), prompt=["star"]).study(studio))
    first = [learn(studio, picture) for picture in (CAT, BOAT)]

    with pytest.raises(InputError, match="3 queued jobs"):
        learn(studio, NIGHT)

    learn(replace(studio, owner="another"), EMBER)
    studio.withdraw(first[0].key)
    assert learn(studio, NIGHT).key in studio.jobs.making(studio.owner)


def test_only_absent_anonymous_visitors_expire_and_only_where_that_is_on(studio):
    sharing, names = Sharing(mode="shared", expiry_hours=1), ["local", "user-a", "visitor-gone", "visitor-back"]
    libraries = [Library(studio.config, name) for name in names]
    for library in libraries:
        library.write("results/1.png", b"x")
        sharing.note_visit(library)
        for path in (library.root, *library.root.rglob("*")):
            os.utime(path, (time.time() - 7200,) * 2)
    sharing.note_visit(libraries[3])

    sharing.but(expiry_hours=None).expire(studio.config)
    assert all(library.history() for library in libraries)
    sharing.expire(studio.config)
    assert [bool(library.history()) for library in libraries] == [True, True, False, True]


def test_on_a_space_a_link_needs_no_cookie_but_expires(studio, monkeypatch):
    links = Links(Host(studio.config, studio.spec, Sharing(mode="shared", on_space=True), studio.jobs))
    studio.library.write("results/1.png", b"x")
    client, link = TestClient(Starlette(routes=links.routes)), "/" + links.url("local", "results/1.png")

    assert client.get(link).content == b"x"
    assert client.get(link.replace("1.png~", "2.png~")).status_code == 404
    later = time.time() + 7201
    monkeypatch.setattr(time, "time", lambda: later)
    assert client.get(link).status_code == 404


def test_limits_below_the_defaults_still_let_the_first_example_through(quick, tmp_path):
    limits = {"BLORA_MAX_STEPS": "3", "BLORA_MAX_RANK": "4", "BLORA_MAX_SAMPLING_STEPS": "1"}
    with Server(tmp_path, quick, BLORA_MODE="shared", **limits) as server:
        visitor = Visitor(server.url)

        assert "toast failed" not in visitor.click("stage", "example", "0")
        wait_for(lambda: 'id="result"' in visitor.act("tick"))
