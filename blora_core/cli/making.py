"""`blora train` and `blora stylize`."""

from argparse import Namespace

from ..errors import InputError
from ..scripting.destination import check_destination, check_picture_destination
from ..scripting.execution import execute
from ..scripting.options import Options
from ..scripting.session import draw
from ..store.files import without_system_files, write_atomically
from ..values.delivery import in_format
from ..values.training import B_LORA, FILE_METHODS, Training
from .reporting import say, say_if_unfinished, started


def train(options: Namespace) -> None:
    pictures = without_system_files(options.pictures)
    check_destination(options.out, ".safetensors", pictures)
    with started(options) as studio:
        card = studio.intake.pictures(pictures, _training(options, studio.spec.profile.training))
        say(card.left_out)
        execute(studio, studio.plan.learning(card), options.device)
        write_atomically(options.out, studio.files.adapter(card.key).to_bytes())
        print(f"Wrote {options.out}. Its trigger is {card.origin.trigger}.")


def stylize(arguments: Namespace) -> None:
    options = Options.among(arguments)
    suffix = check_picture_destination(arguments.out, options.inputs)
    with started(arguments, options) as studio:
        result = draw(studio, options, arguments.device, say)
        write_atomically(arguments.out, in_format(studio.files.path(result.key), suffix))
        print(f"Wrote {arguments.out}: {result.recipe.main_text}")
        say_if_unfinished(studio, result.recipe)


def _training(options: Namespace, usual: Training) -> Training:
    method = FILE_METHODS[options.method]
    if options.blocks and method != B_LORA:
        raise InputError("Only B-LoRA takes --blocks. The other methods have their own.")
    chosen = {name: getattr(options, name) for name in ("steps", "rank", "lr", "seed", "prompt", "blocks")}
    return (usual if method == B_LORA else method.settings(usual)).overridden(**chosen)
