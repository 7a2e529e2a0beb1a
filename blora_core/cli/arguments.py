"""What each subcommand takes."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, get_args

from ..errors import InputError
from ..requests.request import COMPOSITION, FINISH, OPTIONS, SAMPLING
from ..scripting.options import ALL_OPTIONS
from ..values.blocks import Block
from ..values.declaration import Option
from ..values.delivery import FORMATS
from ..values.layouts import Layout
from ..values.methods import METHODS
from ..values.training import B_LORA, FILE_METHODS

_FINISH = "The mini model chooses the colours, and a classic painter adds the detail."
_OWN = "default: the model's own"
_GROUPS = {
    COMPOSITION: "Of the source, or else of the content's picture.",
    SAMPLING: "The defaults are the model's own, or the method's.",
    FINISH: _FINISH,
}
GRID_OPTIONS = {name: option for name, option in OPTIONS.items() if option.group in (SAMPLING, FINISH)}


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
    unpack.add_argument("pack", type=Path, metavar="FILE.blora")
    _convert(command("convert", ".convert", "rewrite an adapter file for another tool", model=False))
    _grid(command("grid", ".grids", "draw every content in every style, as a sheet and its cells"))
    _grid(evaluate := command("evaluate", ".grids", "draw a grid and score its likeness to the pictures"))
    evaluate.add_argument("--method", nargs="+", action="extend", choices=METHODS, help="a column for each")
    command("doctor", ".doctor", "check this machine, and print a report to attach to a bug")
    worker = command("worker", ".processes", "take jobs from this machine's studio, with no page")
    worker.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)
    return parser


def _serve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="any other address turns on shared mode")
    parser.add_argument("--port", type=int, default=7860)
    parser.add_argument("--open", action="store_true", help="open the page in a browser")
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="work on this Ray cluster's GPUs, or its CPUs with --device cpu"
    )


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", nargs="+", type=Path, metavar="PICTURE", help="one to ten")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.safetensors")
    parser.add_argument("--steps", type=int, help=_OWN)
    parser.add_argument("--rank", type=int, help=_OWN)
    parser.add_argument("--lr", type=float, help=f"learning rate; {_OWN}")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--prompt", help="[v] stands for the trigger (default: A [v])")
    parser.add_argument("--method", choices=FILE_METHODS, default=B_LORA.name)
    parser.add_argument("--blocks", nargs="+", choices=[block.value for block in Block], help="default: W4 W5")


def _stylize(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.png|.jpg|.webp|.tif")
    _options(parser, ALL_OPTIONS)


def _batch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", nargs="+", type=Path, metavar="PICTURE_OR_FOLDER", help="up to 200 pictures")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--format", choices=FORMATS, default="png")
    _options(parser, {name: option for name, option in ALL_OPTIONS.items() if name != "source"})


def _pack(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.blora")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--starred", action="store_true", help="default: all results and studies")
    which.add_argument("--project", metavar="NAME")


def _convert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN.safetensors")
    parser.add_argument("out", type=Path, metavar="OUT.safetensors")
    parser.add_argument("--format", required=True, choices=get_args(Layout), help="kohya is for ComfyUI and A1111")
    parser.add_argument("--only", choices=["content", "style"], help="one half, since other tools apply all of a file")


def _grid(parser: argparse.ArgumentParser) -> None:
    pictures = ALL_OPTIONS["content"].help
    parser.add_argument("--content", required=True, nargs="+", action="extend", type=Path, metavar="X", help=pictures)
    parser.add_argument("--style", required=True, nargs="+", action="extend", type=Path, metavar="Y")
    parser.add_argument("--alpha", nargs="+", type=float, default=[1.0], metavar="A")
    parser.add_argument("--seed", nargs="+", type=int, default=[0], metavar="N")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    _options(parser, GRID_OPTIONS)


def _options(parser: argparse.ArgumentParser, options: Mapping[str, Option]) -> None:
    groups = {title: parser.add_argument_group(title, about) for title, about in _GROUPS.items()}
    for name, option in options.items():
        groups.get(option.group, parser).add_argument(f"--{name.replace('_', '-')}", **_argument(option))


def _argument(option: Option) -> dict[str, Any]:
    """The keywords for argparse. An option that is not given is None."""
    if option.kind is bool:
        action = argparse.BooleanOptionalAction if option.negatable else "store_true"
        return {"action": action, "default": None, "help": option.help}
    bounds = f", from {option.least:g} to {option.most:g}" if option.most else ""
    bare = f"; {option.bare:g} without a value" if option.bare else ""
    return {
        "action": "append" if option.repeats else "store",
        "type": option.kind,
        "choices": option.choices or None,
        "nargs": "?" if option.bare else None,
        "const": option.bare,
        "metavar": option.metavar,
        "help": f"{option.label}{bounds}{bare}. {option.help}",
    }
