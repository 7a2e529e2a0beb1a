"""`blora train` and `blora stylize`."""

from argparse import Namespace
from dataclasses import replace

from ..errors import InputError
from ..scripting.destination import check_destination, check_picture_destination
from ..scripting.execution import execute
from ..scripting.options import Options, Order
from ..scripting.session import draw
from ..store.files import without_system_files, write_atomically
from ..values import wording
from ..values.adapter import read_adapter
from ..values.methods import training_by
from ..values.picture import delivered
from ..values.training import Training
from .reporting import say, say_if_unfinished, started


def train(options: Namespace) -> None:
    pictures = without_system_files(options.pictures)
    check_destination(options.out, ".safetensors", pictures)
    with started(options) as studio:
        card = studio.intake.pictures(pictures, _training(options, studio.spec.profile.training))
        execute(studio, studio.plan.learning(card), options.device)
        write_atomically(options.out, replace(read_adapter(studio.library.path(card.key)), name=card.label).to_bytes())
        print(f"Wrote {options.out}. Its trigger is {card.origin.trigger}.")


def stylize(arguments: Namespace) -> None:
    options = Options.among(arguments)
    suffix = check_picture_destination(arguments.out, options.inputs)
    with started(arguments, options) as studio:
        order = Order(studio, options)
        recipe = order.recipe()
        say(*order.notes, *wording.advice(recipe))
        write_atomically(arguments.out, delivered(draw(studio, recipe, arguments.device), suffix))
        print(f"Wrote {arguments.out}: {recipe.main_text}")
        say_if_unfinished(studio, recipe)


def _training(options: Namespace, usual: Training) -> Training:
    """ConsisLoRA's file is its last phase's, which serves as a content and as a style."""
    method: str = "consislora-style" if options.method == "consislora" else options.method
    if options.blocks and method != "b-lora":
        raise InputError("Only B-LoRA takes --blocks. The other methods have their own.")
    chosen = {name: getattr(options, name) for name in ("steps", "rank", "lr", "seed", "prompt", "blocks")}
    return (usual if method == "b-lora" else training_by(method, usual)).overridden(**chosen)
