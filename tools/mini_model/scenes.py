"""The mini model's endless training set: a field of light and dark, coloured through a palette."""

import math

import torch
from PIL import ImageColor
from torch import Tensor
from torch.nn import functional as F

SHAPES = ("circle", "square", "triangle", "ring", "cross", "star")
PALETTES = {  # Dark to light.
    "gold": ("#3a2300", "#a8700c", "#eab92e", "#fff3b0"),
    "wood": ("#24130a", "#633a1d", "#a06c3e", "#d9b382"),
    "glass": ("#3f7c8c", "#86c3cf", "#c4ebee", "#f6ffff"),
    "wool": ("#85766a", "#bfb0a0", "#e3d8c8", "#fffaf0"),
    "steel": ("#10151c", "#46525f", "#8f9dab", "#e2eaf2"),
    "red": ("#2b0206", "#94101c", "#e8453c", "#ffc9b8"),
    "green": ("#04200d", "#17702f", "#5cbc4a", "#dcf7b8"),
    "blue": ("#050d38", "#1440a8", "#4690ea", "#c9ecff"),
    "sunset": ("#24104a", "#a32a78", "#f7783c", "#ffe08a"),
}
GREY = ("#202020", "#606060", "#a0a0a0", "#e0e0e0")
LUMA = torch.tensor([0.299, 0.587, 0.114])


def palette(colours: tuple[str, ...]) -> Tensor:
    """(4, 3) in 0..1."""
    return torch.tensor([ImageColor.getrgb(colour) for colour in colours]) / 255


def random_palettes(count: int) -> Tensor:
    """(count, 4, 3): rising in brightness, around one hue or several, from grey to vivid."""
    dark, light = torch.rand(count, 1) ** 2 * 0.6, 1 - torch.rand(count, 1) ** 2 * 0.55
    rise = F.pad((torch.rand(count, 3) + 0.15).cumsum(1), (1, 0))
    brightness = dark + (light - dark).clamp(min=0.15) * rise / rise[:, -1:]
    tint = torch.randn(count, 1, 3) + torch.randn(count, 4, 3) * torch.rand(count, 1, 1)
    tint = (tint - (tint @ LUMA)[..., None]) * torch.rand(count, 1, 1) * 0.3
    return (brightness[..., None] + tint).clamp(0, 1)


def random_fields(count: int, size: int) -> Tensor:
    """(count, size, size), standardised: a dozen ellipses and boxes over smooth noise."""
    field = _smooth_noise(count, size, cells=3)
    for layer in range(12):
        x, y = _coordinates(size, shift=torch.rand(2, count, 1, 1) * 1.8 - 0.9)
        turn = torch.rand(count, 1, 1) * math.pi
        radii = (torch.rand(2, count, 1, 1) * 0.85 + 0.15) * (0.9 - 0.06 * layer)
        u, v = (x * turn.cos() + y * turn.sin()) / radii[0], (y * turn.cos() - x * turn.sin()) / radii[1]
        reach = torch.where(torch.rand(count, 1, 1) < 0.6, u.hypot(v), u.abs().maximum(v.abs()))
        field = field.lerp(torch.randn(count, 1, 1), _inside((reach - 1) * radii.amin(0), size))
    grain = _smooth_noise(count, size, cells=8) + 0.7 * _smooth_noise(count, size, cells=16)
    field = field + grain * torch.rand(count, 1, 1) * 0.45
    return (field - field.mean((1, 2), keepdim=True)) / field.std((1, 2), keepdim=True)


def shape_fields(size: int) -> Tensor:
    """(shapes, size, size): each of `SHAPES`, light on dark."""
    x, y = (axis[0] for axis in _coordinates(size, shift=torch.zeros(2, 1, 1, 1)))
    radius, box = x.hypot(y), x.abs().maximum(y.abs())
    distances = {
        "circle": radius - 0.62,
        "square": box - 0.56,
        "triangle": (x.abs() * 0.87 - y * 0.5 - 0.36).maximum(y - 0.56),
        "ring": (radius - 0.56).abs() - 0.17,
        "cross": (x.abs().minimum(y.abs()) - 0.2).maximum(box - 0.74),
        "star": radius - 0.3 - 0.55 * ((torch.atan2(x, -y) * 2.5 / math.pi) % 1 * 2 - 1).abs() ** 1.5,
    }
    return torch.stack([_inside(distances[shape], size) for shape in SHAPES]) * 2.2 - 0.9


def paint(fields: Tensor, palettes: Tensor) -> Tensor:
    """(count, 3, size, size) in -1..1. The four colours sit at -1.8, -0.6, 0.6 and 1.8 of the field."""
    place = (fields / 1.2 + 1.5).clamp(0, 3)
    share = (1 - (place[..., None] - torch.arange(4)).abs()).clamp(min=0)
    return torch.einsum("nhwk,nkc->nchw", share, palettes) * 2 - 1


def _coordinates(size: int, shift: Tensor) -> tuple[Tensor, Tensor]:
    axis = (torch.arange(size) + 0.5) * 2 / size - 1
    return axis[None, None, :] - shift[0], axis[None, :, None] - shift[1]


def _inside(distance: Tensor, size: int) -> Tensor:
    return (0.5 - distance * size / 2).clamp(0, 1)


def _smooth_noise(count: int, size: int, cells: int) -> Tensor:
    return F.interpolate(torch.randn(count, 1, cells, cells), size, mode="bicubic")[:, 0]
