"""Rules linked for the engine: the same arrays in one block of memory, with indexes that skip idle work."""

import jax
import jax.numpy as jnp

from ..syntax.game import MAX_RESOURCES, MAX_TYPES, Class, Effect
from .rules import EDGE_KIND, TIMEOUT, UNLIMITED, Endings, Interactions, Kinds, Rules
from .scalar import Column, Memory, Scalar, at, i32

# A rule's turn is its pass, then its place in the file. A stepBack rule has a turn in two passes.
FIRST_BLOCKING, STEERING, SECOND_BLOCKING, LAST_PASS = range(4)
PASS_SHIFT = 16


class Program:
    """The layout of linked rules. Built on a read-only memory, it gives access to what `link` returned."""

    def __init__(self, memory: Memory, num_rules: int, num_endings: int) -> None:
        self.kinds = Kinds(*memory.table(MAX_TYPES, len(Kinds._fields)))
        self.endings = Endings(*memory.table(num_endings, len(Endings._fields)))
        self.interactions = Interactions(*memory.table(num_rules, len(Interactions._fields)))
        self.num_endings, self.first_timeout, self.num_updaters = memory.table(1, 3)
        self.movable = memory.column()  # a bit for each kind that can move
        # For each kind, a bit for each kind that has any rule with it, that turns it, and that blocks it.
        self.updater, self.partners, self.turners, self.blockers = memory.table(MAX_TYPES, 4)
        self.cap = memory.column(MAX_RESOURCES)
        # Each ordered pair of kinds has a chain of visits: the turns at which a rule looks at that pair.
        self._first_visit = memory.column(MAX_TYPES * 64)
        self.next_visit = memory.column(4 * num_rules + 1)

    def first_visit(self, kind: Scalar, other: Scalar) -> Scalar:
        return self._first_visit[kind * 64 + other]

    def add_visit(self, kind: Scalar, other: Scalar, visit: Scalar) -> None:
        self.next_visit[visit] = self.first_visit(kind, other)
        self._first_visit[kind * 64 + other] = visit

    def describe(self, visit: Scalar) -> tuple[Scalar, Scalar]:
        """A visit's turn, and whether the pair's second sprite is the actor."""
        rule, again, swapped = (visit - 1) >> 2, (visit - 1) & 2, (visit - 1) & 1
        effect = self.interactions.effect[rule]
        steers = (effect >= Effect.bounceForward) & (effect <= Effect.turnAround)
        stage = jnp.where(effect == Effect.stepBack, again, jnp.where(steers, STEERING, LAST_PASS))
        return (stage << PASS_SHIFT) + rule, swapped != 0


def rule_of(turn: Scalar) -> Scalar:
    return turn & ((1 << PASS_SHIFT) - 1)


def _copy(memory: Memory, table: tuple[Column, ...], columns: tuple[jax.Array, ...]) -> None:
    @memory.each(len(columns[0]))
    def _(row: Scalar) -> None:
        for field, column in zip(table, columns, strict=True):
            field[row] = at(column, row)


def link(rules: Rules) -> jax.Array:
    memory = Memory()
    num_rules, num_endings = len(rules.interactions.actor), len(rules.endings.test)
    program = Program(memory, num_rules, num_endings)

    def build() -> None:
        _copy(memory, program.kinds, rules.kinds)
        _copy(memory, program.endings, rules.endings)
        _copy(memory, program.interactions, rules.interactions)
        memory.each(MAX_TYPES)(lambda place: _index_kind(memory, program, place))
        memory.each(num_rules)(lambda rule: _index_rule(memory, program, rule))
        program.first_timeout.value = UNLIMITED
        memory.each(num_endings)(lambda ending: _index_ending(memory, program, ending))

    return memory.run(build)


def _index_kind(memory: Memory, program: Program, place: Scalar) -> None:
    kind = program.kinds.update_order[place]
    cls = program.kinds.cls[kind]

    @memory.when(cls >= Class.Flicker)
    def _() -> None:
        program.updater[program.num_updaters.value] = kind
        program.num_updaters.value += 1
        program.movable.value |= 1 << kind

    @memory.when(cls == Class.ResourcePack)
    def _() -> None:
        program.cap[program.kinds.resource[kind]] = program.kinds.limit[kind]


def _index_rule(memory: Memory, program: Program, rule: Scalar) -> None:
    table = program.interactions
    effect = table.effect[rule]

    @memory.when((effect != Effect.nothing) | (table.score[rule] != 0))
    def _() -> None:
        actor, partner = table.actor[rule], table.partner[rule]
        displaces = (effect == Effect.turnAround) | (effect == Effect.teleportToExit)
        pushes = i32(effect == Effect.bounceForward)
        program.movable.value |= (i32(displaces) | pushes) << actor | pushes << partner
        turns = i32((effect == Effect.reverseDirection) | (effect == Effect.turnAround))
        program.turners[actor] |= turns << jnp.where(partner == EDGE_KIND, actor, partner)

        @memory.each(1 + i32(effect == Effect.stepBack))
        def _(again: Scalar) -> None:
            program.add_visit(actor, partner, 1 + 4 * rule + 2 * again)

            @memory.when(partner != EDGE_KIND)
            def _() -> None:
                program.add_visit(partner, actor, 2 + 4 * rule + 2 * again)
                for one, other in ((actor, partner), (partner, actor)):
                    program.partners[one] |= 1 << other
                    program.blockers[one] |= i32(effect == Effect.stepBack) << other


def _index_ending(memory: Memory, program: Program, ending: Scalar) -> None:
    test = program.endings.test[ending]

    @memory.when(test != 0)
    def _() -> None:
        program.num_endings.value = ending + 1
        limit = jnp.where(test == TIMEOUT, program.endings.limit[ending], UNLIMITED)
        program.first_timeout.value = jnp.minimum(program.first_timeout.value, limit)
