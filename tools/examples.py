"""Draws the example pictures in `assets/examples`: three subjects and three styles."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageOps

SIDE = 2048  # Twice the size that is saved, for smooth edges.


class Canvas:
    """Drawing in hundredths of the side."""

    def __init__(self, top: str, bottom: str) -> None:
        self.picture = ImageOps.colorize(Image.linear_gradient("L").resize((SIDE, SIDE)), top, bottom)
        self.draw = ImageDraw.Draw(self.picture, "RGBA")

    def polygon(self, colour: str, *points: float) -> None:
        self.draw.polygon(_scaled(points), colour)

    def oval(self, colour: str, x: float, y: float, across: float, down: float) -> None:
        self.draw.ellipse(_scaled([x - across, y - down, x + across, y + down]), colour)

    def line(self, colour: str, width: float, *points: float) -> None:
        self.draw.line(_scaled(points), colour, round(width * SIDE / 100), joint="curve")


def _scaled(values: Sequence[float]) -> list[float]:
    return [value * SIDE / 100 for value in values]


def _arc(x: float, y: float, radius: float, start: float, end: float) -> list[float]:
    angles = [start + (end - start) * step / 40 for step in range(41)]
    return [value for angle in angles for value in (x + radius * math.cos(angle), y + radius * math.sin(angle))]


def cat() -> Image.Image:
    canvas, fur = Canvas("#f3e6d0", "#e0c9a6"), "#33302f"
    canvas.polygon("#b98f66", 0, 86, 100, 86, 100, 100, 0, 100)
    canvas.line(fur, 7, *_arc(68, 68, 17, -0.9, 1.7))
    canvas.oval(fur, 46, 68, 22, 24)
    canvas.oval("#f7f1e8", 46, 68, 8, 14)
    canvas.oval(fur, 46, 35, 20, 16)
    for side in (-1, 1):
        canvas.polygon(fur, 46 + side * 19, 32, 46 + side * 19, 8, 46 + side * 3, 21)
        canvas.polygon("#c98a86", 46 + side * 16, 23, 46 + side * 17, 13, 46 + side * 10, 19)
        canvas.oval("#ecd75a", 46 + side * 9, 34, 4.5, 3.8)
        canvas.oval("#141212", 46 + side * 9, 34, 1.1, 3.2)
        canvas.oval("#f7f1e8", 46 + side * 9, 89, 6, 3.5)
        for slope in (-2, 1, 4):
            canvas.line("#f7f1e8", 0.25, 46 + side * 5, 43, 46 + side * 18, 42 + slope)
    canvas.polygon("#e09a96", 44, 40, 48, 40, 46, 43)
    return canvas.picture


def sailboat() -> Image.Image:
    canvas = Canvas("#39669c", "#9fb9cc")
    canvas.oval("#fff2c4", 84, 17, 9, 9)
    canvas.polygon("#17344f", 0, 76, 100, 76, 100, 100, 0, 100)
    canvas.polygon("#fffaf0", 48, 8, 48, 66, 12, 66)
    canvas.polygon("#fbe9cf", 53, 20, 53, 66, 84, 66)
    canvas.line("#3a2618", 1.5, 50.5, 6, 50.5, 72)
    canvas.polygon("#d9583c", 12, 71, 88, 71, 74, 85, 26, 85)
    for _ in range(26):
        canvas.line("#7fa6c2", 0.5, *_arc(random.uniform(0, 100), random.uniform(84, 97), 3, 0.6, 2.5))
    return canvas.picture


def teapot() -> Image.Image:
    canvas, china = Canvas("#20302c", "#3f554b"), "#f2ece0"
    canvas.polygon("#6d4528", 0, 78, 100, 78, 100, 100, 0, 100)
    canvas.oval("#00000055", 52, 84, 32, 5)
    canvas.line(china, 6, *_arc(76, 54, 14, -2, 2))
    canvas.polygon(china, 30, 72, 15, 60, 5, 34, 14, 35, 21, 49, 32, 52)
    canvas.oval(china, 50, 58, 27, 26)
    canvas.oval("#d9d0bd", 50, 34, 14, 5)
    canvas.oval(china, 50, 27, 4.5, 4.5)
    for petal in range(6):
        canvas.oval("#5f8fc4", 50 + 6 * math.cos(petal * math.pi / 3), 59 + 6 * math.sin(petal * math.pi / 3), 3, 3)
    return canvas.picture


def _shade(colours: Sequence[str], light: float) -> str:
    return colours[min(max(round((light + random.gauss(0, 0.08)) * (len(colours) - 1)), 0), len(colours) - 1)]


def night_swirls() -> Image.Image:
    canvas, colours = Canvas("#0a1440", "#13276b"), ("#0a1238", "#15297a", "#2450ae", "#4f8bd6", "#a9d0ee", "#fdf3c0")
    for _ in range(5000):
        x, y = random.uniform(-5, 105), random.uniform(-5, 105)
        eye = min(((30, 32, 26), (74, 68, 20)), key=lambda eye: math.hypot(x - eye[0], y - eye[1]) / eye[2])
        radius, angle = math.hypot(x - eye[0], y - eye[1]), math.atan2(y - eye[1], x - eye[0])
        stroke = _arc(eye[0], eye[1], radius, angle, angle + 6 / (radius + 2))
        canvas.line(_shade(colours, 1.1 - 0.6 * radius / eye[2]), 0.9, *stroke)
    return canvas.picture


def ember_mosaic() -> Image.Image:
    canvas, colours = Canvas("#4a1208", "#2e0906"), ("#5a0b0e", "#9c1a17", "#d6401c", "#f07c24", "#f9b544", "#ffe6a0")
    for ring in range(24):
        tiles = max(1, round(ring * 6.3))
        for tile in range(tiles):
            start, end = ((tile + edge) * 2 * math.pi / tiles for edge in (0.05, 0.95))
            corners = [*_arc(50, 55, ring * 3.6 + 1.6, start, end), *_arc(50, 55, max(ring * 3.6 - 1.6, 0), end, start)]
            canvas.polygon(_shade(colours, 1.15 - ring / 16), *corners)
    return canvas.picture


def forest_wash() -> Image.Image:
    canvas = Canvas("#f1f6dc", "#cfe6b4")
    for depth, colour in enumerate(("#a9d08e", "#6fb06f", "#3a8557", "#14503a")):
        ground = 42 + depth * 17
        for _ in range(34):
            x, height = random.uniform(-5, 105), random.uniform(10, 22)
            for tier in (0, 0.3, 0.6):
                y, reach = ground - height * tier + 3 * math.sin(x / 14 + depth), height * (0.3 - tier / 4)
                canvas.polygon(f"{colour}88", x - reach, y, x + reach, y, x, y - height / 2)
        canvas.polygon(f"{colour}cc", 0, ground - 3, 100, ground - 3, 100, 100, 0, 100)
    return canvas.picture.effect_spread(7).filter(ImageFilter.GaussianBlur(2))


if __name__ == "__main__":
    drawings: list[Callable[[], Image.Image]] = [cat, sailboat, teapot, night_swirls, ember_mosaic, forest_wash]
    for drawing in drawings:
        random.seed(0)
        drawing().reduce(2).save(Path("assets/examples") / f"{drawing.__name__.replace('_', '-')}.jpg", quality=88)
