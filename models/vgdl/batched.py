"""Many copies of a level, stepped by pure JAX functions. They work inside `jit` and `lax.scan`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .agent.match import Limits, frames_of_key
from .engine import compiled
from .engine.chance import Chance
from .engine.encoding import ONE_POINT
from .engine.frame import step
from .engine.session import Session
from .engine.size import FIRST_ROW, Size
from .engine.world import FULL, LOST, PLAYING, WON
from .native import device_named, kernel
from .native.scalar import Memory, Scalar, at, f32, has_bit, i32
from .rules.grid import CELL, Action, unpack
from .syntax.game import Game


class State(NamedTuple):
    """Every field has one row for each copy."""

    memory: jax.Array
    # The change in score over the last key press; a float if the game has fractional scores.
    reward: jax.Array
    won: jax.Array
    lost: jax.Array
    cut_off: jax.Array
    overflowed: jax.Array  # it passed `max_sprites` and stopped, so this episode is not the game's


def channels_of(game: Game) -> list[str]:
    """The colours in alphabetical order, which gives away nothing of the rules."""
    return sorted(game.colors)


def footprints(x: Any, y: Any, shape: tuple[int, int]) -> Iterator[tuple[Any, Any, Any]]:
    """The four cells that each sprite may overlap: their rows, their columns, and the shares covered."""
    width, height = shape
    for row, tall in ((y // CELL, CELL - y % CELL), (y // CELL + 1, y % CELL)):
        for column, wide in ((x // CELL, CELL - x % CELL), (x // CELL + 1, x % CELL)):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            yield row * inside, column * inside, tall * wide * inside / CELL**2


class BatchedGame:
    """A step is one key press, as in `GameEnv`. A copy that has ended stays as it is, unless it is to be reset."""

    def __init__(
        self,
        game: Game,
        level: int = 0,
        max_frames: int = 3000,
        frames_per_key: int = 4,
        max_sprites: int = 0,
        auto_reset: bool = False,
        device: str = "cpu",
    ) -> None:
        """`max_sprites` makes room for a level that grows: by default there is room for at least 447.

        With `auto_reset`, the step that ends an episode gives its reward and flags, and the next one's first board.
        """
        Session(game, level)  # checks the level
        place, on_gpu = device_named(device), device == "gpu"
        Limits(max_frames=max_frames, frames_per_key=frames_per_key)  # checks their ranges
        self.colors, (width, height) = channels_of(game), game.shape(level)
        game = game.at(level)
        size = compiled.level_size(game, level, max_sprites)
        program = compiled.compile_game(game)
        first = compiled.start(size, program, compiled.level_scene(game, level, size), 0)
        durations = np.array([len(frames_of_key(action, frames_per_key)) for action in Action])
        terms = _Terms(program, first, durations, max_frames, auto_reset)
        look = _Look(
            np.array([self.colors.index(sprite.color) for sprite in game.types]),
            np.uint32(sum(1 << game.index[name] for name in game.avatars)).view(np.int32),
            np.array([self.colors.index(game[name].color) for name in game.resources] or [0]),
        )
        shape = height, width, len(self.colors) + 1

        is_whole = all(line.score == int(line.score) for line in (*game.rules, *game.endings))  # type: ignore[attr-defined]

        def _state(memory: jax.Array, whole: Any, fraction: Any, status: Any, cut_off: Any) -> State:
            reward = whole if is_whole else whole + fraction / np.float32(ONE_POINT)
            return State(memory, reward, status == WON, status == LOST, cut_off, status == FULL)

        def reset(seed: jax.Array) -> State:
            memory = jnp.asarray(first).at[compiled.layout(size).seed.start].set(seed)
            return _state(memory, np.int32(0), np.int32(0), np.int32(PLAYING), np.False_)

        self._reset, self._step, self._observe = (
            partial(_on, place, jax.jit(jax.vmap(one)))
            for one in (
                reset,
                lambda memory, key: _state(*_press(size, terms, memory, key, on_gpu=on_gpu)),
                partial(_observe, size, shape, len(game.resources), look, on_gpu=on_gpu),
            )
        )

    def reset(self, seeds: Any) -> State:
        """One copy for each seed."""
        return self._reset(jnp.asarray(seeds, np.int32))

    def step(self, state: State, actions: Any) -> State:
        """An action is 0 to 5: no key, up, down, left, right or shoot."""
        return self._step(state.memory, jnp.asarray(actions, np.int32))

    def observe(self, state: State) -> dict[str, jax.Array]:
        """What `GameEnv` observes, with a leading axis."""
        return dict(zip(("board", "held"), self._observe(state.memory), strict=True))


def _on(device: Any, function: Any, *arguments: Any) -> Any:
    with jax.default_device(device):
        return function(*arguments)


class _Terms(NamedTuple):
    program: Any
    first: Any  # the state in which an episode starts
    durations: Any  # in frames, for each key
    max_frames: Any
    auto_reset: Any


@kernel(static=1)
def _press(size: Size, terms: _Terms, state: jax.Array, key: Scalar) -> tuple[jax.Array, ...]:
    """The state after one key press, and the press's reward in two parts, its status and whether it was cut off."""
    world = compiled.new_world(size, terms.program)
    memory, chance = world.memory, Chance(world)

    def play_frame(frame: Scalar) -> Scalar:
        step(world, chance, jnp.where(frame == 0, key, Action.NOOP))
        return frame + 1

    def start_again() -> None:
        seed = world.seed.value
        memory.write_block(0, terms.first[: world.state_size])
        world.seed.value = seed * 1664525 + 1013904223  # not the next, which another copy probably has

    def press() -> tuple[Scalar, ...]:
        frames = jnp.minimum(at(terms.durations, key), terms.max_frames - world.time.value)
        score, fraction = world.score.value, world.fraction.value
        memory.loop(lambda frame: (frame < frames) & (world.status.value == PLAYING), play_frame, 0)
        reward, status = (world.score.value - score, world.fraction.value - fraction), world.status.value
        cut_off = (status == PLAYING) & (world.time.value >= terms.max_frames)
        memory.when(terms.auto_reset & (cut_off | (status != PLAYING)))(start_again)
        return *reward, status, cut_off

    state, outcome = memory.run_for(press, state)
    return state, *outcome


