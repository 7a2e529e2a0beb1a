"""The studio on computers as people have set them up."""

import os

import pytest

from benchmarks.processes import Server, free_port, wait_for
from benchmarks.visitor import Visitor
from blora_core.cli import main

from .support import CAT, TINY, run_blora


@pytest.fixture(autouse=True)
def _without_this_machines_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(("name", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5"), ("all_proxy", "socks")])
def test_it_starts_behind_a_proxy_and_where_the_temporary_folder_is_anothers(quick, tmp_path, name, scheme):
    (tmp_path / "gradio").touch()  # Nothing can be made in it, even by root.
    settings = {name: f"{scheme}://127.0.0.1:{free_port()}", "TMPDIR": str(tmp_path)}

    with Server(tmp_path / "home", quick, **settings) as server:
        Visitor(server.url).place("content", CAT)

        assert [card.name for card in wait_for(server.studio().library.cards)] == ["cat"]


def test_downloads_go_through_the_proxy(hub, tmp_path):
    hub.folders["someone/tiny"] = TINY
    through = os.environ | {"HTTP_PROXY": hub.url, "HF_ENDPOINT": f"http://127.0.0.2:{hub.server_port}"}

    done = run_blora(
        "stylize", "--model", "someone/tiny", "--prompt", "a", "--steps", 1, "--out", tmp_path / "a.png", env=through
    )

    assert done.returncode == 0, done.stderr
    assert all(request.startswith("http://127.0.0.2") for request in hub.requests)


@pytest.mark.parametrize("name", ["My%20Lib", "what?mode=ro", "[2026] #1 & co", "Bücher 絵"])
def test_any_folder_name_holds_a_library_and_nothing_is_written_outside_it(quick, tmp_path, monkeypatch, name):
    monkeypatch.setenv("BLORA_HOME", str(home := tmp_path / name))

    main(map(str, ["stylize", "--model", quick, "--content", CAT, "--no-finish", "--out", home / "a.png"]))

    assert list(tmp_path.iterdir()) == [home]
    assert (home / "state" / "jobs.sqlite").exists()
