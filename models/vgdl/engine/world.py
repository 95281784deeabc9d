"""The state of one game in memory: a table of sprites, with the indexes and queues that a frame needs.

Each kind keeps its sprites in a ring with two marker rows:

    head → roaming sprites, oldest first → divider → anchored sprites → head

A sprite is *anchored* if the rules can never move it and it had a cell to itself when the level was loaded.
Anchored sprites are found through `cell`, so a wall costs nothing until something touches it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np

from ..syntax.game import CELL, MAX_RESOURCES, MAX_TYPES, Class
from .points import NOWHERE, to_cell, unpack
from .program import Program
from .rules import EDGE_KIND, UNLIMITED
from .scalar import Column, Memory, Scalar, has_bit, i32

T = TypeVar("T")

PLAYING, WON, LOST, FULL = range(4)  # FULL: a table ran out of rows, so the state is no longer the game's
EDGE_ROW = 2 * MAX_TYPES  # stands for the partner in a rule about the edge
FIRST_ROW = EDGE_ROW + 1
KIND_BITS = 5


class Size(NamedTuple):
    """A size class: everything that a compilation depends on."""

    rows: int
    cells: int

    @staticmethod
    def fitting(num_sprites: int, num_cells: int) -> "Size":
        rows, cells = 512, 1024
        while rows < FIRST_ROW + num_sprites:
            rows *= 4
        while cells < num_cells:
            cells *= 4
        return Size(rows, cells)


class Placed(NamedTuple):
    """Sprites to load, in creation order. Times are frame numbers."""

    kind: Any
    pos: Any
    direction: Any
    moved_at: Any
    born_at: Any
    spawned: Any


class Queue:
    """A list of records that never drops one silently: if it overflows, the game's status is FULL."""

    def __init__(self, world: "World", rows: int, fields: int) -> None:
        self.world = world
        self.length = world.lengths.pop()
        self.fields = world.memory.table(rows, fields)

    def push(self, *record: Scalar) -> None:
        end = self.length.value
        self[end] = record
        self.length.value = end + 1
        self.world.overflowed.value |= i32(end >= self.fields[0].rows)

    def __getitem__(self, index: Scalar) -> tuple[Scalar, ...]:
        return tuple(field[index] for field in self.fields)

    def __setitem__(self, index: Scalar, record: tuple[Scalar, ...]) -> None:
        for field, value in zip(self.fields, record, strict=True):
            field[index] = value

    def drain(self, handle: Callable[..., None]) -> None:
        self.world.memory.each(self.length.value)(lambda i: handle(*self[i]))
        self.length.value = 0