class _Look(NamedTuple):
    channel: Any  # for each kind
    avatars: Any  # a bit for each kind
    resource_channel: Any


@kernel(static=3)
def _observe(
    size: Size, shape: tuple[int, int, int], num_resources: int, look: _Look, state: jax.Array
) -> tuple[jax.Array, jax.Array]:
    world, (height, width, depth) = compiled.layout_in(size, state), shape
    canvas, purse = Memory(), Memory()
    board, held = canvas.exact_column(height * width * depth, real=True), purse.column(depth, real=True)

    def paint(row: Scalar, channel: Scalar) -> None:
        def add(cell: Scalar, share: Scalar) -> None:
            board[cell * depth + channel] = jnp.minimum(board[cell * depth + channel] + share, 1)

        def straddle() -> None:
            for line, column, share in footprints(x, y, (width, height)):
                add(line * width + column, share)

        x, y = unpack(world.pos[row])
        aligned = (lax.rem(x, CELL) | lax.rem(y, CELL) == 0) & ~world.outside(world.pos[row])
        canvas.either(aligned, lambda: add(world.cell_at(x, y), 1.0), straddle)

    def paint_row(index: Scalar, you: Scalar) -> Scalar:
        row = FIRST_ROW + index
        kind, alive = world.kind[row], (world.doomed[row] == 0) & ~world.outside(world.pos[row], CELL - 1)
        canvas.when(alive)(lambda: paint(row, at(look.channel, kind)))
        oldest = (you == 0) | (world.serial[row] < world.serial[you])
        return jnp.where(alive & has_bit(look.avatars, kind) & oldest, row, you)

    def paint_all() -> Scalar:
        you = canvas.fold(world.rows_used.value - FIRST_ROW, paint_row, 0)
        canvas.when(you != 0)(lambda: paint(you, depth - 1))
        return you

    def count_holdings() -> None:
        for resource, column in enumerate(world.holdings[:num_resources]):
            held[at(look.resource_channel, resource)] = f32(column[you] * i32(you != 0))

    painted, you = canvas.run_for(paint_all)
    return board.of(painted).reshape(shape), held.of(purse.run(count_holdings))[: depth - 1]
