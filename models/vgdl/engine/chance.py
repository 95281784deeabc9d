"""The points at which a frame asks for a random outcome. Inference answers them from what it observed."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from . import dice
from .points import NOWHERE
from .scalar import Scalar, i32
from .world import World


class Chance:
    """Draws every outcome from the dice, as the interpreter does. Subclasses may also watch the rules."""

    def __init__(self, world: World) -> None:
        self.world = world

    def roll(self, row: Scalar, purpose: Scalar) -> Scalar:
        world = self.world
        inputs = (world.seed.value, world.time.value, world.serial[row], i32(purpose))
        return i32(dice.roll(*(lax.bitcast_convert_type(x, np.uint32) for x in inputs)))

    def direction(self, row: Scalar, weights: Sequence[Scalar]) -> Scalar:
        """One of the four directions, in proportion to whole-number weights."""
        up, down, left, right = weights
        pick = lax.rem(self.roll(row, dice.MOVE), i32(up + down + left + right))
        return i32(pick >= up) + i32(pick >= up + down) + i32(pick >= up + down + left)

    def spawns(self, row: Scalar, threshold: Scalar) -> Scalar:
        return self.roll(row, dice.SPAWN) < threshold

    def exit(self, row: Scalar, kind: Scalar) -> Scalar:
        """The position of a uniformly drawn sprite of a kind, or the sprite's own if there is none."""
        world = self.world

        def keep_lowest(other: Scalar, best: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            rank, pos = self.exit_rank(row, other), world.pos[other]
            better = (rank < best[0]) & (pos != NOWHERE)
            return jnp.where(better, rank, best[0]), jnp.where(better, pos, best[1])

        return world.fold_all(kind, keep_lowest, (1 << dice.BITS, world.pos[row]))[1]

    def exit_rank(self, row: Scalar, exit_row: Scalar) -> Scalar:
        return self.roll(row, dice.EXIT + self.world.serial[exit_row])

    def applying(self, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
        """Called just before a rule is applied."""
