"""The engine as pure native functions. A state is one array, and each size class compiles once."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from ..native import kernel
from ..native.scalar import Memory, Scalar, at, i32
from ..rules.catalogue import Vocabulary
from ..rules.grid import pack
from ..syntax.game import Game
from .chance import Chance
from .encoding import encode
from .frame import step
from .program import Program, link
from .size import Size
from .world import PLAYING, Placed, World


class Scene(NamedTuple):
    """A level at its start. `sprites` is padded to the size class."""

    sprites: Placed
    count: Scalar
    width: Scalar
    height: Scalar


def level_scene(game: Game, level: int, size: Size) -> Scene:
    placements = game.placements(level)
    table = np.zeros((len(Placed._fields), size.rows), np.int32)
    for index, (name, x, y) in enumerate(placements):
        table[:, index] = Placed(game.index[name], pack(x, y), pack(x, y), game[name].orientation, 0, 0, 0)
    return Scene(Placed(*table), *map(np.int32, (len(placements), *game.shape(level))))


def level_size(game: Game, level: int, least_sprites: int = 0) -> Size:
    (width, height), sprites = game.shape(level), max(len(game.placements(level)), least_sprites)
    return Size.fitting(game.vocabulary, sprites, width * height, len(game.resources))


_link = kernel(static=1)(link)


def compile_game(game: Game, vocabulary: Vocabulary | None = None) -> Any:
    """The linked rules: an ordinary array, which every kernel takes as an argument."""
    vocabulary = vocabulary or game.vocabulary
    return _link(vocabulary, encode(game, vocabulary))


def new_world(size: Size, program: jax.Array | None = None) -> World:
    """A world at the start of a fresh memory. Without a program it serves to find columns in a state."""
    return World(Memory(), size, Program(Memory(read_only=program), size.vocabulary))


def workshop(size: Size, max_rules: int) -> World:
    """A world whose rules lie in its own memory, where they can be rewritten. They have no endings."""
    world = new_world(size)
    world.program = Program(world.memory, size.vocabulary, max_rules, 1)
    return world


layout = functools.cache(new_world)


def layout_in(size: Size, state: jax.Array) -> World:
    """A world that only reads a state."""
    return World(Memory(read_only=state), size, layout(size).program)


@kernel(static=1)
def start(size: Size, program: jax.Array, scene: Scene, seed: Scalar) -> jax.Array:
    world = new_world(size, program)

    def load() -> None:
        world.reset(scene.width, scene.height, 0, seed)
        world.load(scene.count, lambda i: Placed(*(at(column, i) for column in scene.sprites)))

    return world.memory.run(load)


@kernel(static=1)
def advance(size: Size, program: jax.Array, state: jax.Array, action: Scalar) -> jax.Array:
    """The state one frame later. A game that has ended stays as it is."""
    world = new_world(size, program)

    def play() -> None:
        world.memory.when(world.status.value == PLAYING)(lambda: step(world, Chance(world), action))

    return world.memory.run(play, state)


class Totals(NamedTuple):
    """For each game of a batch, sums over its episodes."""

    score: jax.Array  # of the whole points
    episodes_ended: jax.Array
    overflowed: jax.Array


@kernel(static=1, returns=Totals)
def play_batch(
    size: Size, program: jax.Array, state: jax.Array, actions: jax.Array, seeds: jax.Array
) -> tuple[jax.Array, ...]:
    """Play each row of `actions` from `state`. An episode that ends starts again with the next seed."""
    world = new_world(size, program)
    memory, chance = world.memory, Chance(world)
    num_games, num_frames = actions.shape
    totals = Totals(*memory.table(num_games, 3))  # type: ignore[arg-type]

    def play_episode(game: Scalar, frame: Scalar) -> Scalar:
        def play_frame(frame: Scalar) -> Scalar:
            step(world, chance, at(actions, game, frame))
            return frame + 1

        memory.write_block(0, state[: world.state_size])
        world.seed.value = at(seeds, game) + totals.episodes_ended[game]
        frame = memory.loop(lambda t: (t < num_frames) & (world.status.value == PLAYING), play_frame, frame)
        totals.score[game] += world.score.value
        totals.episodes_ended[game] += i32(world.status.value != PLAYING)
        totals.overflowed[game] |= world.overflowed.value
        return frame

    def play_games() -> None:
        @memory.each(num_games)
        def _(game: Scalar) -> None:
            memory.loop(lambda frame: frame < num_frames, functools.partial(play_episode, game), 0)

    result = memory.run(play_games)
    return tuple(column.of(result)[:num_games] for column in totals)  # type: ignore[attr-defined]
