"""The points at which a frame asks for a random outcome. Inference answers them from what it observed."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..native.scalar import Scalar, i32
from . import dice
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

    def exit(self, row: Scalar, kinds: Scalar) -> Scalar:
        """The position of a uniformly drawn sprite of some kinds, or the sprite's own if there is none."""
        world = self.world

        def keep_lowest(other: Scalar, best: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            rank = self.roll(row, dice.EXIT + world.serial[other])
            return jnp.minimum(rank, best[0]), jnp.where(rank < best[0], world.pos[other], best[1])

        return world.fold_kinds(kinds, keep_lowest, (1 << dice.BITS, world.pos[row]))[1]

    def touching(self, row: Scalar, other: Scalar) -> None:
        """Called when two sprites whose kinds are partners, or a sprite and the edge, are found to touch."""

    def is_in_force(self, rule: Scalar) -> Scalar:
        return True

    def applying(self, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
        """Called just before a rule is applied."""
