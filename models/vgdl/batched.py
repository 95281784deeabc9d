"""Many copies of a level, stepped by pure JAX functions. They work inside `jit` and `lax.scan`, on the CPU."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .engine import kernels
from .engine.points import unpack
from .engine.scalar import on_cpu
from .engine.session import Session
from .engine.world import FIRST_ROW, FULL, LOST, PLAYING, WON, Size
from .match import Limits, frames_of_key
from .syntax.game import AVATARS, CELL, Action, Game


class State(NamedTuple):
    """Every field has one row for each copy."""

    memory: jax.Array
    reward: jax.Array  # the change in score over the last key press
    won: jax.Array
    lost: jax.Array
    cut_off: jax.Array
    overflowed: jax.Array  # it passed `max_sprites` and stopped, so this episode is not the game's


def channels_of(game: Game) -> list[str]:
    """The colours in alphabetical order, which gives away nothing of the rules."""
    return sorted(sprite.color for sprite in game.types)


def footprints(x: Any, y: Any, shape: tuple[int, int]) -> Iterator[tuple[Any, Any, Any]]:
    """The four cells that each sprite may overlap: their rows, their columns, and the shares covered."""
    width, height = shape
    for row, tall in ((y // CELL, CELL - y % CELL), (y // CELL + 1, y % CELL)):
        for column, wide in ((x // CELL, CELL - x % CELL), (x // CELL + 1, x % CELL)):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            yield row * inside, column * inside, tall * wide * inside / CELL**2


class BatchedGame:
    """A step is one key press, as in `GameEnv`. A copy that has ended stays as it is."""

    def __init__(
        self,
        game: Game,
        level: int = 0,
        max_frames: int = 3000,
        frames_per_key: int = 4,
        max_sprites: int = 0,
    ) -> None:
        """`max_sprites` makes room for a level that grows: by default there is room for at least 447."""
        Session(game, level)  # checks the level
        self.colors = channels_of(game)
        self._game, self._shape = game, game.shape(level)
        self._limits = Limits(max_frames=max_frames, frames_per_key=frames_per_key)
        self._size = Size.fitting(max(len(game.placements(level)), max_sprites), int(np.prod(self._shape)))
        self._layout, self._program = kernels.layout(self._size), kernels.compile_game(game)
        self._scene = kernels.level_scene(game, level, self._size)
        self._reset, self._step, self._observe = (
            on_cpu(jax.jit(lambda *rows, one=one: lax.map(lambda row: one(*row), rows)))
            for one in (self._reset_one, self._step_one, self._observe_one)
        )

    def reset(self, seeds: Any) -> State:
        """One copy for each seed."""
        return self._reset(jnp.asarray(seeds, np.int32))

    def step(self, state: State, actions: Any) -> State:
        """An action is 0 to 5: no key, up, down, left, right or shoot."""
        return self._step(state.memory, jnp.asarray(actions, np.int32))

    def observe(self, state: State) -> dict[str, jax.Array]:
        """What `GameEnv` observes, with a leading axis."""
        return self._observe(state.memory)

    def _state(self, memory: jax.Array, reward: Any) -> State:
        status, time = self._layout.status.of(memory)[0], self._layout.time.of(memory)[0]
        cut_off = (status == PLAYING) & (time >= self._limits.max_frames)
        return State(memory, reward, status == WON, status == LOST, cut_off, status == FULL)

    def _call(self, kernel: Callable[..., jax.Array], *arguments: Any) -> jax.Array:
        # Without the barrier, XLA aborts on compiling a kernel that is handed a constant.
        return kernel(self._size, *lax.optimization_barrier((self._program, *arguments)))

    def _reset_one(self, seed: jax.Array) -> State:
        return self._state(self._call(kernels.start, self._scene, seed), np.int32(0))

    def _step_one(self, memory: jax.Array, key: jax.Array) -> State:
        layout, limits = self._layout, self._limits
        durations = jnp.array([len(frames_of_key(action, limits.frames_per_key)) for action in Action])
        frames = jnp.minimum(durations[key], limits.max_frames - layout.time.of(memory)[0])

        def advance(frame: jax.Array, memory: jax.Array) -> jax.Array:
            return self._call(kernels.advance, memory, jnp.where(frame == 0, key, 0))

        after = lax.fori_loop(0, frames, advance, memory)
        return self._state(after, layout.score.of(after)[0] - layout.score.of(memory)[0])

    def _observe_one(self, memory: jax.Array) -> dict[str, jax.Array]:
        game, layout, rows = self._game, self._layout, np.arange(self._size.rows)
        alive = (
            (rows >= FIRST_ROW) & (rows < layout.rows_used.of(memory)[0]) & (layout.doomed.of(memory) == 0)
        )
        kinds = jnp.where(alive, layout.kind.of(memory), 0)
        channels = jnp.array([self.colors.index(sprite.color) for sprite in game.types])[kinds]
        avatars = alive & jnp.array([sprite.cls in AVATARS for sprite in game.types])[kinds]
        you = jnp.argmin(jnp.where(avatars, layout.serial.of(memory), np.iinfo(np.int32).max))
        board = jnp.zeros((*self._shape[::-1], len(self.colors) + 1))
        for row, column, share in footprints(*unpack(layout.pos.of(memory)), self._shape):
            board = board.at[row, column, channels].add(share * alive)
            board = board.at[row[you], column[you], -1].add(share[you] * avatars[you])
        held = jnp.zeros(len(self.colors))
        for name, holdings in zip(game.resources, layout.holdings, strict=False):
            held = held.at[self.colors.index(game[name].color)].set(holdings.of(memory)[you] * avatars[you])
        return {"board": jnp.minimum(board, 1), "held": held}
