"""What a server costs when it is idle, when its library is huge, and when many people come at once."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from gradio_client import Client, handle_file
from PIL import Image

from .processes import BLORA, EXAMPLES, Server, quick_mini, timed, wait_for
from .visitor import Visitor, links_in

CARDS, RESULTS = 20_000, 200_000


def share_of_a_core(processes: list[psutil.Process], seconds: float = 10) -> float:
    def used() -> float:
        return float(sum(sum(process.cpu_times()[:2]) for process in processes))

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def idle(server: Server) -> None:
    """It has had no job yet, like one that has had none for a minute."""
    time.sleep(3)
    share = share_of_a_core([psutil.Process(server.process.pid), *server.children()], 20)
    print(f"{share:7.1%}    of a core: an idle server and its {len(server.children())} workers")


def huge_library(server: Server) -> None:
    """Its files are links to a few real ones."""
    studio, visitor = server.studio(), Visitor(server.url)
    visitor.click("stage", "example", "0")
    wait_for(lambda: studio.library.history() and not studio.jobs.making(studio.owner))
    library, card = studio.library, studio.library.cards()[0]
    for number in range(CARDS):
        twin = card.trained_with(server.spec.profile.training.but(seed=number + 1))
        twin = twin.but(name=f"Picture {number}", uploads=(twin.id,))
        library.path(twin.entry_key).write_text(twin.model_dump_json())
        os.link(library.path(card.key), library.path(twin.key))
    result = library.path(library.history()[0])
    for number in range(RESULTS):
        os.symlink(result, library.path(f"results/{number}.png"))
    time.sleep(0.1)
    timed(f"The first tick with {CARDS} cards and {RESULTS} results", partial(visitor.act, "tick"))
    for tab in ("create", "compare", "lab", "library"):
        visitor.open(tab)
        wait_for(lambda: not studio.jobs.making(studio.owner))
        timed(f"A tick of {tab}", partial(visitor.act, "tick"), 21, pause=0.05)
    timed("Renaming a card", partial(visitor.click, "cards", "rename", card.id, "Renamed"), 3)
    visitor.open("create")
    timed("Deleting a result", lambda: visitor.click("stage", "delete", "results/5.png"))


def waiting_callers(server: Server) -> None:
    for worker in server.children():
        worker.suspend()
    clients: list[Client] = []
    for count in (10, 100):
        while len(clients) < count:
            clients.append(Client(server.url, verbose=False))
            clients[-1].submit(content=handle_file(EXAMPLES[0]), seed=len(clients), api_name="/stylize")
        wait_for(partial(lambda count: len(server.jobs.wants()) >= count, count), 30)
        time.sleep(5)
        print(f"{share_of_a_core([psutil.Process(server.process.pid)]):7.1%}    of a core: {count} waiting API callers")
    server.studio().withdraw(*(name for _, name in server.jobs.wants()))
    for client in clients:
        client.close()


def huge_uploads(server: Server, folder: Path) -> None:
    def upload(paths: list[Path]) -> None:
        visitor = Visitor(server.url)
        visitor.place("style", paths[0])
        for link in links_in(visitor.place("content", *paths)):
            visitor.download(link)

    for suffix in ("jpg", "png"):
        paths = [folder / f"{number}.{suffix}" for number in range(3)]
        for number, path in enumerate(paths):
            Image.new("RGB", (12600, 9440), (80 * number, 90, 200)).save(path, compress_level=1)
        with ThreadPoolExecutor(4) as threads:
            started = time.perf_counter()
            list(threads.map(upload, [paths] * 4))
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) / 1e6
        print(f"{time.perf_counter() - started:7.2f} s  Four visitors with three 119-megapixel {suffix}: {peak:.2f} GB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        model = quick_mini((folder := Path(name)) / "model")
        with Server(folder / "large", model, (*BLORA, "serve")) as server:
            idle(server.wait_for_workers(2))
            huge_library(server)
        with Server(folder / "callers", model) as server:
            waiting_callers(server.wait_for_workers())
        with Server(folder / "uploads", model, BLORA_MODE="shared") as server:
            huge_uploads(server, folder)


if __name__ == "__main__":
    main()
