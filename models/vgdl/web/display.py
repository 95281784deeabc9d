"""What the page is told about a frame and about the agent's beliefs, as JSON values."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..observation import Observation
from ..syntax.colors import rgb
from ..syntax.game import AVATARS, CELL, Rule, SpriteType
from ..theory.beliefs import Beliefs, Line


def labels_of(colors: Iterable[str]) -> dict[str, str]:
    """A different short label for each colour, such as Re for red and DB for dark blue."""
    labels: dict[str, str] = {}
    for color in sorted(colors):
        rest = color.removeprefix("DARK").removeprefix("LIGHT")
        options = [color[0] + letter for letter in (color[1:].lower() if rest == color else rest)]
        options += [f"{color[0]}{len(labels)}"]
        labels[color] = next(label for label in options if label not in labels.values())
    return labels


def board_of(frame: Observation, labels: dict[str, str]) -> dict[str, Any]:
    """Only what a player may see. The avatar comes last, to be drawn on top."""
    you = frame.ids == frame.avatar
    sprites = [
        [frame.colors[n], int(frame.x[n]) / CELL, int(frame.y[n]) / CELL, bool(you[n])]
        for n in np.argsort(you, kind="stable")
    ]
    colors = {
        color: {"rgb": rgb(color), "label": labels[color]} for color in sorted({*frame.colors, *frame.held})
    }
    return {"shape": frame.shape, "sprites": sprites, "colors": colors, "held": frame.held}


def beliefs_by_color(beliefs: Beliefs) -> list[dict[str, Any]]:
    """Each statement goes under the first colour that it names, other than the player's."""
    game = beliefs.game

    def subject(line: Line) -> str:
        if isinstance(line, SpriteType):
            return line.color
        names = (line.actor, line.partner) if isinstance(line, Rule) else line.types
        types = [game[name] for name in names if name in game.index]
        return min(types, key=lambda sprite: sprite.cls in AVATARS).color if types else ""

    groups: dict[str, list[tuple[str, float]]] = {}
    for text, probability, line in beliefs.statements:
        groups.setdefault(subject(line), []).append((text, round(probability, 2)))
    untested = {game[name].color for name in beliefs.untested}
    return [
        {"color": color, "statements": rows, "untested": color in untested} for color, rows in groups.items()
    ]