class World:
    def __init__(self, memory: Memory, size: Size, program: Program) -> None:
        self.memory, self.size, self.program = memory, size, program
        registers = memory.table(1, 32)
        self.time, self.score, self.status, self.seed, self.width, self.height = registers[:6]
        self.rows_used, self.free_row, self.next_serial, self.overflowed = registers[6:10]
        self.roaming, self.counts_changed, self.num_awake, self.num_lingering = registers[10:14]
        self.lengths = registers[14:]
        self.population = memory.column(2 * MAX_TYPES)
        self.cell = memory.column(size.cells)  # an anchored sprite's row and kind, or 0
        fields = memory.table(size.rows, 16 + MAX_RESOURCES)
        self.pos, self.kind, self.next, self.awake, self.moved_at, self.direction = fields[:6]
        # `prev` and `pusher` hold only in the frame `stamp`, which saves resetting them in every frame.
        self.stamp, self.prev, self.pusher = fields[6:9]
        self.doomed, self.serial, self.born_at, self.spawned, self.back, self.lingered_at = fields[9:15]
        self.anchored = fields[15]
        self.holdings = fields[16:]
        self.awake_rows, self.lingering_rows = memory.table(size.rows, 2)
        self.state_size = memory.size  # what follows is empty between frames
        self.hits = memory.column(size.rows)
        self.dying = Queue(self, size.rows, 1)
        self.births = Queue(self, size.rows // 2, 2)
        self.gifts = Queue(self, size.rows // 4, 3)
        self.agenda = Queue(self, size.rows, 5)
        self.taken = memory.column(size.cells // 32)  # while loading, a bit for each cell with a sprite on it

    def _blank(self) -> np.ndarray:
        array = np.zeros(self.state_size, np.int32)
        heads = np.arange(MAX_TYPES)
        for link in (self.next, self.back):
            link.of(array)[:EDGE_ROW] = np.concatenate([heads + MAX_TYPES, heads])
        self.pos.of(array)[:FIRST_ROW] = NOWHERE
        self.kind.of(array)[EDGE_ROW] = EDGE_KIND
        self.rows_used.of(array)[0] = FIRST_ROW
        self.counts_changed.of(array)[0] = 1
        return array[: self.pos.start + FIRST_ROW * self.pos.stride]

    def reset(self, width: Scalar, height: Scalar, time: Scalar, seed: Scalar) -> None:
        self.memory.write_block(0, self._blank())
        self.memory.write_block(self.taken.start, jnp.zeros(self.taken.rows, np.int32))
        self.width.value, self.height.value, self.time.value, self.seed.value = width, height, time, seed

    def load(self, count: Scalar, placed: Callable[[Scalar], Placed]) -> None:
        """Add sprites to a world that was just reset. Sprite `i` takes row `FIRST_ROW + i`.

        The first sprite on a cell starts asleep, since whatever overlaps it is awake and will find it.
        """

        @self.memory.each(count)
        def _(i: Scalar) -> None:
            sprite = placed(i)
            x, y = unpack(sprite.pos)
            cell = self.cell_at(x, y)
            aligned = (to_cell(x) * CELL == x) & (to_cell(y) * CELL == y) & ~self.outside(sprite.pos)
            anchor = aligned & ~has_bit(self.program.movable.value, sprite.kind) & (self.cell[cell] == 0)
            row = self._insert(sprite, anchor)
            self.memory.when(anchor)(lambda: self._occupy(cell, row, sprite.kind))
            taken = self.taken[cell >> 5]
            self.taken[cell >> 5] = taken | i32(aligned) << (cell & 31)
            self.memory.when(~aligned | has_bit(taken, cell & 31))(lambda: self.wake(row))

    def give(self, row: Scalar, amount_of: Callable[[int], Scalar]) -> None:
        """Set what a loaded sprite holds of each resource."""
        for resource, column in enumerate(self.holdings):
            column[row] = amount_of(resource)

    def survives(self, index: Scalar) -> Scalar:
        """Whether a loaded sprite is still there. Its row may have gone to a newer one."""
        return (self.doomed[FIRST_ROW + index] == 0) & (self.serial[FIRST_ROW + index] == index)

    def _occupy(self, cell: Scalar, row: Scalar, kind: Scalar) -> None:
        self.cell[cell] = (row << KIND_BITS) + kind

    def cell_at(self, x: Scalar, y: Scalar) -> Scalar:
        return to_cell(y) * self.width.value + to_cell(x)

    def outside(self, pos: Scalar, margin: int = 0) -> Scalar:
        x, y = unpack(pos)
        right, bottom = (self.width.value - 1) * CELL, (self.height.value - 1) * CELL
        return (x + margin) | (y + margin) | (right + margin - x) | (bottom + margin - y) < 0

    def _insert(self, sprite: Placed, anchored: Scalar) -> Scalar:
        free, used = self.free_row.value, self.rows_used.value
        row = jnp.minimum(jnp.where(free != 0, free, used), self.size.rows - 1)
        self.free_row.value = jnp.where(free != 0, self.next[free], 0)
        self.rows_used.value = used + i32(free == 0)
        follower = sprite.kind + jnp.where(anchored, 0, MAX_TYPES)
        leader, serial = self.back[follower], self.next_serial.value
        # A SpawnPoint's timer never runs, so nothing can push it.
        frozen = self.program.kinds.cls[sprite.kind] == Class.SpawnPoint
        values = {
            self.pos: sprite.pos,
            self.kind: sprite.kind,
            self.next: follower,
            self.back: leader,
            self.moved_at: jnp.where(frozen, UNLIMITED, sprite.moved_at),
            self.direction: sprite.direction,
            self.serial: serial,
            self.born_at: sprite.born_at,
            self.spawned: sprite.spawned,
            self.anchored: anchored,
        }
        self.memory.write_block(self.pos.start + row * self.pos.stride, np.zeros(self.pos.stride, np.int32))
        for column, value in values.items():
            column[row] = value
        self.next[leader] = self.back[follower] = row
        self.next_serial.value = serial + 1
        self.population[sprite.kind] += 1
        self.roaming.value |= (1 - i32(anchored)) << sprite.kind
        return row

    def create(self, kind: Scalar, pos: Scalar, direction: Scalar) -> None:
        """Make a sprite during play, unless it is a singleton that exists."""
        wanted = (self.program.kinds.singleton[kind] == 0) | (self.population[kind] == 0)
        room = (self.free_row.value != 0) | (self.rows_used.value < self.size.rows)
        self.overflowed.value |= i32(wanted & ~room)

        @self.memory.when(wanted & room)
        def _() -> None:
            now = self.time.value
            self.wake(self._insert(Placed(kind, pos, direction, now, now, 0), False))
            self.counts_changed.value = 1

    def doom(self, row: Scalar) -> None:
        @self.memory.when(self.doomed[row] == 0)
        def _() -> None:
            self.doomed[row] = 1
            self.dying.push(row)

    def remove(self, row: Scalar) -> None:
        """Free a doomed sprite's row, which keeps its `doomed` mark until it is used again."""
        kind, leader, follower = self.kind[row], self.back[row], self.next[row]
        self.next[leader], self.back[follower] = follower, leader
        self.next[row], self.free_row.value = self.free_row.value, row
        self.population[kind] -= 1
        self.roaming.value &= ~(i32(self.next[kind] == kind + MAX_TYPES) << kind)
        self.counts_changed.value = 1

        @self.memory.when(self.anchored[row] != 0)
        def _() -> None:
            self.cell[self.cell_at(*unpack(self.pos[row]))] = 0

    def wake(self, row: Scalar) -> None:
        """Have the sprite look for contacts. Those that neither move nor touch anything stay asleep."""
        count, was_awake = self.num_awake.value, self.awake[row]
        self.awake_rows[count] = row
        self.num_awake.value = count + 1 - was_awake
        self.awake[row] = 1

    def previous(self, row: Scalar) -> Scalar:
        """The position at the start of the frame."""
        return jnp.where(self.stamp[row] == self.time.value, self.prev[row], self.pos[row])

    def pusher_of(self, row: Scalar) -> Scalar:
        return jnp.where(self.stamp[row] == self.time.value, self.pusher[row], 0)

    def place(self, row: Scalar, pos: Scalar) -> None:
        """Move a sprite that may have moved in this frame already."""
        prev, pusher = self.previous(row), self.pusher_of(row)
        self.prev[row], self.pusher[row], self.stamp[row] = prev, pusher, self.time.value
        self.pos[row] = pos
        self.wake(row)

    def advance(self, row: Scalar, offset: Scalar) -> None:
        """A sprite's own move, which is its first in the frame."""
        pos, now = self.pos[row], self.time.value
        self.pos[row], self.prev[row], self.pusher[row] = pos + offset, pos, 0
        self.stamp[row] = self.moved_at[row] = now
        self.wake(row)

    def holding(self, row: Scalar, resource: Scalar) -> tuple[Column, Scalar]:
        """A column and an index into it, for a resource that is only known at run time."""
        first = self.holdings[0]
        whole = Column(self.memory, first.start, 32 * first.rows, 1, real=False)
        return whole, row * first.stride + resource

    def _fold_ring(self, kind: Scalar, end: Scalar, body: Callable[[Scalar, T], T], carry: T) -> T:
        def visit(state: tuple[Scalar, T]) -> tuple[Scalar, T]:
            result = body(*state)
            return self.next[state[0]], result

        return self.memory.loop(lambda state: state[0] != end, visit, (self.next[kind], carry))[1]

    def fold_roaming(self, kind: Scalar, body: Callable[[Scalar, T], T], carry: T) -> T:
        return self._fold_ring(kind, kind + MAX_TYPES, body, carry)

    def fold_all(self, kind: Scalar, body: Callable[[Scalar, T], T], carry: T) -> T:
        """Fold over a kind's sprites and its divider, whose position is NOWHERE."""
        return self._fold_ring(kind, kind, body, carry)

    def each_roaming(self, kind: Scalar) -> Callable[[Callable[[Scalar], None]], None]:
        return lambda body: self.fold_roaming(kind, lambda row, _: body(row), None)
