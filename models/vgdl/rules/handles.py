"""What a step is given: a sprite, or a contact between two.

A step is traced once and compiled, so its numbers are JAX scalars. It branches with `when`, and not with `if`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax.numpy as jnp

from ..native.scalar import Scalar, f32, has_bit, i32
from .grid import CELL, Action, pack, unit, unpack
from .parameters import Parameter

T = TypeVar("T")
Branch = Callable[[Callable[[], None]], None]

ROUNDING = 1e-3  # keeps a slanted move of a whole number of pixels from being truncated to one less


class Sprite:
    """A row of the engine's world. Positions are packed, as in `grid`."""

    def __init__(self, world: Any, chance: Any, row: Scalar, kind: Scalar | None = None) -> None:
        self.world, self.chance, self.row = world, chance, row
        self.kind = world.kind[row] if kind is None else kind

    def __getitem__(self, parameter: Parameter) -> Scalar:
        """Its type's value of a parameter. A speed is in hundredths of a cell."""
        return getattr(self.world.program.kinds, parameter.field)[self.kind]

    def when(self, condition: Scalar) -> Branch:
        """A decorator that runs a function if the condition holds."""
        return self.world.memory.when(condition)

    @property
    def pos(self) -> Scalar:
        return self.world.pos[self.row]

    @property
    def previous(self) -> Scalar:
        """Where it stood at the start of its last update."""
        return self.world.previous(self.row)

    @property
    def direction(self) -> Scalar:
        return self.world.direction[self.row]

    @direction.setter
    def direction(self, direction: Scalar) -> None:
        self.world.direction[self.row] = direction & 3

    @property
    def is_oriented(self) -> Scalar:
        return self.world.program.is_oriented(self.kind)

    @property
    def age(self) -> Scalar:
        """The number of its updates, this one included."""
        return self.world.time.value - self.world.born_at[self.row]

    @property
    def is_due(self) -> Scalar:
        """Whether its `cooldown` lets it move in this update."""
        return self.world.is_due(self.row, self.kind, self.world.program.head_start[self.kind], least=1)

    @property
    def key(self) -> Scalar:
        """The key that was pressed, if its class answers that one, and else NOOP."""
        action = self.world.action.value
        return jnp.where(has_bit(self.world.program.keys[self.kind], action), action, Action.NOOP)

    def held(self, resource: Scalar) -> Scalar:
        return self.world.held(self.row, resource)

    def random_direction(self, weights: Sequence[Scalar] = (1, 1, 1, 1)) -> Scalar:
        """Up, down, left or right, in proportion to whole numbers. The learner takes it for the sprite's move."""
        return self.chance.direction(self.row, weights)

    def may_spawn(self) -> Scalar:
        """True with its type's `prob`."""
        return self.chance.spawns(self.row, self.world.program.kinds.prob[self.kind])

    def fold_targets(self, body: Callable[[Scalar, Scalar, T], T], carry: T) -> T:
        """`carry = body(dx, dy, carry)`, for the offset in pixels to each sprite of its `stype`."""
        return self.world.fold_offsets(self.row, self.world.program.kinds.targets[self.kind], body, carry)

    def walk(self, direction: Scalar) -> None:
        """Take a step of its own, which restarts its cooldown."""
        self.world.walk(self.row, unit(direction) * self.world.program.kinds.step[self.kind])

    def shift(self, dx: Scalar, dy: Scalar, distance: Scalar) -> None:
        """Move this far along a vector, or to the right if that is zero."""
        dialect = self.world.dialect
        dx, dy = f32(jnp.where(dx | dy == 0, 1, dialect.to_pixels(dx))), f32(dialect.to_pixels(dy))
        scale = f32(dialect.to_pixels(distance)) / jnp.sqrt(dx * dx + dy * dy)
        offset = pack(*(dialect.from_pixels(i32(d * scale + jnp.sign(d) * ROUNDING)) for d in (dx, dy)))
        self.place(self.world.snapped(self.pos + offset))

    def place(self, pos: Scalar) -> None:
        self.world.place(self.row, pos)

    def kill(self) -> None:
        self.world.doom(self.row)

    def gain(self, resource: Scalar, amount: Scalar) -> None:
        self.world.give(self.row, resource, amount)

    def create(self, kind: Scalar) -> None:
        """Make a sprite where this one stands."""
        self.world.bear(self.row, kind, self.pos)

    def shoot(self, kind: Scalar, ahead: bool) -> None:
        """Make one that counts in this very frame: on itself, or one cell ahead and facing the same way."""
        if ahead:
            self.world.launch(self.row, kind, self.pos + unit(self.direction) * CELL, self.direction)
        else:
            self.world.launch(self.row, kind, self.pos)

    @property
    def movement(self) -> tuple[Scalar, Scalar]:
        return unpack(self.pos - self.previous)


class Contact:
    """One application of a rule. In a rule about the edge, the partner stands for nothing."""

    def __init__(self, actor: Sprite, partner: Sprite, rule: Scalar) -> None:
        self.actor, self.partner, self._rule = actor, partner, rule
        self.world, self.when = actor.world, actor.when

    def __getitem__(self, parameter: Parameter) -> Scalar:
        """The rule's value of a parameter."""
        return getattr(self.world.program.interactions, parameter.field)[self._rule]

    @property
    def amount(self) -> Scalar:
        return self.world.program.interactions.amount[self._rule]
