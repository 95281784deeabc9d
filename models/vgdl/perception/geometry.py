"""Who was near whom in a frame. Each of these compares many pairs of sprites, so they are native kernels."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..native import kernel
from ..native.scalar import Memory, Scalar, at, has_bit, i32
from ..rules.grid import CELL
from ..syntax.game import MAX_TYPES

FEW = 4  # a colour with no more sprites than this is stored whole
_FAR = 1 << 30


class Given(IntEnum):
    """The columns of the table that both kernels read."""

    KIND = 0
    X = 1  # before the frame
    Y = 2
    DX = 3
    DY = 4
    JUMPED = 5
    GONE = 6
    ACTIVE = 7  # it did or could act
    REACH = 8  # how far it may have gone, in a move that was undone or hidden
    SLACK = 9


def table_of(*columns: Any) -> np.ndarray:
    """Padded to a size class."""
    rows = 512
    while rows < len(columns[0]):
        rows *= 4
    table = np.zeros((len(Given), rows), np.int32)
    table[:, : len(columns[0])] = columns
    return table


def gap(dx: Any, dy: Any) -> Any:
    """How far two sprites are from overlapping."""
    maximum = jnp.maximum if isinstance(dx, jax.Array) else np.maximum
    return maximum(abs(dx) - (CELL - 1), 0) + maximum(abs(dy) - (CELL - 1), 0)


class _Sprite:
    def __init__(self, table: jax.Array, index: Scalar) -> None:
        self.index = index
        self.kind, self.x, self.y, self.dx, self.dy, jumped, gone, active, self.reach, self.slack = (
            at(table, column, index) for column in Given
        )
        self.jumped, self.gone, self.active = jumped != 0, gone != 0, active != 0
        self.steps = ~self.jumped & (self.dx | self.dy != 0)
        self.after = self.x + self.dx * (1 - jumped), self.y + self.dy * (1 - jumped)

    def gap_to(self, other: "_Sprite") -> Scalar:
        return gap(self.after[0] - other.after[0], self.after[1] - other.after[1])

    def is_close_to(self, other: "_Sprite") -> Scalar:
        return (self.gap_to(other) <= self.reach + self.slack + other.reach) & (self.index != other.index)

    def is_pushed_by(self, other: "_Sprite") -> Scalar:
        """Whether the other, moving the same way, has come up right behind it."""
        dx, dy, ux, uy = self.x - other.x, self.y - other.y, jnp.sign(self.dx), jnp.sign(self.dy)
        along, same_way = (
            dx * ux + dy * uy,
            other.steps & (jnp.sign(other.dx) == ux) & (jnp.sign(other.dy) == uy),
        )
        in_reach = (along >= CELL) & (along < CELL + abs(other.dx) + abs(other.dy))
        return self.steps & same_way & in_reach & (abs(dx) + abs(dy) - abs(along) < CELL)


class Survey(NamedTuple):
    """For each sprite, masks of kinds. All but the first are 0 unless it is active."""

    near: Any
    touching: Any  # those that it ended up overlapping
    pushers: Any
    approached: Any  # those whose nearest sprite its step led towards


@kernel(returns=Survey)
def survey(table: jax.Array, count: Scalar) -> tuple[jax.Array, ...]:
    memory = Memory()
    found = Survey(*(memory.column(table.shape[1]) for _ in Survey._fields))
    nearest, nearest_ahead = memory.table(MAX_TYPES, 2)

    def look_round(one: _Sprite) -> None:
        @memory.each(MAX_TYPES)
        def _(kind: Scalar) -> None:
            nearest[kind] = nearest_ahead[kind] = _FAR

        @memory.each(count)
        def _(index: Scalar) -> None:
            other = _Sprite(table, index)
            dx, dy, bit = other.x + other.dx - one.x, other.y + other.dy - one.y, 1 << other.kind
            nearest[other.kind] = jnp.minimum(nearest[other.kind], abs(dx) + abs(dy))
            ahead = abs(dx - jnp.sign(one.dx)) + abs(dy - jnp.sign(one.dy))
            nearest_ahead[other.kind] = jnp.minimum(nearest_ahead[other.kind], ahead)
            found.pushers[one.index] |= bit * memory.choose(
                other.steps, lambda: i32(one.is_pushed_by(other)), 0
            )

            @memory.when(one.is_close_to(other))
            def _() -> None:
                found.near[one.index] |= bit
                found.near[index] |= i32(~other.active) << one.kind
                found.touching[one.index] |= bit * i32((one.gap_to(other) == 0) & ~one.gone & ~other.gone)

        @memory.each(MAX_TYPES)
        def _(kind: Scalar) -> None:
            found.approached[one.index] |= i32(nearest_ahead[kind] < nearest[kind]) << kind

    def consider(index: Scalar) -> None:
        memory.when(at(table, Given.ACTIVE, index) != 0)(lambda: look_round(_Sprite(table, index)))

    result = memory.run(lambda: memory.each(count)(consider))
    return tuple(column.of(result) for column in found)


@kernel()
def surroundings(table: jax.Array, count: Scalar, wanted: jax.Array) -> jax.Array:
    """Flags for the wanted sprites, a sample of each colour, and all that a replay of those would need.

    That is what an active one came close to or may have landed on, and for a Chaser's sake its nearest of each colour.
    """
    memory = Memory()
    kept, pending, num_kept = memory.column(len(wanted)), memory.column(len(wanted)), memory.column()
    population, first, nearest = memory.table(MAX_TYPES, 3)

    def keep(index: Scalar, flag: Scalar) -> None:
        @memory.when(flag & (kept[index] == 0))
        def _() -> None:
            kept[index], pending[num_kept.value] = 1, index
            num_kept.value += 1

    def keep_all(test: Any) -> None:
        memory.each(count)(lambda index: keep(index, test(_Sprite(table, index))))

    def census(index: Scalar) -> None:
        kind = at(table, Given.KIND, index)
        first[kind] = jnp.where(population[kind] == 0, index, first[kind])
        population[kind] += 1

    def sample(index: Scalar) -> None:
        """One that looks still may be a mover that is hemmed in, so what is next to it is kept too."""
        one = _Sprite(table, index)
        keep(index, at(wanted, index))
        is_sample = (population[one.kind] <= FEW) | (first[one.kind] == index)
        memory.when(is_sample)(lambda: keep_all(lambda other: gap(one.x - other.x, one.y - other.y) <= 1))

    def add_needs(one: _Sprite) -> None:
        def distance(other: _Sprite) -> Scalar:
            return abs(one.x - other.x) + abs(one.y - other.y)

        def measure(index: Scalar, exits: Scalar) -> Scalar:
            other = _Sprite(table, index)
            nearest[other.kind] = jnp.minimum(nearest[other.kind], distance(other))
            landed = one.jumped & (abs(other.x - one.x - one.dx) + abs(other.y - one.y - one.dy) < CELL)
            return exits | i32(landed) << other.kind

        memory.each(MAX_TYPES)(lambda kind: nearest.__setitem__(kind, _FAR))
        exits = memory.fold(count, measure, 0)
        keep_all(lambda o: one.is_close_to(o) | (distance(o) == nearest[o.kind]) | has_bit(exits, o.kind))

    def follow(done: Scalar) -> Scalar:
        one = _Sprite(table, pending[done])
        memory.when(one.active)(lambda: add_needs(one))
        return done + 1

    def run() -> None:
        memory.each(count)(census)
        memory.each(count)(sample)
        memory.loop(lambda done: done < num_kept.value, follow, 0)

    return kept.of(memory.run(run))
