"""Any level of any game as a Gymnasium environment. Importing this registers `hearsay/Game-v0`."""

from pathlib import Path
from typing import Any

import numpy as np

from ppl.errors import InputError

from .agent.match import Limits, frames_of_key
from .batched import channels_of, footprints
from .engine.session import Session, parse_action
from .rules.grid import Action
from .syntax.folder import load_game
from .syntax.game import FRAMES_PER_SECOND, Game
from .views.pictures import draw_board

try:
    import gymnasium
except ImportError:
    raise InputError("the environment needs the `rl` extra: pip install 'hearsay-ppl[rl]'") from None

_PIXELS_PER_CELL = 16
Arrays = dict[str, np.ndarray]


class GameEnv(gymnasium.Env[Arrays, int]):
    """A step is one key press: no key, up, down, left, right or shoot. The reward is the change in score.

    `board[row, column, channel]` is the share of a cell that is covered by each of `colors`, and lastly by the
    avatar. `held[channel]` is how much of each colour the avatar holds.
    """

    def __init__(
        self,
        game: Game | str | Path,
        level: int = 0,
        max_frames: int = 3000,
        frames_per_key: int = 4,
        render_mode: str | None = None,
        dialect: str | None = None,
    ) -> None:
        self._game = game if isinstance(game, Game) else load_game(game, dialect)
        self._level, self._limits = level, Limits(max_frames=max_frames, frames_per_key=frames_per_key)
        self._session = Session(self._game, level, 0, max_frames)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        self.render_mode, self.colors = render_mode, channels_of(self._game)
        self.metadata = self.metadata | {"render_fps": FRAMES_PER_SECOND / frames_per_key}
        self._board_shape = (*self._game.shape(level)[::-1], len(self.colors) + 1)
        self.action_space = gymnasium.spaces.Discrete(len(Action))  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.Dict(  # type: ignore[assignment]
            board=gymnasium.spaces.Box(0, 1, self._board_shape),
            held=gymnasium.spaces.Box(-1, 2**31, (len(self.colors),)),
        )

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium reads it from the class)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        self._session = Session(self._game, self._level, seed, self._limits.max_frames)
        return self._observe()

    def step(self, action: Any) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        frame, reward = self._session.observe(), 0.0
        for key in frames_of_key(parse_action(np.asarray(action).item()), self._limits.frames_per_key):
            if not frame.over:
                frame = self._session.step(key)
                reward += frame.reward
        arrays, info = self._observe()
        return arrays, reward, frame.won or frame.lost, frame.cut_off, info

    def render(self) -> Any:
        return np.array(draw_board(self._session.observe(), _PIXELS_PER_CELL)) if self.render_mode else None

    def _observe(self) -> tuple[Arrays, dict[str, Any]]:
        frame, board = self._session.observe(), np.zeros(self._board_shape, np.float32)
        channels, you = np.searchsorted(self.colors, frame.colors), frame.ids == frame.avatar
        for rows, columns, shares in footprints(frame.x, frame.y, frame.shape):
            np.add.at(board, (rows, columns, channels), shares)
            board[rows[you], columns[you], -1] += shares[you]
        held = np.array([frame.held.get(color, 0) for color in self.colors], np.float32) * you.any()
        info = {"frame": frame.time, "won": frame.won, "lost": frame.lost}
        return {"board": np.minimum(board, 1), "held": held}, info


gymnasium.register("hearsay/Game-v0", f"{__name__}:GameEnv")
