"""Which of a game's colours a writer means by a name."""

import re
from collections.abc import Collection, Sequence

from ...syntax.colors import PALETTE

SHADES = dict.fromkeys(("light", "lighter", "lite", "pale", "bright", "sky", "baby", "neon"), "light")
SHADES |= dict.fromkeys(("dark", "darker", "deep"), "dark")
# What a writer may mean by a name that the game lacks. The colours after "/" would be a slip.
_LOOKALIKES = {
    "red": "lightred darkred / coral",
    "green": "lightgreen darkgreen lime olive mint / teal",
    "blue": "lightblue darkblue cyan steel / teal indigo",
    "orange": "lightorange coral / gold",
    "gray": "lightgray darkgray / steel",
    "purple": "indigo plum lavender / magenta",
    "yellow": "gold / lightorange lime",
    "gold": "yellow / lightorange orange",
    "pink": "magenta / lightred coral",
    "brown": "/ darkred beige",
    "black": "/ darkgray",
    "white": "/ lightgray",
    "lightred": "coral / red pink",
    "darkred": "/ red brown plum",
    "lightgreen": "lime mint / green",
    "darkgreen": "olive / green teal",
    "lightblue": "cyan / blue steel",
    "darkblue": "/ blue indigo",
    "lightorange": "/ orange beige",
    "darkorange": "orange coral",
    "lightgray": "/ gray white",
    "darkgray": "/ gray black",
    "lightpurple": "lavender / purple",
    "darkpurple": "indigo plum purple",
    "lightbrown": "beige brown",
    "darkyellow": "gold / yellow olive",
    "darkpink": "magenta pink",
    "cyan": "lightblue / teal",
    "teal": "/ cyan lightblue",
    "magenta": "/ pink purple",
    "lime": "lightgreen / green",
    "mint": "lightgreen",
    "olive": "/ darkgreen green",
    "lavender": "/ purple",
    "indigo": "/ purple darkblue",
    "plum": "/ purple",
    "beige": "/ lightorange brown",
    "coral": "lightred / orange",
    "violet": "purple / lavender indigo",
    "lilac": "lavender / purple",
    "navy": "darkblue / blue",
    "aqua": "cyan / lightblue teal",
    "turquoise": "cyan teal / lightblue",
    "maroon": "darkred / plum brown red",
    "burgundy": "darkred plum",
    "crimson": "red / darkred",
    "scarlet": "red",
    "salmon": "lightred coral / pink",
    "rose": "pink / lightred",
    "peach": "lightorange / pink",
    "tan": "beige / lightorange brown",
    "cream": "beige / white",
    "ivory": "white / beige",
    "chocolate": "brown",
    "emerald": "green",
    "azure": "blue / lightblue",
    "amber": "gold / orange",
    "lemon": "yellow",
    "tangerine": "orange",
    "mustard": "gold / yellow",
    "fuchsia": "magenta / pink",
    "silver": "lightgray gray",
    "charcoal": "darkgray black",
    "slate": "steel / gray darkgray",
}
COLOR_WORDS = frozenset({color.lower() for color in PALETTE} | set(_LOOKALIKES))
NEAR = 0.95  # the chance that a near name means the only colour that it fits
SLIP, EARLY_SLIP = 0.75, 0.4  # the same for a slip, and for one where the right colour may yet appear


def name_of(color: str) -> str:
    """A game's colour as it appears among a message's words."""
    return re.sub(r"[\W_]", "", color.casefold()).replace("grey", "gray")


def hue_of(name: str) -> str:
    return re.sub(r"^(light|dark)", "", name)


def meanings(
    name: str, colors: Sequence[str], named: Collection[str], complete: bool = True
) -> dict[str, float]:
    """How likely each colour is to be the one meant. `colors` has the player's first, and all if `complete`.

    A colour that the message calls by its own name elsewhere is not taken to be meant by another.
    """
    own = {name_of(color): color for color in colors}
    if name in own:
        return {own[name]: 1.0}
    free = {other: color for other, color in own.items() if other not in named and color != colors[0]}
    near, _, slips = _LOOKALIKES.get(name, hue_of(name)).partition("/")
    for options, share in ((near.split(), NEAR), (slips.split(), SLIP if complete else EARLY_SLIP)):
        if found := [free[other] for other in options if other in free]:
            return dict.fromkeys(found, share / len(found))
    return {colors[0]: 1.0} if fits(name, colors[0]) else {}


def fits(name: str, color: str) -> bool:
    """Whether anyone might call the colour so."""
    return hue_of(name) == hue_of(name_of(color)) or name_of(color) in _LOOKALIKES.get(name, "").split()
