"""What each subcommand takes."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn, get_args

from ..errors import InputError
from ..values.blocks import Block
from ..values.declaration import Setting
from ..values.layouts import Layout
from ..values.methods import METHODS
from ..values.picture import FORMATS
from ..values.recipe import DRAWING_SETTINGS, FINISH_SETTINGS, SETTINGS

_SOURCE = "a picture or a folder of a few, which is learned once and cached, or an adapter file"
_FINISH = "The mini model chooses the colours, and a classic painter adds the detail."
_OWN = "default: the model's own"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def build_parser() -> Parser:
    about = "One picture's content in another picture's style, with B-LoRA."
    parser = Parser(prog="blora", description=about, epilog=_FINISH)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, *, model: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module)
        if model:
            models = (
                "a hub id, a diffusers folder, a .safetensors checkpoint or mini (default: SDXL on a GPU, else mini)"
            )
            sub.add_argument("--model", default=os.getenv("BLORA_MODEL"), help=models)
            sub.add_argument("--device", help="cuda, cuda:N, mps or cpu (default: the best there is)")
        return sub

    _serve(command("serve", ".processes", "run the studio in a browser"))
    _train(command("train", ".making", "learn an adapter from pictures of one subject"))
    _stylize(command("stylize", ".making", "draw one picture's content in another's style"))
    _batch(command("batch", ".batch", "restyle many photos, learning only the style"))
    _pack(command("pack", ".handover", "write results, with all that they need, for another library", model=False))
    unpack = command("unpack", ".handover", "add such a file to this library", model=False)
    unpack.add_argument("pack", type=Path, metavar="FILE.zip")
    _convert(command("convert", ".convert", "rewrite an adapter file for another tool", model=False))
    _grid(command("grid", ".grids", "draw every content in every style, as a sheet and its cells"))
    _grid(evaluate := command("evaluate", ".grids", "draw a grid and score its likeness to the pictures"))
    evaluate.add_argument("--method", nargs="+", action="extend", choices=list(METHODS), help="a column for each")
    command("doctor", ".doctor", "check this machine, and print a report to attach to a bug")
    worker = command("worker", ".processes", "take jobs from the studio's queues")
    worker.add_argument("--parent", type=int, help=argparse.SUPPRESS)
    return parser


def _serve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="any other address turns on shared mode")
    parser.add_argument("--port", type=int, default=7860)
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", nargs="+", type=Path, metavar="PICTURE", help="one to ten")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.safetensors")
    parser.add_argument("--steps", type=int, help=_OWN)
    parser.add_argument("--rank", type=int, help=_OWN)
    parser.add_argument("--lr", type=float, help=f"learning rate; {_OWN}")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--prompt", help="[v] stands for the trigger (default: A [v])")
    parser.add_argument("--method", choices=["b-lora", "consislora", "dreambooth", "styledrop"], default="b-lora")
    parser.add_argument("--blocks", nargs="+", choices=[block.value for block in Block], help="default: W4 W5")


def _stylize(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.png|.jpg|.webp|.tif")
    parser.add_argument("--source", type=Path, metavar="PICTURE", help="a picture to restyle without learning it")
    _recipe(parser)


def _batch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", nargs="+", type=Path, metavar="PICTURE_OR_FOLDER", help="up to 200 pictures")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--format", choices=FORMATS, default="png")
    _recipe(parser)


def _recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--content", type=Path, metavar="X", help=_SOURCE)
    parser.add_argument("--style", type=Path, metavar="Y", action="append", help="the same; repeat it to blend styles")
    parser.add_argument("--recipe", type=Path, metavar="EARLIER.png", help="draw an earlier result again")
    parser.add_argument("--prompt", help="[c] and [s] stand for the triggers (default: A [c] in [s] style)")
    parser.add_argument("--words", metavar="TEXT", help="put into that prompt, as on the page")
    parser.add_argument("--alpha", type=float, action="append", help="a style's strength, 0 to 3 (default: 1 in all)")
    parser.add_argument("--content-alpha", type=float, help="the content's strength (default: 1)")
    parser.add_argument("--block-prompt", action="append", metavar='W4="A [c]"')
    parser.add_argument("--size", metavar="WxH|W:H", help="default: a megapixel in the content's aspect")
    parser.add_argument("--width", type=int, metavar="N", help="up to 8192, in that ratio or the content's")
    parser.add_argument("--variation", type=int, action="append", metavar="N", help="a small change, by its own seed")
    for role in ("content", "style"):
        parser.add_argument(
            f"--{role}-trigger", metavar="T", help="for an adapter file that stores none (default: [v])"
        )
    parser.add_argument("--whole", action="store_true", help="use all of another tool's LoRA, not just its W4 or W5")
    layout = parser.add_argument_group("composition", "Of the source, or else of the content's picture.")
    layout.add_argument("--keep-layout", type=float, metavar="0..1", help="sets the next two; 0.7 for a source, else 0")
    layout.add_argument("--edges", type=float, metavar="S", help="ControlNet's scale, on the picture's Canny edges")
    layout.add_argument("--redraw", type=float, metavar="R", help="img2img's strength; 1 starts from noise alone")
    layout.add_argument("--controlnet", metavar="ID_OR_FOLDER", help=_OWN)
    layout.add_argument("--mask", type=Path, metavar="FILE", help="white or opaque is restyled, and the rest is kept")
    layout.add_argument("--invert-mask", action="store_true")
    _settings(parser, SETTINGS)


def _pack(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.zip")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--starred", action="store_true", help="default: all results and studies")
    which.add_argument("--project", metavar="NAME")


def _convert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN.safetensors")
    parser.add_argument("out", type=Path, metavar="OUT.safetensors")
    parser.add_argument("--format", required=True, choices=get_args(Layout), help="kohya is for ComfyUI and A1111")
    parser.add_argument("--only", choices=["content", "style"], help="one half, since other tools apply all of a file")


def _grid(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--content", required=True, nargs="+", action="extend", type=Path, metavar="X", help=_SOURCE)
    parser.add_argument("--style", required=True, nargs="+", action="extend", type=Path, metavar="Y")
    parser.add_argument("--alpha", nargs="+", type=float, default=[1.0], metavar="A")
    parser.add_argument("--seed", nargs="+", type=int, default=[0], metavar="N")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    _settings(parser, DRAWING_SETTINGS)


def _settings(parser: argparse.ArgumentParser, settings: Mapping[str, Setting]) -> None:
    painter = parser.add_argument_group("finish", _FINISH).add_mutually_exclusive_group()
    own = "the model's own 128 px picture"
    painter.add_argument("--no-finish", action="store_true", help=own)
    for name, setting in settings.items():
        if setting.kind is bool:
            parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help=setting.help)
            continue
        bounds = f", from {setting.least:g} to {setting.most:g}" if setting.most else ""
        bare = f"; {setting.bare:g} without a value" if setting.bare else ""
        (painter if name in FINISH_SETTINGS else parser).add_argument(
            f"--{name.replace('_', '-')}",
            type=setting.kind,
            choices=setting.choices or None,
            nargs="?" if setting.bare else None,
            const=setting.bare,
            help=f"{setting.label}{bounds}{bare}. {setting.help}",
        )
