"""The way between the Create tab's controls and a `Request`."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, get_args

from blora_core.errors import InputError
from blora_core.requests.request import OPTIONS, Picture, Request
from blora_core.values.blocks import Block
from blora_core.values.framing import RATIOS
from blora_core.values.methods import DEFAULT_METHOD, METHODS
from blora_core.values.prompts import compose
from blora_core.values.recipe import KEEP_COLOURS, random_seed
from blora_core.values.settings import Profile
from blora_core.values.source import KEEP_LAYOUT
from blora_core.values.training import Training

from ..runtime.workspace import Role
from .form import ORIGINAL, PLAIN_OPTIONS, STRENGTH_CONTROLS, shown_value, typed_value

Values = dict[str, Any]  # By the control's name.
# What a chip says for each control that is folded away.
_CHIPS = {
    **{
        name: f"{OPTIONS[name].label} {{}}"
        for name in (*PLAIN_OPTIONS, "preset", "content_alpha", "keep_colours", "seed", "size")
    },
    **{block.value: f"{block}: {{}}" for block in Block},
    "exact": "Words exactly as typed",
    "finish": "No finish",
    "train_steps": "Learn for {} steps",
    "rank": "Learn at rank {}",
    "lr": "Learn at rate {}",
}


def request_of(values: Values, slots: Mapping[Role, Picture], extras: Request) -> Request:
    """What the controls and the slots ask for."""
    photo = slots.get("content")
    subject = {"source": photo} if photo and is_as_is(values, photo) else {"content": photo}
    strengths = {role: values[control] for role, control in STRENGTH_CONTROLS.items() if role in slots}
    more = len(extras.styles) if len(strengths) == 2 else 0
    return extras.but(
        **subject,
        styles=[*(slots[role] for role in strengths), *extras.styles[:more]],
        alpha=[*strengths.values(), *extras.alpha[:more]],
        **{"prompt" if values["exact"] else "words": values["words"]},
        block_prompt=extras.block_prompt | {block: values[block] for block in Block if values[block].strip()},
        keep_colours=values["keep_colours"] if values["keep"] else 0,
        keep_layout=values["keep_layout"] if photo or extras.source else None,
        seed=_seed(values["seed"]),
        size=values["size"].strip() or (values["ratio"] if values["ratio"] in RATIOS else ""),
        width=values["width"].strip().removesuffix("px") or None,
        no_finish=not values.get("finish", True),
        **{name: values[name] for name in _AS_THEY_ARE if name in values},
        **{name: typed_value(OPTIONS[name], values[name]) for name in PLAIN_OPTIONS},
    )


_AS_THEY_ARE = ("content_alpha", "preset", "brush", "draft")


def values_of(request: Request) -> Values:
    """The controls that ask for this. With `slots_of` and `extras_of`, it is the inverse of `request_of`."""
    usual_layout = KEEP_LAYOUT if request.source else 0
    values: Values = {name: getattr(request, name) for name in _AS_THEY_ARE}
    values |= {name: shown_value(getattr(request, name)) for name in (*PLAIN_OPTIONS, "seed", "width")}
    values |= {block.value: request.block_prompt.get(block, "") for block in Block}
    values |= dict(zip(STRENGTH_CONTROLS.values(), request.strengths, strict=False))
    return values | {
        "words": request.words or request.prompt,
        "exact": bool(request.prompt) and compose(request.prompt, content=True, style=True) != request.prompt,
        "keep": bool(request.keep_colours),
        "keep_colours": request.keep_colours or KEEP_COLOURS,
        "keep_layout": usual_layout if request.keep_layout is None else request.keep_layout,
        "as_is": bool(request.source and not request.content),
        "ratio": request.size if request.size in RATIOS else ORIGINAL,
        "size": "" if request.size in RATIOS else request.size,
        "brush": request.brush or 1,
        "finish": not request.no_finish,
        "count": 1,
    }


def slots_of(request: Request) -> dict[Role, Picture | None]:
    return dict(zip_longest(get_args(Role), [request.content or request.source, *request.styles[:2]]))


def extras_of(request: Request) -> Request:
    """The part of a request that neither a control nor a slot can hold."""
    names = ("variation", "edges", "redraw", "across", "down", "tiled", "aligned_with", "controlnet", "drawn_before")
    return Request(
        source=request.source if request.content else None,
        styles=request.styles[2:],
        alpha=tuple(request.strengths[2:]),
        block_prompt={block: text for block, text in request.block_prompt.items() if not text.strip()},
        **{name: getattr(request, name) for name in names},
    )


def training_of(values: Values, profile: Profile) -> Training:
    return profile.training.overridden(steps=values["train_steps"], rank=values["rank"], lr=values["lr"])


def is_as_is(values: Values, photo: Picture) -> bool:
    return bool(values["as_is"] and photo.views)


def chips(values: Values, defaults: Values) -> dict[str, str]:
    """By control, each folded setting that is not at its default."""
    shown = values | {"method": METHODS.get(values["method"], DEFAULT_METHOD).label}
    changed = (name for name in _CHIPS if name in values and values[name] != defaults[name])
    return {name: _CHIPS[name].format(shown[name]) for name in changed}


def _seed(typed: str) -> str | int:
    if typed.strip() and not typed.strip().isdecimal():
        raise InputError("The seed must be a whole number, or empty for a new one each time.")
    return typed.strip() or random_seed()
