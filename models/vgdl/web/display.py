"""What the page is told about a frame and about the agent's beliefs, as JSON values."""

from collections.abc import Iterable
from typing import Any

from ..agent.match import Limits, Record
from ..engine.observation import Observation
from ..rules.grid import CELL
from ..syntax.colors import rgb
from ..syntax.game import Rule, SpriteType
from ..theory.beliefs import Beliefs, Line
from ..views.layers import Sightings, layers_of


def labels_of(colors: Iterable[str]) -> dict[str, str]:
    """A different short label for each colour, such as Re for red and DB for dark blue."""
    labels: dict[str, str] = {}
    for color in sorted(colors):
        rest = color.removeprefix("DARK").removeprefix("LIGHT")
        options = [color[0] + letter for letter in (color[1:].lower() if rest == color else rest)]
        options += [f"{color[0]}{len(labels)}"]
        labels[color] = next(label for label in options if label not in labels.values())
    return labels


def scene_of(
    frame: Observation, record: Record, sightings: Sightings, palette: Iterable[str], limits: Limits
) -> dict[str, Any]:
    """Only what a player may see. The record's last attempt is the one that `frame` belongs to."""
    labels, attempt = labels_of(palette), record.attempts[-1]
    ids, x, y = frame.ids.tolist(), (frame.x / CELL).tolist(), (frame.y / CELL).tolist()
    layers = layers_of(frame, sightings.movers)
    return {
        "board": {
            "shape": frame.shape,
            "sprites": [[frame.colors[n], x[n], y[n], ids[n] == frame.avatar, chip] for n, chip in layers],
            "colors": {color: {"rgb": rgb(color), "label": labels[color]} for color in sightings.colors},
            "held": frame.held,
        },
        "level": attempt.level + 1,
        "levels": record.levels,
        "lives": record.lives - record.lives_lost,
        "score": attempt.score,
        "frame": frame.time,
        "frames_left": limits.max_frames - frame.time,
        "outcome": attempt.outcome if frame.over else None,
        "finished": record.finished,
    }


def beliefs_by_color(beliefs: Beliefs) -> list[dict[str, Any]]:
    """Each statement goes under the first colour that it names, other than the player's. Hearsay gets no number."""
    game = beliefs.game

    def subject(line: Line) -> str:
        if isinstance(line, SpriteType):
            return line.color
        names = (line.actor, line.partner) if isinstance(line, Rule) else line.types
        types = [game[name] for name in names if name in game.index]
        return min(types, key=lambda sprite: sprite.name in game.avatars).color if types else ""

    groups: dict[str, list[tuple[str, float | None]]] = {}
    for text, probability, line, hearsay, rival in beliefs.statements:
        groups.setdefault(subject(line), []).append((text, None if hearsay else round(probability, 2)))
        if rival and not hearsay:
            groups[subject(line)].append((f"Or: {rival[0]}", round(rival[1], 2)))
    untested = {game[name].color for name in beliefs.untested}
    return [
        {"color": color, "statements": rows, "untested": color in untested} for color, rows in groups.items()
    ]
