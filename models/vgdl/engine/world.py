"""The state of one game in memory: a table of sprites, with the indexes and queues that a frame needs.

Each kind keeps its sprites in a ring with two marker rows:

    head → roaming sprites, oldest first → divider → anchored sprites → head

A sprite is *anchored* if its class does nothing, it had a cell to itself when the level was loaded, and no rule
has moved it since. Anchored sprites are found through `cell`, so a wall costs nothing until something touches it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np

from ..native.scalar import Column, Memory, Scalar, has_bit, i32
from ..rules.grid import CELL, NOWHERE, pack, to_cell, unpack
from ..rules.parameters import UNLIMITED
from ..syntax.game import MAX_TYPES
from .encoding import EDGE_KIND, NO_SLOT, ONE_POINT
from .program import Program
from .size import EDGE_ROW, FIRST_ROW, Size

T = TypeVar("T")

PLAYING, WON, LOST, FULL = range(4)  # FULL: a table ran out of rows, so the state is no longer the game's
KILLED, OUT = 1, 2  # how a sprite is doomed; where rules go in rounds, only one that is out stops acting
KIND_BITS = 5
LAP = 50 * CELL  # a position far off the board is stored less a number of these, so that it fits its 16 bits
_FARTHEST = 30_000  # pixels, whose square still fits 31 bits twice


class Placed(NamedTuple):
    """Sprites to load, in creation order. Times are frame numbers."""

    kind: Any
    pos: Any
    prev: Any
    direction: Any
    timer: Any  # when its cooldown began to run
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

    def fold(self, body: Callable[..., T], carry: T) -> T:
        """`carry = body(*record, carry)`, for each record."""
        return self.world.memory.fold(self.length.value, lambda i, carry: body(*self[i], carry), carry)

    def drain(self, handle: Callable[..., None]) -> None:
        @self.world.memory.when(self.length.value != 0)
        def _() -> None:
            self.world.memory.each(self.length.value)(lambda i: handle(*self[i]))
            self.length.value = 0


class World:
    def __init__(self, memory: Memory, size: Size, program: Program) -> None:
        self.memory, self.size, self.program = memory, size, program
        self.dialect = dialect = size.vocabulary.dialect
        registers = memory.table(1, 32)
        self.time, self.score, self.fraction, self.status, self.seed, self.width, self.height = registers[:7]
        self.rows_used, self.free_row, self.next_serial, self.overflowed, self.roaming = registers[7:12]
        self.counts_changed, self.num_awake, self.num_lingering, self.action = registers[12:16]
        # `moment` is that of the rule being applied, and 0 before the rules. See `rounds` for the others.
        self.moment, self.round, self.met_before, self.idle_met = registers[16:20]
        self.lengths = registers[20:]
        self.population = memory.column(2 * MAX_TYPES)
        self.cell = memory.column(size.cells)  # an anchored sprite's row and kind, or 0
        own = 17 + 2 * (dialect.rounds or dialect.keeps_outside)
        fields = memory.table(size.rows, own + size.slots)
        self.pos, self.kind, self.next, self.awake, self.timer, self.direction = fields[:6]
        # `prev` and `pusher` hold only up to the frame `stamp`, which saves resetting them in every frame.
        self.stamp, self.prev, self.pusher = fields[6:9]
        self.doomed, self.serial, self.born_at, self.spawned, self.back, self.lingered_at = fields[9:15]
        self.anchored, self.pulled_at = fields[15:17]  # the first is one more than its cell's number, or 0
        if own > 17:
            self.born_in, self.laps = fields[17:own]  # the moment of its birth, and see LAP
        self.holdings = fields[own:]
        self.awake_rows, self.lingering_rows = memory.table(size.rows, 2)
        self.state_size = memory.size  # what follows is empty between frames
        self.hits = memory.column(size.rows)
        self.dying = Queue(self, size.rows, 1)
        self.arrivals = Queue(self, size.rows // (2 if dialect.at_once else 16), 5)
        if not dialect.at_once:
            self.births, self.gifts = Queue(self, size.rows // 2, 2), Queue(self, size.rows // 4, 3)
        self.agenda = Queue(self, size.rows, 6)
        if dialect.rounds:
            self.met, self.moves = Queue(self, size.rows, 2), Queue(self, size.rows, 3)
            self.push_groups, self.relisted = Queue(self, size.rows // 4, 2), Queue(self, size.rows // 4, 2)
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

    def load(self, count: Scalar, placed: Callable[[Scalar], Placed], anchors: bool = True) -> None:
        """Add sprites to a world that was just reset. Sprite `i` takes row `FIRST_ROW + i`.

        The first sprite on a cell starts asleep, since whatever overlaps it is awake and will find it.
        Without `anchors`, the board may have more cells than the size allows.
        """

        @self.memory.each(count)
        def _(i: Scalar) -> None:
            sprite = placed(i)
            x, y = unpack(sprite.pos)
            cell = self.cell_at(x, y)
            aligned = (to_cell(x) * CELL == x) & (to_cell(y) * CELL == y) & ~self.outside(sprite.pos)
            anchor = (
                anchors
                & aligned
                & ~has_bit(self.program.updating.value, sprite.kind)
                & (self.cell[cell] == 0)
            )
            row = self._insert(sprite, jnp.where(anchor, cell + 1, 0))
            self.cell[cell] = jnp.where(anchor, (row << KIND_BITS) + sprite.kind, self.cell[cell])
            taken = self.taken[cell >> 5]
            self.taken[cell >> 5] = taken | i32(aligned) << (cell & 31)
            self.memory.when(~aligned | has_bit(taken, cell & 31))(lambda: self.wake(row))

    def endow(self, row: Scalar, amount_in: Callable[[int], Scalar]) -> None:
        """Set what a sprite holds in each slot."""
        for slot, column in enumerate(self.holdings):
            column[row] = amount_in(slot)

    def survives(self, index: Scalar) -> Scalar:
        """Whether a loaded sprite is still there. Its row may have gone to a newer one."""
        return (self.doomed[FIRST_ROW + index] == 0) & (self.serial[FIRST_ROW + index] == index)

    def cell_at(self, x: Scalar, y: Scalar) -> Scalar:
        return to_cell(y) * self.width.value + to_cell(x)

    def outside(self, pos: Scalar, margin: int = 0) -> Scalar:
        x, y = unpack(pos)
        right, bottom = (self.width.value - 1) * CELL, (self.height.value - 1) * CELL
        return (x + margin) | (y + margin) | (right + margin - x) | (bottom + margin - y) < 0

    def _link(self, row: Scalar, follower: Scalar) -> None:
        leader = self.back[follower]
        self.next[row], self.back[row] = follower, leader
        self.next[leader] = self.back[follower] = row

    def _unlink(self, row: Scalar) -> None:
        leader, follower = self.back[row], self.next[row]
        self.next[leader], self.back[follower] = follower, leader
        anchor = self.anchored[row]
        self.cell[anchor - 1] = jnp.where(anchor != 0, 0, self.cell[anchor - 1])

    def _insert(self, sprite: Placed, anchor: Scalar) -> Scalar:
        free, used, kind = self.free_row.value, self.rows_used.value, sprite.kind
        row = jnp.minimum(jnp.where(free != 0, free, used), self.size.rows - 1)
        self.free_row.value = jnp.where(free != 0, self.next[free], 0)
        self.rows_used.value = used + i32(free == 0)
        self.memory.write_block(self.pos.start + row * self.pos.stride, np.zeros(self.pos.stride, np.int32))
        self.pos[row], self.kind[row], self.direction[row] = sprite.pos, kind, sprite.direction
        self.born_at[row], self.spawned[row], self.anchored[row] = sprite.born_at, sprite.spawned, anchor
        ticks = self.program.ticks[kind] != 0
        if self.dialect.counts_updates:  # one that may miss an update keeps its `prev` until the next
            rests = ~ticks | (self.dialect.avatar_last & (self.program.keys[kind] != 0))
            self.timer[row], self.prev[row], self.stamp[row] = (
                sprite.timer,
                sprite.prev,
                i32(rests) * UNLIMITED,
            )
        else:
            self.timer[row] = jnp.where(ticks, sprite.timer, UNLIMITED)
        self._link(row, kind + jnp.where(anchor != 0, 0, MAX_TYPES))
        self.serial[row] = self.next_serial.value
        self.next_serial.value += 1
        self.population[kind] += 1
        self.roaming.value |= i32(anchor == 0) << kind
        return row

    def unanchor(self, row: Scalar) -> None:
        kind = self.kind[row]
        self._unlink(row)
        self._link(row, kind + MAX_TYPES)
        self.anchored[row] = 0
        self.roaming.value |= 1 << kind

    def _has_place_for(self, kind: Scalar) -> Scalar:
        return (self.program.kinds.singleton[kind] == 0) | (self.population[kind] == 0)

    def create(self, kind: Scalar, pos: Scalar, direction: Scalar, born_at: Scalar) -> Scalar:
        """Make a sprite during play, unless it is a singleton that exists. Returns its row, or 0."""
        wanted, room = (
            self._has_place_for(kind),
            (self.free_row.value != 0) | (self.rows_used.value < self.size.rows),
        )
        self.overflowed.value |= i32(wanted & ~room)

        def insert() -> Scalar:
            row = self._insert(Placed(kind, pos, pos, direction, born_at, born_at, 0), 0)
            self.wake(row)
            self.counts_changed.value = 1
            return row

        return self.memory.choose(wanted & room, insert, 0)

    def launch(
        self, parent: Scalar, kind: Scalar, pos: Scalar, facing: Scalar = None, inherits: Scalar = None
    ) -> None:
        """Have a sprite made as soon as this rule, or this kind's update, is over.

        If it is oriented it takes `facing`; or, if `inherits` is given and holds, that and the parent's resources.
        """
        direction = self.program.kinds.orientation[kind]
        if facing is not None:
            direction = jnp.where(
                self.program.is_oriented(kind) if inherits is None else inherits, facing, direction
            )
        record = parent, kind, pos, direction, 0 if inherits is None else inherits
        self.memory.when(self._has_place_for(kind))(lambda: self.arrivals.push(*record))

    def bear(self, parent: Scalar, kind: Scalar, pos: Scalar) -> None:
        """Have a sprite made when the dialect makes them."""
        if self.dialect.at_once:
            self.launch(parent, kind, pos)
        else:
            self.births.push(kind, pos)

    def admit_arrivals(self, place: Scalar) -> None:
        """Make the sprites that were launched. `place` is that of the kind that was updated last."""

        @self.arrivals.drain
        def _(parent: Scalar, kind: Scalar, pos: Scalar, direction: Scalar, inherits: Scalar) -> None:
            updates_now = self.dialect.at_once & (self.program.kinds.place[kind] > place)
            row = self.create(kind, pos, direction, self.time.value - i32(updates_now))
            if self.dialect.at_once:

                @self.memory.when(row != 0)
                def _() -> None:
                    self.born_in[row], self.laps[row] = self.moment.value, self.laps[parent]
                    self.endow(row, lambda slot: self.holdings[slot][parent] * inherits)

    def doom(self, row: Scalar, out: bool = False) -> None:
        before = self.doomed[row]
        self.doomed[row] = jnp.maximum(before, jnp.where(out | (self.moment.value == 0), OUT, KILLED))

        @self.memory.when(before == 0)
        def _() -> None:
            self.dying.push(row)
            if self.dialect.at_once:
                self.population[self.kind[row]] -= 1

    def remove(self, row: Scalar) -> None:
        """Free a doomed sprite's row, which keeps its `doomed` mark until it is used again."""
        kind = self.kind[row]
        self._unlink(row)
        self.next[row], self.free_row.value = self.free_row.value, row
        if not self.dialect.at_once:
            self.population[kind] -= 1
        self.roaming.value &= ~(i32(self.next[kind] == kind + MAX_TYPES) << kind)
        self.counts_changed.value = 1

    def wake(self, row: Scalar) -> None:
        """Have the sprite look for contacts. Those that neither move nor touch anything stay asleep."""
        count, was_awake = self.num_awake.value, self.awake[row]
        self.awake_rows[count] = row
        self.num_awake.value = count + 1 - was_awake
        self.awake[row] = 1

    def previous(self, row: Scalar) -> Scalar:
        """The position at the start of its last update."""
        return jnp.where(self.stamp[row] >= self.time.value, self.prev[row], self.pos[row])

    def pusher_of(self, row: Scalar) -> Scalar:
        return jnp.where(self.stamp[row] >= self.time.value, self.pusher[row], 0)

    def snapped(self, pos: Scalar) -> Scalar:
        """On the nearest pixel, so that rounding to hundredths of a cell never adds up."""
        if self.dialect.pixels == CELL:
            return pos
        return pack(*(self.dialect.from_pixels(self.dialect.to_pixels(along)) for along in unpack(pos)))

    def _move(self, row: Scalar, pos: Scalar) -> None:
        prev, pusher = self.previous(row), self.pusher_of(row)
        self.prev[row], self.pusher[row], self.pos[row] = prev, pusher, pos
        self.stamp[row] = jnp.maximum(self.stamp[row], self.time.value)
        self.wake(row)

    def place(self, row: Scalar, pos: Scalar) -> None:
        if self.dialect.rounds:
            self.moves.push(row, self.pos[row], self.moment.value)
        self._move(row, pos)

    def send_back(self, row: Scalar) -> None:
        prev = self.previous(row)
        self.memory.when(self.pos[row] != prev)(lambda: self.place(row, prev))

    def walk(self, row: Scalar, offset: Scalar) -> None:
        """A sprite's own move."""
        pos = self.pos[row]
        if self.dialect.counts_updates:
            self._move(row, self.snapped(pos + offset))
        else:  # nothing has pushed it yet
            self.prev[row], self.pos[row], self.pusher[row] = self.previous(row), pos + offset, 0
            self.stamp[row] = self.timer[row] = self.time.value
            self.wake(row)

    def is_due(self, row: Scalar, kind: Scalar, head_start: Scalar = 0, least: int = 0) -> Scalar:
        """Whether its cooldown, or `least` if that is more, lets a sprite move."""
        elapsed, cooldown = self.time.value - self.timer[row], self.program.kinds.cooldown[kind]
        if self.dialect.counts_updates:
            return self.memory.choose(
                cooldown > 1, lambda: jnp.fmod(elapsed + head_start, cooldown) == 0, True
            )
        return elapsed >= jnp.maximum(cooldown, least)

    def set_timer(self, row: Scalar, elapsed: Scalar) -> None:
        """One that never runs stays so."""
        self.timer[row] = jnp.where(self.timer[row] == UNLIMITED, UNLIMITED, self.time.value - elapsed)

    def list_afresh(self, kind: Scalar) -> None:
        """The next rule that names this kind sees the sprites that earlier rules have made."""
        self.relisted.push(kind, self.moment.value)

    def add_score(self, whole: Scalar, fraction: Scalar) -> None:
        fraction += self.fraction.value
        carry = i32(fraction >= ONE_POINT)
        self.score.value += whole + carry
        self.fraction.value = fraction - carry * ONE_POINT

    def _holding(self, row: Scalar, resource: Scalar) -> tuple[Column, Scalar, Scalar]:
        """A column, an index into it, and whether the kind can be held at all."""
        first, slot = self.holdings[0], self.program.kinds.slot[resource]
        whole = Column(self.memory, first.start, 64 * first.rows, 1, real=False)
        return whole, row * first.stride + jnp.maximum(slot, 0), slot != NO_SLOT

    def held(self, row: Scalar, resource: Scalar) -> Scalar:
        column, index, exists = self._holding(row, resource)
        return jnp.where(exists, column[index], 0)

    def change_held(self, row: Scalar, resource: Scalar, amount: Scalar) -> None:
        column, index, exists = self._holding(row, resource)
        held = jnp.clip(column[index] + amount, self.dialect.least_held, self.program.kinds.limit[resource])
        column[index] = jnp.where(exists, held, column[index])

    def give(self, row: Scalar, resource: Scalar, amount: Scalar) -> None:
        """Change what a sprite holds, when the dialect does so."""
        (self.change_held if self.dialect.at_once else self.gifts.push)(row, resource, amount)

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

    def fold_kinds(self, kinds: Scalar, body: Callable[[Scalar, T], T], carry: T) -> T:
        """Fold over the sprites of the kinds in a mask, the doomed ones too."""

        def visit(row: Scalar, carry: T) -> T:
            return self.memory.choose(row >= FIRST_ROW, lambda: body(row, carry), carry)

        return self.memory.fold_bits(kinds, lambda kind, carry: self.fold_all(kind, visit, carry), carry)

    def has_any(self, kinds: Scalar) -> Scalar:
        return self.fold_kinds(kinds, lambda row, found: True, False)

    def fold_offsets(self, row: Scalar, kinds: Scalar, body: Callable[[Scalar, Scalar, T], T], carry: T) -> T:
        """Fold over the offsets in pixels from one sprite to those of some kinds that still count."""
        dialect, pos = self.dialect, self.pos[row]

        def visit(other: Scalar, carry: T) -> T:
            offset = [dialect.to_pixels(along) for along in unpack(self.pos[other] - pos)]
            if dialect.keeps_outside:
                laps, lap = unpack(self.laps[other] - self.laps[row]), dialect.to_pixels(LAP)
                offset = [
                    jnp.clip(d + n * lap, -_FARTHEST, _FARTHEST) for d, n in zip(offset, laps, strict=True)
                ]
            if not dialect.at_once:
                return body(offset[0], offset[1], carry)
            return self.memory.choose(
                self.doomed[other] == 0, lambda: body(offset[0], offset[1], carry), carry
            )

        return self.fold_kinds(kinds, visit, carry)

    def each_roaming(self, kind: Scalar) -> Callable[[Callable[[Scalar], None]], None]:
        return lambda body: self.fold_roaming(kind, lambda row, _: body(row), None)
