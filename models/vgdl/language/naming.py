"""Which of a game's colours a writer means by a name."""

import re
from collections.abc import Collection, Sequence

from ..syntax.colors import PALETTE

SHADES = {"light": "light", "pale": "light", "lighter": "light", "bright": "light", "lite": "light"}
SHADES |= {"dark": "dark", "deep": "dark", "darker": "dark", "sky": "light", "baby": "light", "neon": "light"}
# What else a writer may mean by a name that the game does not have, the likeliest first.
_LOOKALIKES = {
    name: others.split()
    for name, others in {
        "yellow": "gold lightorange",
        "gold": "yellow lightorange orange",
        "orange": "coral gold",
        "lightorange": "beige coral",
        "red": "coral",
        "lightred": "pink coral",
        "pink": "lightred magenta",
        "purple": "indigo plum lavender magenta",
        "lightpurple": "lavender",
        "darkpurple": "indigo plum",
        "green": "lime olive mint",
        "lightgreen": "lime mint",
        "darkgreen": "olive teal",
        "blue": "cyan steel",
        "lightblue": "cyan steel",
        "brown": "darkred beige",
        "lightbrown": "beige",
        "black": "darkgray",
        "darkgray": "black",
        "white": "lightgray",
        "cyan": "lightblue teal",
        "teal": "cyan lightblue",
        "magenta": "pink purple",
        "lime": "lightgreen green",
        "mint": "lightgreen",
        "olive": "darkgreen green",
        "lavender": "purple",
        "indigo": "purple",
        "plum": "purple",
        "beige": "lightorange brown",
        "coral": "lightred orange",
        "violet": "purple lavender indigo",
        "lilac": "lavender purple",
        "navy": "darkblue blue",
        "aqua": "cyan lightblue",
        "turquoise": "cyan teal lightblue",
        "maroon": "darkred brown red",
        "crimson": "red darkred",
        "scarlet": "red",
        "salmon": "lightred coral pink",
        "peach": "lightorange pink",
        "tan": "beige lightorange brown",
        "amber": "gold orange",
        "mustard": "gold yellow",
        "fuchsia": "magenta pink",
        "silver": "lightgray gray",
    }.items()
}
COLOR_WORDS = frozenset({color.lower() for color in PALETTE} | set(_LOOKALIKES))


def name_of(color: str) -> str:
    """A game's colour as it appears among a message's words."""
    return re.sub(r"[\W_]", "", color.casefold()).replace("grey", "gray")


def _hue(name: str) -> str:
    return re.sub(r"^(light|dark)", "", name)


def meanings(name: str, colors: Sequence[str], named: Collection[str]) -> dict[str, float]:
    """How likely each colour is to be the one meant. The first of `colors` is the player's.

    A colour that the message calls by its own name elsewhere is not taken to be meant by another.
    """
    own = {name_of(color): color for color in colors}
    if name in own:
        return {own[name]: 1.0}
    free = {other: color for other, color in own.items() if other not in named and color != colors[0]}
    shades = [other for other in free if _hue(other) == _hue(name) and _hue(name) in (name, other)]
    if shades:
        return {free[other]: 0.95 / len(shades) ** 0.5 for other in shades}
    for other in _LOOKALIKES.get(name, _LOOKALIKES.get(_hue(name), [])):
        if other in free:
            return {free[other]: 0.95}
    return {colors[0]: 1.0} if _hue(name) == _hue(name_of(colors[0])) else {}
