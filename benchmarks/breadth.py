"""Times the page and the command line on large inputs, with pictures and adapters of SDXL's sizes.

The model is the mini one, told to work at 1024 px. Nothing waits for it: results are stood in for by a photograph.
"""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from blora_core.store.study import MAX_CELLS
from blora_core.studies.grid import Grid
from blora_core.values.adapter import Adapter, Origin, Pair
from blora_core.values.settings import Profile

from .processes import EXAMPLES, Server, quick_mini, timed
from .visitor import Visitor, links_in


def photo(width: int, height: int, number: int = 0) -> Image.Image:
    grain = Image.effect_noise((width, height), 30).convert("RGB")  # As hard to decode as a photograph.
    return Image.blend(Image.open(EXAMPLES[number % len(EXAMPLES)]).resize(grain.size), grain, 0.2)


def uploads(server: Server, folder: Path) -> None:
    visitor = Visitor(server.url)
    for label, sizes in {
        "a 50-megapixel photo": [(8660, 5774)],
        "ten 12-megapixel photos": [(4000, 3000)] * 10,
        "a 2:1 picture": [(3000, 1500)],
    }.items():
        paths = [folder / f"{number}.jpg" for number in range(len(sizes))]
        for number, size in enumerate(sizes):
            photo(*size, number).save(paths[number], quality=92)
        timed(f"Page: upload {label}", partial(visitor.place, "style", *paths))
        visitor.click("style-slot", "clear")


def large_adapter(server: Server, folder: Path) -> None:
    widths = {
        f"attn{n}.to_{m}": 2048 if n == 2 and m in "kv" else 1280 for n in (1, 2) for m in ("q", "k", "v", "out.0")
    }
    draw = np.random.default_rng(0).standard_normal
    pairs = {
        f"up_blocks.0.attentions.{block}.transformer_blocks.{layer}.{name}": Pair(
            draw((128, width), np.float32), draw((1280, 128), np.float32)
        )
        for block in (0, 1)
        for layer in range(10)
        for name, width in widths.items()
    }
    (path := folder / "rank128.safetensors").write_bytes(Adapter(pairs, Origin()).to_bytes("kohya"))
    visitor = Visitor(server.url)
    visitor.open("library")
    timed("Page: import a rank-128 adapter", lambda: visitor.click("import", "drop", files=visitor.upload(path)))
    for layout in ("diffusers", "kohya"):
        link = next(link for link in links_in(visitor.act("tick")) if f"~{layout}~" in link)
        timed(f"Page: export it for {layout}", partial(visitor.download, link), 3)
    convert = partial(server.command, "convert", path, folder / "o.safetensors", "--format", "diffusers")
    timed("blora convert, of it", convert, 3)


def largest_grid(server: Server, folder: Path) -> None:
    studio, visitor = server.studio(), Visitor(server.url)
    cards = tuple(studio.intake.files([path]) for path in EXAMPLES[:2])
    seeds = range(MAX_CELLS // 20)
    alphas = [0.5 + number / 20 for number in range(20)]
    axes = {"rows": ["content", "seed"], "columns": ["style", "alpha"], "seed": seeds, "alpha": alphas}
    study = Grid(content=cards[:1], style=cards[1:]).but(**axes).study(studio).but(scored=False)
    (cell := folder / "cell.png").write_bytes(study.outputs[0].recipe.to_png(photo(1024, 1024)))
    studio.library.path(study.outputs[0].key).parent.mkdir(exist_ok=True)
    for output in study.outputs:
        os.link(cell, studio.library.path(output.key))
    studio.start(study)
    visitor.click("gallery", "study", study.key)
    timed(f"Page: redraw a grid of {MAX_CELLS} cells", partial(visitor.act, "tick"), 5)
    links = links_in(visitor.act("tick"))
    thumbnails = {link for link in links if "~thumbnail~" in link}
    with ThreadPoolExecutor(6) as connections:  # As a browser has.
        timed("Page: all its thumbnails", lambda: list(connections.map(visitor.download, thumbnails)))
    for shape in ("sheet", "zip.png"):
        link = next(link for link in links if f"~{shape}~" in link)
        timed(f"Page: download its {shape}", partial(visitor.download, link))
    shutil.rmtree(studio.library.scratch / "thumbnails")
    options = ["--content", EXAMPLES[0], "--style", EXAMPLES[1], "--seed", *seeds, "--alpha", *alphas]
    timed("blora grid, of the same cells", partial(server.command, "grid", *options, "--out", folder / "grid"))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        model = quick_mini((folder := Path(name)) / "model")
        (model / "blora.json").write_text(Profile().model_dump_json())
        with Server(folder / "home", model) as server:
            server.wait_for_workers().children()[0].suspend()  # On a card, its work would not be the CPU's.
            uploads(server, folder)
            large_adapter(server, folder)
            largest_grid(server, folder)


if __name__ == "__main__":
    main()
