"""The API, and what several people on one server can and cannot reach."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from benchmarks.processes import Server, wait_for
from benchmarks.visitor import Visitor, links_in
from blora_core.store.sharing import Sharing
from blora_core.values import wording
from blora_core.values.recipe import Recipe
from ui.api import KEYWORDS

from .browsing import add, click, create, open_tab, second_window
from .support import BOAT, CAT, NIGHT, ROOT, learn, recent_studies

MODES = {
    "accounts": {"BLORA_USERS": "ann:a-secret,bob:b:secret"},
    "visitors": {"BLORA_MODE": "shared", "BLORA_EXPIRE_HOURS": "48"},
}
LOGINS = {"ann": ("ann", "a-secret"), "bob": ("bob", "b:secret")}
CLICKS = {  # What each view does with an id.
    "content-slot": ["pick", "stop", "retry", "crop", "add", "without", "apply"],
    "stage": ["view", "restore", "delete", "more", "strengths", "use", "full", "finish", "stop", "retry"],
    "layout": ["own", "select", "mask"],
    "gallery": ["enter", "enlarge", "select", "star", "file", "delete", "restore", "study"],
    "cards": ["content", "style", "choose", "rename", "delete", "delete-all", "again", "stop", "retry"],
    "compare-picker": ["content", "style"],
    "compare-board": ["cell", "stop", "retry", "left", "delete", "redo"],
}


@pytest.fixture(scope="module", params=MODES)
def server(request, quick, tmp_path_factory):
    limits = {"BLORA_MAX_STEPS": "19000", "BLORA_MAX_UPLOAD_MB": "2"}
    with Server(tmp_path_factory.mktemp("home"), quick, **MODES[request.param], **limits) as server:
        server.logins = LOGINS if request.param == "accounts" else {}
        yield server


def person(server, name):
    visitor = Visitor(server.url, login := server.logins.get(name))
    owner = Sharing(mode="shared", users=dict(server.logins.values())).owner(name, visitor.token)
    client = Client(server.url, auth=login, verbose=False)
    return SimpleNamespace(page=visitor, studio=server.studio(owner), client=client, token=visitor.token)


@pytest.fixture(scope="module")
def ann(server, tmp_path_factory):
    """Someone with pictures, adapters, a result and a grid."""
    ann, secret = person(server, "ann"), tmp_path_factory.mktemp("ann") / "confidential.jpg"
    secret.write_bytes(CAT.read_bytes())
    ann.page.place("content", secret)
    ann.page.place("style", NIGHT)
    ann.page.click("go", "create")
    ann.page.open("compare")
    ann.page.click("grid-start", "start")
    wait_for(lambda: ann.studio.library.history() and not ann.studio.jobs.making(ann.studio.owner))
    return ann


def files_of(studio):
    return {
        path: path.read_bytes()
        for path in studio.library.root.rglob("*")
        if path.is_file() and path.parent.name != "checkpoints"
    }


def test_the_api_stylizes_and_lists_only_the_callers_adapters(server, ann):
    bob = person(server, "bob")
    assert bob.client.predict(token=bob.token, api_name="/library") == []

    png = bob.client.predict(
        content=handle_file(CAT),
        style=handle_file(CAT),
        alpha=0.5,
        seed=3,
        brush=2,
        token=bob.token,
        api_name="/stylize",
    )

    recipe = Recipe.from_png(Path(png))
    assert (recipe.content.name, recipe.styles[0].weight, recipe.seed, recipe.finish.brush) == ("cat", 0.5, 3, 2)
    assert [card["name"] for card in bob.client.predict(token=bob.token, api_name="/library")] == ["cat"]
    assert [card["name"] for card in ann.client.predict(token=ann.token, api_name="/library")] == [
        "night-swirls",
        "confidential",
    ]


def test_the_api_takes_all_of_the_commands_options(server):
    predict = partial(person(server, "bob").client.predict, api_name="/stylize")
    files = {"source": handle_file(BOAT), "mask": handle_file(BOAT), "style": [handle_file(CAT), handle_file(BOAT)]}

    png = predict(**files, alpha=[0.5, 0.2], words="gold", size="4:5", width=80, block_prompt={"W5": "red"}, seed=2**40)

    recipe = Recipe.from_png(Path(png))
    assert (recipe.result_size, wording.typed_words(recipe), recipe.seed, recipe.block_prompts) == (
        (80, 100),
        "gold",
        2**40,
        {"W5": "red"},
    )
    assert ([style.weight for style in recipe.styles], bool(recipe.source.mask)) == ([0.5, 0.2], True)
    again = Image.open(predict(recipe=handle_file(png), no_finish=True, format="webp"))
    assert (again.format, again.size) == ("WEBP", (128, 128))


def test_the_api_needs_no_token_and_names_the_cause_of_a_refusal(server):
    client = person(server, "bob").client

    assert Recipe.from_png(Path(client.predict(style=handle_file(BOAT), api_name="/stylize"))).content is None
    assert "sailboat" in [card["name"] for card in client.predict(api_name="/library")]
    with pytest.raises(AppError, match="LICENSE is not a picture"):
        client.predict(content=handle_file(ROOT / "LICENSE"), api_name="/stylize")


def test_a_link_works_for_its_owner_alone(server, ann):
    links, bob = set(), person(server, "bob")
    for tab in ("create", "gallery", "compare", "library"):
        links |= {link for link in links_in(ann.page.open(tab)) if not re.search(r"\.(jpg|webp|tif)~\d", link)}
    assert {link.split("~")[2] for link in links} == {
        "whole",
        "thumbnail",
        "example",
        "diffusers",
        "kohya",
        "content",
        "style",
        "sheet",
        "zip.png",
        "picture.png",
    }

    for link in links:
        assert ann.page.http.get(link).status_code == 200
        assert bob.page.http.get(link).status_code == httpx.get(server.url + link).status_code == 404
        assert bob.page.http.get(link.replace("~1~", "~0~")).status_code == 404


def test_no_request_can_name_a_path_on_the_server(server, ann):
    bob = person(server, "bob")
    paths = [
        ann.studio.library.path(key) for key in (*ann.studio.library.history(), *ann.studio.library.keys("adapters"))
    ]
    uploaded = ann.page.upload(CAT)[0]
    before = files_of(bob.studio)

    for path in (*paths, uploaded):
        assert {bob.page.http.get(f"/gradio_api/file{mark}{path}").status_code for mark in "=/"} == {404}
    for path in paths:
        for view in ("content-slot", "stage", "import", "compare-picker"):
            assert "That file was not uploaded" in bob.page.click(view, "drop", files=[str(path)])
        for file in ({"path": str(path)}, {"path": str(path), "meta": {"_type": "gradio.FileData"}}):
            call = bob.page.http.post(
                "/gradio_api/call/stylize",
                json={"data": [file, None, "", 1, 0, bob.token, *[None] * (len(KEYWORDS) - 6)]},
            )
            assert "event: error" in bob.page.http.get(f"/gradio_api/call/stylize/{call.json()['event_id']}").text

    assert files_of(bob.studio) == before
    assert all(path.exists() for path in paths)


def test_no_endpoint_reaches_anothers_things_even_by_their_ids(server, ann):
    bob, library = person(server, "bob"), ann.studio.library
    running = learn(ann.studio, BOAT, steps=19_000)
    ids = [running.id, library.cards()[1].id, library.history()[0], recent_studies(library)[0].key]
    ids.append(f"../{library.owner}/{library.history()[0]}")
    before = files_of(ann.studio)

    for view, verbs in CLICKS.items():
        bob.page.open(
            {"cards": "library", "gallery": "gallery"}.get(view, "compare" if "compare" in view else "create")
        )
        for verb, one in product(verbs, ids):
            assert not re.search(f"confidential|{library.owner}~", bob.page.click(view, verb, one, "x"))

    assert ann.studio.states([running.key])[running.key].active
    ann.studio.withdraw(running.key)
    assert files_of(ann.studio) == before


def test_two_people_uploading_one_file_at_once_each_get_their_own(server):
    visitors = [person(server, name).page for name in ("ann", "bob")]

    with ThreadPoolExecutor(2) as threads:
        paths = set(threads.map(lambda visitor: visitor.upload(CAT)[0], visitors))

    assert len(paths) == 2


def test_a_browser_keeps_its_library_and_is_told_the_limits(server, visit):
    page = visit(server, server.logins.get("bob"))
    open_tab(page, "Create")
    add(page, content=NIGHT)
    create(page)
    page.reload()
    expect(page.locator("#result")).to_have_js_property("naturalWidth", 1024)
    assert ("deleted 48 hours after" in page.locator("#header").inner_text()) == (not server.logins)
    open_tab(other := visit(server, server.logins.get("ann")), "Create")
    expect(other.locator("#content-slot")).not_to_contain_text("night-swirls")

    page.locator("#style-slot .frame input").set_input_files(
        {"name": "big.jpg", "mimeType": "image/jpeg", "buffer": bytes(3 * 10**6)}
    )
    expect(page.get_by_text("limit of 2 MB").filter(visible=True).first).to_be_visible()
    click(page, "Training settings")
    page.get_by_label("LoRA rank").fill("129")
    click(page, "Learn the pictures above")
    expect(page.locator("#notice")).to_have_text("This server's limit is rank 128, and this needs 129. Ask for less.")


def test_signing_out_leaves_no_picture_in_the_browser_and_an_ended_sign_in_asks_again(server, visit, ann):
    if not server.logins:
        pytest.skip("there are no accounts")
    page = visit(server, LOGINS["ann"])
    open_tab(page, "Gallery")
    link, other = page.locator(".gallery img").first.get_attribute("src"), second_window(page)
    status = "async link => (await fetch(link, {cache: 'force-cache'})).status"
    assert page.evaluate(status, link) == 200
    expect(page.locator("#machine")).to_contain_text("ann")

    page.get_by_role("link", name="Sign out").click()

    for window in (page, other):
        expect(window.get_by_role("button", name="Login")).to_be_visible()
    assert page.evaluate(status, link) == 404


def test_a_server_with_accounts_answers_nobody_else(server):
    statuses = {
        httpx.post(f"{server.url}/gradio_api/{route}", json={"data": []}).status_code
        for route in ("run/tick", "upload", "call/library")
    }

    assert (statuses == {401}) == bool(server.logins)
