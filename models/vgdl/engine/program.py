"""Rules linked for the engine: their tables in one block of memory, with indexes that skip idle work."""

import jax
import jax.numpy as jnp

from ..native.scalar import Memory, Scalar, has_bit, i32, look_up
from ..rules.catalogue import Vocabulary
from ..rules.dialects import Stage
from ..rules.parameters import UNLIMITED
from ..syntax.game import MAX_ENDINGS, MAX_RULES, MAX_TYPES
from .encoding import EDGE_KIND, MAX_LISTS, Encoded, Endings, Interactions, Kinds

# A rule's *turn* is its pass and then its line. With the round before those, it is a *moment* of the frame.
PASS, ROUND = 1 << 11, 1 << 14
NO_TURN = -1


class Program:
    """The layout of linked rules. Built on a read-only memory, it gives access to what `link` returned."""

    def __init__(
        self,
        memory: Memory,
        vocabulary: Vocabulary,
        max_rules: int = MAX_RULES,
        max_endings: int = MAX_ENDINGS,
    ) -> None:
        self.memory, self.vocabulary = memory, vocabulary
        self.kinds = Kinds(*memory.table(MAX_TYPES, len(Kinds._fields)))
        self.interactions = Interactions(*memory.table(max_rules, len(Interactions._fields)))
        self.endings = Endings(*memory.table(max_endings, len(Endings._fields)))
        self.members = memory.exact_column(MAX_LISTS)
        self.num_kinds, self.num_rules, self.num_endings = memory.table(1, 3)
        self.num_updaters, self.updating, self.oriented, self.first_timeout = memory.table(1, 4)
        self.updater, self.by_place, self.keys, self.head_start, self.ticks = memory.table(MAX_TYPES, 5)
        # For each kind, a bit for each kind that has a visit with it either way round, and as its partner.
        self.partners, self.acts_on = memory.table(MAX_TYPES, 2)
        # A rule has a turn in at most two passes. An idle one has no visit, as it would change nothing.
        self.turn, self.second_turn, self.is_idle = memory.table(max_rules, 3)
        # Each ordered pair of kinds has a chain of visits: the turns at which a rule looks at that pair.
        self._first_visit = memory.exact_column(MAX_TYPES * (EDGE_KIND + 1))
        self.next_visit = memory.exact_column(4 * max_rules + 1)

    def is_oriented(self, kind: Scalar) -> Scalar:
        return has_bit(self.oriented.value, kind)

    def first_visit(self, kind: Scalar, other: Scalar) -> Scalar:
        return self._first_visit[kind * (EDGE_KIND + 1) + other]

    def describe(self, visit: Scalar) -> tuple[Scalar, Scalar, Scalar]:
        """A visit's rule, its turn, and whether the pair's second sprite is the actor."""
        rule, again, swapped = (visit - 1) >> 2, (visit - 1) & 2, (visit - 1) & 1
        return rule, jnp.where(again != 0, self.second_turn[rule], self.turn[rule]), swapped != 0

    def clear(self) -> None:
        """Make way for other rules."""
        registers = self.num_kinds.start, self.turn.start
        for start, stop in (registers, (self._first_visit.start, self.next_visit.start)):
            self.memory.write_block(start, jnp.zeros(stop - start, jnp.int32))

    def index(self) -> None:
        """Fill in all that follows from the tables and their counts."""
        memory = self.memory
        memory.each(self.num_kinds.value)(self._index_kind)
        memory.each(self.num_kinds.value)(self._list_updater)
        memory.each(self.num_rules.value)(self._find_turns)
        memory.each(self.num_rules.value)(self._add_visits)
        self.first_timeout.value = UNLIMITED
        memory.each(self.num_endings.value)(self._index_ending)

    def _index_kind(self, kind: Scalar) -> None:
        classes, cls = self.vocabulary.classes.values(), self.kinds.cls[kind]
        self.by_place[self.kinds.place[kind]] = kind
        self.keys[kind] = look_up([sum(1 << key for key in record.keys) for record in classes], cls)
        self.head_start[kind] = look_up([record.head_start for record in classes], cls)
        self.ticks[kind] = look_up([record.ticks for record in classes], cls)
        self.oriented.value |= look_up([record.uses("orientation") for record in classes], cls) << kind
        self.updating.value |= look_up([bool(record.move or record.act) for record in classes], cls) << kind

    def _list_updater(self, place: Scalar) -> None:
        kind = self.updater[self.num_updaters.value] = self.by_place[place]
        self.num_updaters.value += i32(has_bit(self.updating.value, kind))

    def _find_turns(self, rule: Scalar) -> None:
        table, dialect = self.interactions, self.vocabulary.dialect
        stages, effect = [record.stage for record in self.vocabulary.effects.values()], table.effect[rule]
        scores = table.score[rule] | table.fraction[rule] != 0
        gains = jnp.where(table.amount[rule] != 0, table.amount[rule] > 0, scores & (table.score[rule] >= 0))

        def pass_number(which: int, losing: bool) -> Scalar:
            passes = (dialect.passes_of(Stage.LOSS if losing and s is Stage.TALLY else s) for s in stages)
            return look_up([[*numbers, NO_TURN][which] for numbers in passes], effect)

        first, second = jnp.where(gains, pass_number(0, False), pass_number(0, True)), pass_number(1, False)
        self.turn[rule] = first * PASS + table.line[rule]
        self.second_turn[rule] = jnp.where(second == NO_TURN, NO_TURN, second * PASS + table.line[rule])
        self.is_idle[rule] = idle = (
            look_up([stage is Stage.IDLE for stage in stages], effect) != 0
        ) & ~scores
        self.acts_on[table.actor[rule]] |= i32(~idle) << table.partner[rule]

    def _add_visits(self, rule: Scalar) -> None:
        actor, partner = self.interactions.actor[rule], self.interactions.partner[rule]
        # A pair that has met skips its other rules in later rounds, so then even an idle rule matters.
        idle = (self.is_idle[rule] != 0) & ((partner == EDGE_KIND) | ~has_bit(self.acts_on[actor], partner))
        self.is_idle[rule] = idle

        def add(kind: Scalar, other: Scalar, visit: Scalar) -> None:
            self.next_visit[visit] = self.first_visit(kind, other)
            self._first_visit[kind * (EDGE_KIND + 1) + other] = visit
            self.partners[kind] |= 1 << other

        @self.memory.each(jnp.where(idle, 0, 1 + i32(self.second_turn[rule] != NO_TURN)))
        def _(again: Scalar) -> None:
            add(actor, partner, 1 + 4 * rule + 2 * again)
            self.memory.when(partner != EDGE_KIND)(lambda: add(partner, actor, 2 + 4 * rule + 2 * again))

    def _index_ending(self, ending: Scalar) -> None:
        """Until the first timeout, the endings need testing only when a count has changed."""
        records, table = self.vocabulary.terminations.values(), self.endings
        pays = look_up([record.pays_while_waiting for record in records], table.termination[ending]) != 0
        counts = look_up([record.counts for record in records], table.termination[ending]) != 0
        due = jnp.where(pays & (table.score[ending] | table.fraction[ending] != 0), 0, table.limit[ending])
        self.first_timeout.value = jnp.minimum(self.first_timeout.value, jnp.where(counts, UNLIMITED, due))


def link(vocabulary: Vocabulary, game: Encoded) -> jax.Array:
    program = Program(Memory(), vocabulary)
    places = program.kinds[0], program.interactions[0], program.endings[0], program.members, program.num_kinds

    def build() -> None:
        for column, table in zip(places, game, strict=True):
            program.memory.write_block(column.start, table.ravel())
        program.index()

    return program.memory.run(build)
