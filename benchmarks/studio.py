"""Times what people wait for, through the page's requests, the API and the command line, with the mini model."""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gradio_client import Client, handle_file

from blora_core.jobs.tasks import Output
from blora_core.store.card import Card
from blora_core.studies.grid import Grid
from blora_core.studio import Studio
from blora_core.values.value import digest

from .breadth import photo
from .processes import EXAMPLES, Server, timed, wait_for
from .visitor import Visitor


def drawn(studio: Studio, outputs: list[Output]) -> bool:
    return wait_for(lambda: all(studio.library.has(output.key) for output in outputs))


def settle(studio: Studio) -> None:
    while studio.jobs.active():
        time.sleep(0.3)


def everyday(server: Server, folder: Path) -> list[Card]:
    studio, client = server.studio(), Client(server.url, verbose=False)
    pair = {"content": handle_file(EXAMPLES[0]), "style": handle_file(EXAMPLES[1]), "api_name": "/stylize"}
    timed("API: two new pictures to a result", lambda: client.predict(**pair))
    cards = [studio.intake.files([path]) for path in EXAMPLES[:5]]
    for card in cards:
        studio.learn(card)
    settle(studio)
    recipe = studio.recipe(cards[0].as_content(), [cards[1].as_style()])
    timed("API: a cached pair", lambda: client.predict(**pair), 5)
    timed("A cached mix, from asking to the file", lambda: drawn(studio, studio.create(recipe)), 10)
    timed("Four seeds", lambda: drawn(studio, studio.create(recipe, 4)))
    settle(studio)
    study = Grid(content=tuple(cards), style=tuple(cards)).study(studio)
    timed("25 single pictures", lambda: [drawn(studio, studio.create(output.recipe)) for output in study.outputs])
    studio.library.remove(output.key for output in study.outputs)

    def grid() -> None:
        study.start(studio)
        drawn(studio, study.outputs)

    def start_mix() -> None:
        (output,) = studio.create(recipe)
        wait_for(lambda: (state := studio.states([output.key])[output.key]).progress or state.kind == "ready")

    timed("The same 25 as a grid", grid)
    endless = studio.intake.again(cards[0], studio.spec.profile.training.but(steps=20_000), cards[0].crop)
    studio.learn(endless)
    timed("A cached mix's first step, during training", start_mix, 20, pause=0.8)
    studio.delete(endless)
    stylize = ["stylize", "--content", EXAMPLES[0], "--style", EXAMPLES[1], "--out", folder / "out.png"]
    timed("blora stylize, cached, handed to the worker", partial(server.command, *stylize))
    grid_options = ["--content", *EXAMPLES[:5], "--style", *EXAMPLES[:5], "--out", folder / "grid"]
    timed("blora evaluate, of the 25 drawn cells", partial(server.command, "evaluate", *grid_options))
    photo(8660, 5774, 1).save(large := folder / "large.jpg", quality=92)
    timed("API: a new 50-megapixel photo to a result", lambda: client.predict(handle_file(large), api_name="/stylize"))
    settle(studio)
    timed("blora --help", partial(server.command, "--help"), 5)
    return cards


def crowded(server: Server, cards: list[Card]) -> None:
    """With 2,000 adapters and 20,000 results. They are links to a few real files."""
    library = server.studio().library
    result = library.path(library.history()[0])
    for number in range(2000):
        card = cards[number % 5]
        twin = card.trained_with(server.spec.profile.training.but(seed=number + 1)).but(
            name=f"Picture {digest(str(number))}"
        )
        os.link(library.path(card.key), library.path(library.save_card(twin).key))
    for number in range(20_000):
        os.link(result, library.path(f"results/{number}.png"))
    visitor = Visitor(server.url)
    actions: dict[str, tuple[str, Callable[[], object]]] = {
        "load": ("create", visitor.reload),
        "put a card in a slot": ("create", partial(visitor.click, "style-view", "pick", cards[1].id)),
        "upload a picture": ("create", partial(visitor.place, "content", EXAMPLES[0])),
        "press Create": ("create", partial(visitor.click, "go", "create")),
        "turn to history page 1,000": ("create", partial(visitor.click, "stage", "page", "999")),
        "open Compare": ("compare", partial(visitor.act, "tick")),
        "turn to library page 100": ("library", partial(visitor.click, "cards", "page", "99")),
        "rename": ("library", partial(visitor.click, "cards", "rename", cards[2].id, "Renamed")),
        "delete": ("library", lambda: visitor.click("cards", "delete", doomed.pop().id)),
    }
    doomed = library.cards()[:5]
    for label, (visitor.tab, action) in actions.items():
        timed(f"Crowded library: {label}", action, 5)
    timed("Crowded library: API listing", partial(Client(server.url, verbose=False).predict, api_name="/library"), 5)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.perf_counter()
        with Server(folder / "home", "mini") as server:
            print(f"{time.perf_counter() - started:7.2f} s  blora serve, to the page")
            server.wait_for_workers()
            print(f"{time.perf_counter() - started:7.2f} s  blora serve, to the loaded model")
            cards = everyday(server, folder)
            crowded(server, cards)
            server.signal_all(signal.SIGINT)
        timed(
            "blora train, with no worker",
            partial(server.command, "train", EXAMPLES[5], "--out", folder / "t.safetensors"),
        )
        timed(
            "blora stylize, cached, with no worker",
            partial(server.command, "stylize", "--content", EXAMPLES[5], "--out", folder / "o.png"),
        )


if __name__ == "__main__":
    main()
