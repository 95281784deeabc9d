"""Playing a game on the jitted engine, one frame at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ppl.errors import InputError

from ..rules.grid import CELL, Action, unpack
from ..syntax.game import MAX_SPRITES, Game, points
from ..syntax.lines import suggestion
from . import compiled
from .encoding import ONE_POINT
from .observation import Observation
from .size import FIRST_ROW, Size
from .world import FULL, LAP, LOST, WON


class Session:
    """One episode. When a table fills, it grows, and the episode so far is played again."""

    def __init__(self, game: Game, level: int = 0, seed: int = 0, max_frames: int | None = None) -> None:
        if not 0 <= level < len(game.levels):
            raise InputError(
                f"{game.name} has levels 0 to {len(game.levels) - 1}, so there is no level {level}"
            )
        self._level: Any = level
        self._max_frames = max_frames
        self._adopt(game := game.at(level), game.shape(level), seed)
        self._restart(compiled.level_size(game, level))
        self._read()

    @classmethod
    def midway(cls, game: Game, shape: tuple[int, int], size: Size, state: Any, seed: int) -> "Session":
        """From a state that no level led to. Its tables cannot grow."""
        session = cls.__new__(cls)
        session._level, session._max_frames = None, None
        session._adopt(game, shape, seed)
        session._size, session._layout, session._state = size, compiled.layout(size), np.array(state)
        session._state[session._layout.seed.start] = session._seed
        session._read()
        return session

    def _adopt(self, game: Game, shape: tuple[int, int], seed: int) -> None:
        self._game, self._shape = game, shape
        self._seed = np.uint32(seed % 2**32).view(np.int32)
        self._program = compiled.compile_game(game)
        self._colors = np.array([sprite.color for sprite in game.types], object)
        self._is_avatar = np.array([name in game.avatars for name in game.index])
        self._actions: list[int] = []
        self._held, self._holder = dict.fromkeys(game.resources, 0), 0
        self._reward: float = 0

    def _restart(self, size: Size) -> None:
        self._size, self._layout = size, compiled.layout(size)
        scene = compiled.level_scene(self._game, self._level, size)
        self._state = compiled.start(size, self._program, scene, self._seed)
        for action in self._actions:
            self._advance(action)

    def _advance(self, action: int) -> None:
        self._state = compiled.advance(self._size, self._program, self._state, np.int32(action))

    def _register(self, name: str) -> int:
        return int(self._state[getattr(self._layout, name).start])

    @property
    def _score(self) -> float:
        return points(self._register("score") + self._register("fraction") / ONE_POINT)

    def _read(self) -> None:
        state, layout = self._state, self._layout
        rows = FIRST_ROW + np.flatnonzero(
            layout.doomed.of(state)[FIRST_ROW : self._register("rows_used")] == 0
        )
        rows = rows[np.argsort(layout.serial.of(state)[rows], kind="stable")]
        self._ids, self._kinds = layout.serial.of(state)[rows], layout.kind.of(state)[rows]
        self._x, self._y = unpack(layout.pos.of(state)[rows])
        if layout.dialect.keeps_outside:
            across, down = unpack(layout.laps.of(state)[rows])
            self._x, self._y = self._x + across * LAP, self._y + down * LAP
        avatars = np.flatnonzero(self._is_avatar[self._kinds])
        self._avatar = int(self._ids[avatars[0]]) if len(avatars) else None
        # Where gifts count at once, so do those in the frame of the avatar's death.
        if holder := rows[avatars[0]] if len(avatars) else self._holder * layout.dialect.at_once:
            self._held = {
                name: int(c.of(state)[holder]) for name, c in zip(self._held, layout.holdings, strict=False)
            }
        self._holder = holder if len(avatars) else 0

    def step(self, action: int | str) -> Observation:
        score, action = self._score, parse_action(action)
        self._actions.append(action)
        self._advance(action)
        while self._register("status") == FULL and self._size.rows < MAX_SPRITES and self._level is not None:
            self._restart(self._size._replace(rows=4 * self._size.rows))
        if self._register("status") == FULL:
            raise InputError(
                f"{self._game.name}, level {self._level}, frame {len(self._actions)}: the game passed the limit"
                f" of {MAX_SPRITES:,} sprites, or of as many contacts in one frame"
            )
        self._reward = points(self._score - score)
        self._read()
        return self.observe()

    def observe(self) -> Observation:
        time, status = self._register("time"), self._register("status")
        ids, kinds, x, y, (width, height) = self._ids, self._kinds, self._x, self._y, self._shape
        if self._layout.dialect.keeps_outside:
            shown = (x > -CELL) & (y > -CELL) & (x < width * CELL) & (y < height * CELL)
            ids, kinds, x, y = ids[shown], kinds[shown], x[shown], y[shown]
        return Observation(
            time,
            self._shape,
            ids,
            tuple(self._colors[kinds].tolist()),
            x,
            y,
            self._avatar if len(ids) == len(self._ids) or self._avatar in ids else None,
            {self._game[name].color: count for name, count in self._held.items() if count},
            self._reward,
            won=status == WON,
            lost=status == LOST,
            cut_off=status not in (WON, LOST) and self._max_frames is not None and time >= self._max_frames,
        )

    def frame(self) -> dict[str, Any]:
        """The state by type name, which is more than a player may see."""
        sprites: dict[str, list[list[float]]] = {sprite.name: [] for sprite in self._game.types}
        for kind, x, y in sorted(zip(self._kinds.tolist(), self._x.tolist(), self._y.tolist(), strict=True)):
            sprites[self._game.types[kind].name].append([x / CELL, y / CELL])
        status = self._register("status")
        return {
            "sprites": sprites,
            "resources": dict(self._held),
            "score": self._score,
            "won": status == WON,
            "lost": status == LOST,
        }


def parse_action(action: object) -> Action:
    if isinstance(action, str) and action.strip().upper() in Action.__members__:
        return Action[action.strip().upper()]
    if isinstance(action, int | np.integer) and 0 <= action < len(Action):
        return Action(int(action))
    names = [member.name.lower() for member in Action]
    hint = suggestion(str(action), names) or f"; expected one of {', '.join(names)}"
    raise InputError(f"unknown action {action!r}{hint}")


def replay(game: Game, level: int, actions: Iterable[str | int], seed: int = 0) -> list[dict[str, Any]]:
    """Frame 0, then the frame after each action (`noop`, `up`, `down`, `left`, `right` or `shoot`).

    A frame holds `sprites` (each type's sorted positions, in cells), `resources`, `score`, `won` and `lost`.
    """
    session = Session(game, level, seed)
    frames = [session.frame()]
    for action in actions:
        session.step(action)
        frames.append(session.frame())
    return frames
