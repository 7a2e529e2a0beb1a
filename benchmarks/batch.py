"""Times `blora batch` on 12-megapixel photos with the mini model, and a hand-over of a gigabyte."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

from blora_core.store.config import Config
from blora_core.store.library import Library
from blora_core.store.output import Output

from .processes import BLORA, EXAMPLES

STYLE = next(path for path in EXAMPLES if path.stem == "starry-night")


def run(label: str, home: Path, *arguments: object) -> None:
    environment = os.environ | {"BLORA_HOME": str(home), "BLORA_MODEL": "mini"}
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*BLORA, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0
    print(f"{time.perf_counter() - started:6.1f} s  {peak / 1e9:.2f} GB  {label}", flush=True)


def fill(library: Library, size: int) -> None:
    """With copies of a batch's pictures, as results."""
    cells = library.keys("cells")
    while size > 0:
        cells.append(key := cells.pop(0))
        library.write(Output.result(library.recipe(key)).key, data := library.path(key).read_bytes())
        size -= len(data)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, photos = Path(name), [Image.open(path).resize((4000, 3000)) for path in EXAMPLES]
        for count in (12, 120):
            (shoot := folder / f"shoot-{count}").mkdir()
            for number in range(count):
                photos[number % len(photos)].rotate(number / 10).save(shoot / f"{number}.jpg", quality=90)
            options = ["--style", STYLE, "--out", folder / f"out-{count}"]
            run(
                f"{count} photos at a megapixel, with the style's learning",
                folder / str(count),
                "batch",
                shoot,
                *options,
            )
        fill(Library(Config.from_environment({"BLORA_HOME": str(folder / "120")})), 650_000_000)
        run("blora pack", folder / "120", "pack", "--out", pack := folder / "pack.zip")
        run(f"blora unpack, of {pack.stat().st_size / 1e9:.2f} GB", folder / "other", "unpack", pack)


if __name__ == "__main__":
    main()
