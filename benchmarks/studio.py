"""Times what people wait for, through the page's requests, the API and the command line, with the mini model."""

import signal
import tempfile
import time
from functools import partial
from pathlib import Path

from gradio_client import Client, handle_file

from blora_core.requests.request import Picture, Request
from blora_core.store.output import Output
from blora_core.studies.grid import Grid
from blora_core.studio import Studio

from .breadth import photo
from .processes import BLORA, EXAMPLES, Server, timed, wait_for


def drawn(studio: Studio, outputs: list[Output]) -> bool:
    return wait_for(lambda: all(studio.library.has(output.key) for output in outputs))


def settle(studio: Studio) -> None:
    while studio.jobs.making(studio.owner):
        time.sleep(0.3)


def everyday(server: Server, folder: Path) -> None:
    studio, client = server.studio(), Client(server.url, verbose=False)
    pair = {"content": handle_file(EXAMPLES[0]), "style": handle_file(EXAMPLES[1]), "api_name": "/stylize"}
    timed("API: two new pictures to a result", lambda: client.predict(**pair))
    cards = [studio.intake.files([path]) for path in EXAMPLES[:5]]
    for card in cards:
        studio.learn(card)
    settle(studio)
    request = Request(content=Picture.of(cards[0]), styles=(Picture.of(cards[1]),))
    timed("API: a cached pair", lambda: client.predict(**pair), 5)
    timed("A cached mix, from asking to the file", lambda: drawn(studio, studio.create(request)), 10)
    timed("Four seeds", lambda: drawn(studio, studio.create(request, 4)))
    settle(studio)
    study = Grid(content=tuple(cards), style=tuple(cards)).study(studio)
    singles = [studio.recall(output) for output in study.outputs]
    timed("25 single pictures", lambda: [drawn(studio, studio.create(single)) for single in singles])
    studio.library.remove(output.key for output in study.outputs)

    def grid() -> None:
        studio.start(study)
        drawn(studio, study.outputs)

    def start_mix() -> None:
        (output,) = studio.create(request)
        wait_for(lambda: (state := studio.states([output.key])[output.key]).progress or state.kind == "ready")

    timed("The same 25 as a grid", grid)
    endless = [card.trained_with(studio.spec.profile.training.but(steps=20_000)) for card in cards[:2]]
    for card in endless:  # One for each worker.
        studio.learn(studio.library.save_card(card))
    timed("A cached mix's first step, during training", start_mix, 20, pause=0.8)
    for card in endless:
        studio.cards.delete(card)
    stylize = ["stylize", "--content", EXAMPLES[0], "--style", EXAMPLES[1], "--out", folder / "out.png"]
    timed("blora stylize, cached, handed to the worker", partial(server.command, *stylize))
    grid_options = ["--content", *EXAMPLES[:5], "--style", *EXAMPLES[:5], "--out", folder / "grid"]
    timed("blora evaluate, of the 25 drawn cells", partial(server.command, "evaluate", *grid_options))
    photo(8660, 5774, 1).save(large := folder / "large.jpg", quality=92)
    timed("API: a new 50-megapixel photo to a result", lambda: client.predict(handle_file(large), api_name="/stylize"))
    settle(studio)
    timed("blora --help", partial(server.command, "--help"), 5)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.perf_counter()
        with Server(folder / "home", "mini", (*BLORA, "serve")) as server:
            print(f"{time.perf_counter() - started:7.2f} s  blora serve, to the page")
            server.wait_for_workers(2)
            print(f"{time.perf_counter() - started:7.2f} s  blora serve, to the loaded model")
            everyday(server, folder)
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
