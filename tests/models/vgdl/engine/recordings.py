"""Playing a recorded episode again, with its logged draws in place of the dice."""

import functools
import gzip
import json

import jax.numpy as jnp
import numpy as np

from ppl.models.vgdl import load_game, parse_game
from ppl.models.vgdl.engine import compiled, dice
from ppl.models.vgdl.engine.chance import Chance
from ppl.models.vgdl.engine.frame import step
from ppl.models.vgdl.engine.interpreter.empa import EmpaInterpreter
from ppl.models.vgdl.engine.session import Session, parse_action
from ppl.models.vgdl.native import kernel
from ppl.models.vgdl.native.scalar import at, i32
from ppl.models.vgdl.rules.grid import CELL, pack

MOST_DRAWS, NOT_AN_OPTION = 512, 10_000


@functools.cache
def _game_of(folder):
    games = folder.parents[1] / "games"
    if not folder.name.endswith("_det"):
        return load_game(games / folder.name)
    levels = sorted(games.glob(f"{folder.name.removesuffix('_det')}_lvl*.txt"))
    return parse_game((folder / f"{folder.name}.txt").read_text(), [level.read_text() for level in levels])


def read_empa_recording(path):
    """The game, the header, and the frames with every type's sprites filled in."""
    with gzip.open(path) as file:
        header, *frames = map(json.loads, file)
    sprites = {}
    for frame in frames:
        frame["sprites"] = sprites = sprites | frame["sprites"]
    return _game_of(path.parent), header, frames


class FedInterpreter(EmpaInterpreter):
    def feed(self, action, draws):
        self.draws = list(draws)
        self.step(parse_action(action))
        assert not self.draws

    def take(self, options):
        draw = self.draws.pop(0)
        assert draw in options
        return draw

    def draw_direction(self, sprite, options):
        return options[0] if len(set(options)) == 1 else "UDLR".index(self.take(["UDLR"[d] for d in options]))

    def draw_birth(self, sprite):
        return sprite.type.prob == 1 or self.take([0, 1])

    def draw_exit(self, sprite, exits):
        places = [[along / self.cell for along in other.pos] for other in exits]
        return exits[places.index(self.take(places)) if len(exits) > 1 else 0].pos


class _FedChance(Chance):
    def __init__(self, world, draws):
        super().__init__(world)
        self.draws, self.used = draws, world.lengths.pop()  # a register that the engine has no use for

    def take(self, needed, is_option):
        draw = at(self.draws, self.used.value)
        self.used.value += i32(needed) * jnp.where(is_option(draw), 1, NOT_AN_OPTION)
        return draw

    def direction(self, row, weights):
        needed = sum(i32(weight > 0) for weight in weights) > 1
        draw = self.take(needed, lambda draw: sum(i32(draw == d) * w for d, w in enumerate(weights)) > 0)
        return jnp.where(needed, draw, super().direction(row, weights))

    def spawns(self, row, threshold):
        needed = threshold < 1 << dice.BITS
        return (self.take(needed, lambda draw: draw >> 1 == 0) == 1) | ~needed

    def exit(self, row, kinds):
        world = self.world
        needed = world.fold_kinds(kinds, lambda other, count: count + 1, 0) > 1
        draw = self.take(
            needed,
            lambda draw: world.fold_kinds(kinds, lambda other, ok: ok | (world.pos[other] == draw), False),
        )
        return jnp.where(needed, draw, super().exit(row, kinds))


@kernel(static=1)
def _advance(size, program, state, action, draws):
    world = compiled.new_world(size, program)
    chance = _FedChance(world, draws)

    def play():
        chance.used.value = 0
        step(world, chance, action)
        return chance.used.value

    return world.memory.run_for(play, state)


class FedSession(Session):
    def feed(self, action, draws):
        self.draws = [
            "UDLR".index(d)
            if isinstance(d, str)
            else d
            if isinstance(d, int)
            else pack(*(round(CELL * x) for x in d))
            for d in draws
        ]
        self.step(parse_action(action))

    def _advance(self, action):
        draws = np.pad(np.array(self.draws, np.int32), (0, MOST_DRAWS - len(self.draws)))
        self._state, used = _advance(self._size, self._program, self._state, action, draws)
        assert used == len(self.draws)
