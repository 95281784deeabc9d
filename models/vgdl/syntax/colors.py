"""Colour names, and how they are drawn."""

import colorsys
import zlib
from collections.abc import Sequence

PALETTE = {
    "DARKBLUE": (20, 40, 140),
    "RED": (220, 40, 40),
    "GREEN": (30, 170, 60),
    "YELLOW": (250, 235, 50),
    "BLUE": (50, 100, 240),
    "ORANGE": (250, 140, 20),
    "PURPLE": (140, 50, 180),
    "PINK": (250, 150, 200),
    "BROWN": (130, 85, 40),
    "WHITE": (255, 255, 255),
    "GOLD": (215, 175, 30),
    "BLACK": (10, 10, 10),
    "LIGHTBLUE": (130, 200, 250),
    "LIGHTGREEN": (140, 235, 130),
    "LIGHTRED": (250, 110, 100),
    "LIGHTORANGE": (255, 195, 120),
    "DARKGREEN": (10, 95, 40),
    "DARKRED": (130, 15, 20),
    "DARKGRAY": (70, 70, 75),
    "GRAY": (130, 130, 135),
    "LIGHTGRAY": (185, 185, 190),
    "CYAN": (30, 225, 225),
    "MAGENTA": (230, 30, 210),
    "TEAL": (10, 130, 130),
    "OLIVE": (125, 130, 20),
    "LIME": (170, 250, 10),
    "LAVENDER": (190, 165, 245),
    "BEIGE": (215, 195, 155),
    "INDIGO": (70, 10, 125),
    "CORAL": (240, 90, 40),
    "MINT": (165, 250, 215),
    "PLUM": (120, 45, 90),
    "STEEL": (85, 120, 160),
}


def rgb(color: str) -> tuple[int, int, int]:
    """A name outside the palette gets a hue of its own, the same every time."""
    if color in PALETTE:
        return PALETTE[color]
    red, green, blue = colorsys.hsv_to_rgb(zlib.crc32(color.encode()) % 360 / 360, 0.7, 0.8)
    return int(255 * red), int(255 * green), int(255 * blue)


def make_distinct(colors: Sequence[str]) -> list[str]:
    """Replace missing and repeated colours: a player tells types apart by colour alone."""
    spare = (color for color in PALETTE if color not in colors)
    distinct: list[str] = []
    for color in colors:
        distinct.append(color if color and color not in distinct else next(spare))
    return distinct
