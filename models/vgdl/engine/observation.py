"""The boundary between a game and a player: an `Observation` is all that crosses it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..rules.dialects import COLAS
from ..rules.grid import Action


@dataclass(frozen=True, eq=False)
class Observation:
    """What a player sees in one frame. Sprites come in order of id; positions are in hundredths of a cell."""

    time: int
    shape: tuple[int, int]  # the board's width and height, in cells
    ids: np.ndarray
    colors: tuple[str, ...]
    x: np.ndarray
    y: np.ndarray
    avatar: int | None  # the id of the sprite that the keys control
    held: dict[str, int] = field(default_factory=dict)  # by colour; only the counts that are not 0
    reward: float = 0
    won: bool = False
    lost: bool = False
    cut_off: bool = False

    @property
    def over(self) -> bool:
        return self.won or self.lost or self.cut_off

    def sharing(self, earlier: "Observation") -> "Observation":
        """The same, holding the earlier frame's arrays where they are equal, so that an episode stays small."""
        same = [
            name for name in ("ids", "x", "y") if np.array_equal(getattr(self, name), getattr(earlier, name))
        ]
        same += ["colors"] * (self.colors == earlier.colors)
        return replace(self, **{name: getattr(earlier, name) for name in same})


class KeyEvent(NamedTuple):
    """A person's key going down or coming up, at a time in seconds since 1970."""

    key: Action
    down: bool
    time: float


@dataclass
class Episode:
    """One attempt at one level. `actions[t]` led from `frames[t]` to `frames[t + 1]`."""

    game: str
    level: int
    seed: int
    frames: list[Observation]
    actions: list[Action] = field(default_factory=list)
    frames_per_key: int | None = None  # if it was recorded
    # For a person's play, by frame: when it was sent to the screen, and the keys that came in before it.
    times: list[float] = field(default_factory=list)
    keys: list[tuple[KeyEvent, ...]] = field(default_factory=list)
    dialect: str = COLAS.name
