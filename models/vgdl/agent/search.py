"""Best-first search over pushes and pick-ups, for a world in which nothing moves by itself.

One move of the search is a walk to a cell beside an object, and a key press towards it. The walk is skipped
and the key is played on the jitted step. Moves that put an object somewhere new are tried before all others.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..engine.chance import Chance
from ..engine.compiled import new_world
from ..engine.frame import step
from ..engine.size import FIRST_ROW, Size
from ..engine.world import KIND_BITS, PLAYING, WON, World
from ..native import kernel
from ..native.scalar import Scalar, at, has_bit, i32
from ..rules.grid import CELL, NOWHERE, Action, Direction, pack, to_cell, unpack
from .board import Situation, imagine

MAX_NODES = 1 << 17
MAX_DEPTH = 256
MAX_WANTED = 16
LONGEST_FLIGHT = 40  # frames
_TIER = 4096  # priorities in the novel tier, and again in the other
_SEEN_WORDS = 1 << 19


class Quest(NamedTuple):
    """The search ends at a win, or when one of the first `num_goal_rules` rules applies."""

    num_goal_rules: Any
    approachable: Any  # masks of kinds: those worth walking into,
    changeable: Any  # those that can move or vanish,
    must_go: Any  # and those that count `remaining_cost` each
    remaining_cost: Any
    fleeting: Any  # kinds that a move may set flying, and then waits for
    num_wanted: Any
    wanted: Any  # rows of two kinds and a cost: contacts that are steps to the goal, dearer the less direct
    homing: Any  # by cell: a distance to the goal that treats obstacles as removable
    strides: Any  # whether the avatar keeps to the grid, so that walks can be skipped
    frames_per_key: Any
    budget: Any  # of expansions
    seed: Any


class Route(NamedTuple):
    """Backwards from the goal: where to stand, what to press, and where the avatar then is."""

    length: Any  # 0 if none was found
    stand: Any
    key: Any
    arrive: Any


@kernel(static=1, returns=Route)
def search(size: Size, program: jax.Array, situation: Situation, quest: Quest) -> tuple[jax.Array, ...]:
    searcher = _Searcher(new_world(size, program), imagine(size, program, situation), situation.avatar, quest)
    result = searcher.memory.run(searcher.run)
    return searcher.route_length.of(result)[0], *(column.of(result) for column in searcher.route)


def mix(a: Scalar, b: Scalar) -> Scalar:
    x = (a ^ (b * np.int32(-1640531535))) * np.int32(739982445)
    x = (x ^ (x >> 15)) * np.int32(695872825)
    return x ^ (x >> 15)


class _Searcher(Chance):
    def __init__(self, world: World, state: jax.Array, avatar: Scalar, quest: Quest) -> None:
        super().__init__(world)
        self.memory = memory = world.memory
        self.state, self.quest, self.index, self.avatar = state, quest, avatar, FIRST_ROW + avatar
        self.snapshot = memory.column(world.state_size)
        self.reached, self.found, self.num_nodes, self.lowest, self.route_length, self.num_moves = (
            memory.table(1, 6)
        )
        self.parent, self.stand, self.key, self.arrive, self.cost, self.next_in_bucket = memory.table(
            MAX_NODES, 6
        )
        self.bucket, self.seen, self.path = (
            memory.column(2 * _TIER),
            memory.column(_SEEN_WORDS),
            memory.column(MAX_DEPTH),
        )
        self.route = memory.table(MAX_DEPTH, 3)
        self.occupants, self.walk, self.frontier = memory.table(world.size.cells, 3)
        self.move_cell, self.move_key, self.move_kinds = memory.table(4 * world.size.cells, 3)

    def applying(self, rule: Scalar, actor: Scalar, partner: Scalar) -> None:
        self.reached.value |= i32(rule < self.quest.num_goal_rules)

    def run(self) -> None:
        def expand_next(count: Scalar) -> Scalar:
            lowest = self.memory.loop(
                lambda b: (b < 2 * _TIER) & (self.bucket[b] == 0), lambda b: b + 1, self.lowest.value
            )
            node = self.bucket[lowest]
            self.lowest.value, self.bucket[lowest] = lowest, self.next_in_bucket[node]
            self.memory.when(lowest < 2 * _TIER)(lambda: self.expand(node))
            return jnp.where(lowest < 2 * _TIER, count + 1, self.quest.budget)

        def unfinished(count: Scalar) -> Scalar:
            return (
                (count < self.quest.budget) & (self.found.value == 0) & (self.num_nodes.value < MAX_NODES - 1)
            )

        self.bucket[0], self.num_nodes.value = 1, 2  # node 1 is the root
        self.memory.loop(unfinished, expand_next, 0)
        self.route_length.value = self.trace_back(jnp.maximum(self.found.value, 1))

        @self.memory.each(self.route_length.value)
        def _(move: Scalar) -> None:
            for column, by_node in zip(self.route, (self.stand, self.key, self.arrive), strict=True):
                column[move] = by_node[self.path[move]]

    def trace_back(self, node: Scalar) -> Scalar:
        def note(link: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            self.path[link[1]] = link[0]
            return self.parent[link[0]], link[1] + 1

        return self.memory.loop(lambda link: link[0] > 1, note, (node, 0))[1]

    def first_sight(self, code: Scalar) -> Scalar:
        """Whether a hash is new. Rare collisions can only hide a state, never invent one."""
        word = self.seen[code >> 5]
        self.seen[code >> 5] = word | (1 << (code & 31))
        return ~has_bit(word, code & 31)

    def expand(self, node: Scalar) -> None:
        """Replay the path to a node, then try each move from it. Both share the one copy of the step."""
        world, memory = self.world, self.memory
        memory.write_block(0, self.state)
        depth = self.trace_back(node)
        self.num_moves.value = 0

        def advance(progress: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
            turn, homing = progress
            homing = memory.choose(turn == depth, lambda: self.list_moves(depth), homing)
            move, is_child = turn - depth, turn >= depth

            @memory.when(~is_child | (move < self.num_moves.value))
            def _() -> None:
                memory.when(move > 0)(lambda: memory.copy_block(0, self.snapshot.start, world.state_size))
                played = jnp.where(is_child, self.num_nodes.value, self.path[depth - 1 - turn])
                memory.when(is_child)(lambda: self.prepare(played, node, move))
                self.play(played)
                memory.when(is_child)(lambda: self.judge(played, move, homing))

            return turn + 1, homing

        def unfinished(progress: tuple[Scalar, Scalar]) -> Scalar:
            more = progress[0] < depth + jnp.maximum(self.num_moves.value, 1)
            return more & (self.found.value == 0) & (self.num_nodes.value < MAX_NODES - 1)

        memory.loop(unfinished, advance, (0, 0))

    def prepare(self, child: Scalar, node: Scalar, move: Scalar) -> None:
        cell, width = self.move_cell[move], self.world.width.value
        spot = pack(jnp.fmod(cell, width), jax.lax.div(cell, width)) * CELL
        self.stand[child] = jnp.where(self.quest.strides, spot, self.world.pos[self.avatar])
        self.parent[child], self.key[child] = node, self.move_key[move]
        self.cost[child] = self.cost[node] + self.walk[cell]

    def play(self, node: Scalar) -> None:
        world, key = self.world, self.key[node]
        world.pos[self.avatar] = world.prev[self.avatar] = self.stand[node]
        world.seed.value, self.reached.value = node + self.quest.seed, 0

        def play_frame(frame: Scalar) -> Scalar:
            step(world, self, jnp.where(frame == 0, key, Action.NOOP))
            return frame + 1

        def goes_on(frame: Scalar) -> Scalar:
            flying = (world.roaming.value & self.quest.fleeting != 0) & (frame < LONGEST_FLIGHT)
            return ((frame < self.quest.frames_per_key) | flying) & (world.status.value == PLAYING)

        self.memory.loop(goes_on, play_frame, 0)

    def cell_of(self, pos: Scalar) -> Scalar:
        x, y = unpack(pos)
        return self.world.cell_at(x + CELL // 2, y + CELL // 2)

    def list_moves(self, depth: Scalar) -> Scalar:
        """Flood the cells that the avatar can walk to. Returns the least `homing` among them."""
        world, memory, quest = self.world, self.memory, self.quest
        width, kind, pos = world.width.value, world.kind[self.avatar], world.pos[self.avatar]
        cells, obstacles, start = width * world.height.value, world.program.partners[kind], self.cell_of(pos)
        first_direction = jnp.where(has_bit(world.program.keys[kind], Action.UP), 0, Direction.LEFT)

        @memory.each(cells)
        def _(cell: Scalar) -> None:
            anchored = world.cell[cell]
            self.occupants[cell] = (i32(anchored != 0) << (anchored & ((1 << KIND_BITS) - 1))) & obstacles
            self.walk[cell] = 0

        def stamp(other: Scalar, nothing: Any) -> None:
            @world.each_roaming(other)
            def _(row: Scalar) -> None:
                x, y = unpack(world.pos[row])
                for dx, dy in ((0, 0), (CELL - 1, 0), (0, CELL - 1), (CELL - 1, CELL - 1)):
                    self.occupants[to_cell(y + dy) * width + to_cell(x + dx)] |= 1 << other

        memory.fold_bits(obstacles & world.roaming.value & ~(1 << kind), stamp, None)
        self.frontier[0], self.walk[start] = start, 1

        def visit(flood: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
            head, tail, homing, corner = flood
            cell = self.frontier[head]
            column = jnp.fmod(cell, width)

            def look(turn: Scalar, tail: Scalar) -> Scalar:
                direction = first_direction + turn
                sign, sideways = (direction & 1) * 2 - 1, direction >= Direction.LEFT
                ahead = cell + sign * jnp.where(sideways, 1, width)
                inside = jnp.where(
                    sideways, (column + sign >= 0) & (column + sign < width), (ahead >= 0) & (ahead < cells)
                )
                kinds, count = self.occupants[ahead], self.num_moves.value
                self.move_cell[count], self.move_key[count], self.move_kinds[count] = (
                    cell,
                    direction + 1,
                    kinds,
                )
                self.num_moves.value = count + i32(
                    ~quest.strides | (inside & (kinds & quest.approachable != 0))
                )
                free = quest.strides & inside & (kinds == 0) & (self.walk[ahead] == 0)

                @memory.when(free)
                def _() -> None:
                    self.frontier[tail], self.walk[ahead] = ahead, self.walk[cell] + 1

                return tail + i32(free)

            tail = memory.fold(4 - first_direction, look, tail)
            return head + 1, tail, jnp.minimum(homing, at(quest.homing, cell)), jnp.minimum(corner, cell)

        homing, corner = memory.loop(lambda flood: flood[0] < flood[1], visit, (0, 1, _TIER, start))[2:]
        # States that differ only in where the avatar stands within one region are the same.
        is_new = self.first_sight(mix(self.layout_code(), jnp.where(quest.strides, ~corner, ~pos)))
        self.num_moves.value = jnp.where(is_new & (depth < MAX_DEPTH), self.num_moves.value, 0)
        memory.copy_block(self.snapshot.start, 0, world.state_size)
        return homing

    def layout_code(self) -> Scalar:
        world = self.world

        def add_kind(kind: Scalar, code: Scalar) -> Scalar:
            return world.fold_all(kind, lambda row, code: code + mix(world.pos[row], kind), code)

        return self.memory.fold_bits(self.quest.changeable, add_kind, self.holdings_code())

    def holdings_code(self) -> Scalar:
        return functools.reduce(mix, [column[self.avatar] for column in self.world.holdings], 1)

    def judge(self, child: Scalar, move: Scalar, homing: Scalar) -> None:
        world, memory, quest = self.world, self.memory, self.quest
        pos = self.arrive[child] = world.pos[self.avatar]
        self.found.value = jnp.where((self.reached.value != 0) | (world.status.value == WON), child, 0)
        alive = (world.status.value == PLAYING) & world.survives(self.index)

        @memory.when(memory.choose(alive, lambda: self.first_sight(mix(self.layout_code(), pos)), False))
        def _() -> None:
            census = memory.fold_bits(
                quest.changeable, lambda kind, code: mix(code, world.population[kind]), self.holdings_code()
            )
            atom = mix(mix(census, homing), mix(pos, self.move_kinds[move] * 8 + self.key[child]))
            priority = jnp.clip(self.estimate() + (self.cost[child] >> 2), 0, _TIER - 1)
            priority += jnp.where(self.first_sight(atom), 0, _TIER)
            self.next_in_bucket[child], self.bucket[priority] = self.bucket[priority], child
            self.lowest.value = jnp.minimum(self.lowest.value, priority)
            self.num_nodes.value = child + 1

    def estimate(self) -> Scalar:
        world, memory, quest = self.world, self.memory, self.quest

        def cheapest(row: Scalar, best: Scalar) -> Scalar:
            one, other, cost = (at(quest.wanted, row, column) for column in range(3))

            def from_sprite(sprite: Scalar, least: Scalar) -> Scalar:
                def to_sprite(partner: Scalar, least: Scalar) -> Scalar:
                    dx, dy = unpack(world.pos[sprite] - world.pos[partner])
                    real = (world.pos[sprite] != NOWHERE) & (sprite != partner)
                    return jnp.where(real, jnp.minimum(least, jnp.abs(dx) + jnp.abs(dy)), least)

                return world.fold_all(other, to_sprite, least)

            return jnp.minimum(best, cost + 2 * to_cell(world.fold_all(one, from_sprite, 200 * CELL)))

        remaining = memory.fold_bits(quest.must_go, lambda kind, count: count + world.population[kind], 0)
        held = sum(jnp.minimum(column[self.avatar], 8) for column in world.holdings)
        homing = at(quest.homing, self.cell_of(world.pos[self.avatar]))
        return (
            quest.remaining_cost * remaining
            + memory.fold(quest.num_wanted, cheapest, 180)
            + homing
            + 128
            - 4 * held
        )
