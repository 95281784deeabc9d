"""A theory as the engine's tables, in scalar code. Theories that mean the same give equal tables."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..engine import dice
from ..engine.encoding import EDGE_KIND, NO_LIST, NO_SLOT, Interactions, Kinds, kind_row
from ..engine.program import PASS, Program
from ..engine.size import LEAST_SLOTS
from ..engine.traits import ClassTraits, class_traits
from ..native import kernel
from ..native.scalar import Column, Memory, Scalar, at, i32, look_up
from ..rules.catalogue import Vocabulary
from ..rules.effects import KILL_SPRITE
from ..rules.parameters import LIMIT, REWARDS, SINGLETON, TYPE_FORMS, WIDTH, Form
from ..rules.records import SpriteClass
from ..syntax.game import Game, SpriteType
from .space import RULES_PER_PAIR, Entries, Field, KnownColors, Option, Part, Theory, holds_on, space_of


def most_rules(capacity: int) -> int:
    return capacity * (capacity + 1) * RULES_PER_PAIR


def trait_of(program: Program, kind: Scalar, read: Callable[[ClassTraits], Any]) -> Scalar:
    vocabulary = program.vocabulary
    return look_up(
        [read(class_traits(vocabulary, name)) for name in vocabulary.classes], program.kinds.cls[kind]
    )


def count_seen(memory: Memory, known: KnownColors) -> Scalar:
    return memory.fold(known.capacity, lambda kind, count: count + i32(at(known.seen, kind)), 0)


def decode(program: Program, theory: Entries, known: KnownColors, levels: Column) -> None:
    """Fill in a program's tables, and the `levels` of each rule. Endings are judged apart, on observed counts."""
    memory, count = program.memory, count_seen(program.memory, known)
    program.num_kinds.value = known.capacity
    last_slot = memory.fold(count, lambda kind, last: jnp.maximum(last, at(known.slot, kind)), NO_SLOT)
    room = memory.loop(lambda room: room <= last_slot, lambda room: 2 * room, LEAST_SLOTS)
    memory.fold(
        known.capacity,
        lambda kind, free: _decode_kind(program, theory, known, kind, free, room),
        last_slot + 1,
    )
    _order_updates(program, theory, known)
    first_held = memory.fold(count, lambda kind, found: jnp.where(at(known.slot, kind) == 0, kind, found), 0)

    def decode_pair(actor: Scalar, partner: Scalar) -> None:
        @memory.each(RULES_PER_PAIR * i32(at(known.met, actor, partner)))
        def _(slot: Scalar) -> None:
            @memory.when(theory.rule(actor, partner, slot, Part.EFFECT) != 0)
            def _() -> None:
                rule = {part: theory.rule(actor, partner, slot, part) for part in Part}
                levels[program.num_rules.value] = rule[Part.LEVELS]
                _decode_rule(program, known, actor, partner, first_held, rule)

    # Rules go by partner, and the avatar is colour 0, so that a push passes down a chain from the avatar.
    @memory.each(count + 1)
    def _(partner: Scalar) -> None:
        memory.each(count)(
            lambda actor: decode_pair(actor, jnp.where(partner == count, known.capacity, partner))
        )


def _sources(vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class and column of `Kinds`, the field that decides it and a row of values; and those rows."""
    rows: dict[tuple[int, ...], int] = {}

    def sources(cls: SpriteClass) -> list[tuple[int, int]]:
        plain = SpriteType("", cls.name, "")
        defaults = kind_row(plain, Game("", (plain,), (), (), dialect=vocabulary.dialect.name), vocabulary)
        found = {name: (0, [value] * WIDTH) for name, value in defaults._asdict().items()}
        for parameter in (p for p in (SINGLETON, *cls.parameters) if p.entry):
            values: Any = (
                np.arange(WIDTH) if parameter.form in TYPE_FORMS else np.resize(parameter.values, WIDTH)
            )
            encode = dice.threshold if parameter.form is Form.PROBABILITY else int
            found[parameter.field] = Field[parameter.entry or ""], list(map(encode, values))
        return [(field, rows.setdefault(tuple(values), len(rows))) for field, values in found.values()]

    fields, numbers = np.moveaxis(np.array([sources(cls) for cls in vocabulary.classes.values()]), -1, 0)
    return fields, numbers, np.array(list(rows))


def _decode_kind(
    program: Program, theory: Entries, known: KnownColors, kind: Scalar, free_slot: Scalar, room: Scalar
) -> Scalar:
    """A colour that was held is a resource. So is any other of such a class, in `free_slot`. Returns the next."""
    space, vocabulary, kinds = space_of(known.vocabulary), known.vocabulary, program.kinds
    plain, avatar = (
        look_up([vocabulary.number[cls.name] for cls in classes], theory.color(kind, field))
        for classes, field in ((space.classes, Field.CLASS), (space.avatars, Field.AVATAR_CLASS))
    )
    cls = jnp.where(at(known.seen, kind), jnp.where(at(known.controlled, kind), avatar, plain), 0)
    holdable, slot = (
        look_up([record.holdable for record in vocabulary.classes.values()], cls) != 0,
        at(known.slot, kind),
    )
    unheld = holdable & (slot == NO_SLOT)
    holdable &= ~unheld | (free_slot < room)
    cls = jnp.where(unheld & ~holdable, 0, cls)
    fields, rows, values = _sources(vocabulary)

    @program.memory.each(len(Kinds._fields))
    def _(column: Scalar) -> None:
        choice = theory.color(kind, look_up(fields, cls, column)) * i32(at(known.seen, kind))
        value = look_up(values, look_up(rows, cls, column), choice)
        program.memory.write(kinds.cls.start + kind * kinds.cls.stride + column, value)

    kinds.slot[kind] = jnp.where(holdable & unheld, free_slot, slot)
    cap = look_up(LIMIT.values, theory.color(kind, Field.LIMIT))
    kinds.limit[kind] = jnp.where(slot == NO_SLOT, kinds.limit[kind], cap)
    kinds.targets[kind] = kinds.spare_targets[kind] = 1 << kinds.stype[kind]
    program.members[kind] = 1 << kind
    return free_slot + i32(unheld)


def _order_updates(program: Program, theory: Entries, known: KnownColors) -> None:
    """Chasers aim at where their targets have just gone. Spawners come after their children, which were seen later."""
    memory, last = program.memory, known.capacity - 1

    def find_rank(kind: Scalar) -> None:
        rank = jnp.where(
            theory.color(kind, Field.LATE) != 0,
            4,
            trait_of(program, kind, lambda t: 3 if t.spawns else 1 + t.chases),
        )
        rank = jnp.where(at(known.controlled, kind), 5 * known.vocabulary.dialect.avatar_last, rank)
        program.kinds.place[kind] = -1 - rank

    def place_if(rank: Scalar, number: Scalar, place: Scalar) -> Scalar:
        kind = jnp.where(rank == 3, last - number, number)
        is_next = program.kinds.place[kind] == -1 - rank
        program.kinds.place[kind] = jnp.where(is_next, place, program.kinds.place[kind])
        return place + i32(is_next)

    memory.each(known.capacity)(find_rank)
    memory.fold(
        6, lambda rank, place: memory.fold(known.capacity, lambda n, p: place_if(rank, n, p), place), 0
    )


def _decode_rule(
    program: Program,
    known: KnownColors,
    actor: Scalar,
    partner: Scalar,
    first_held: Scalar,
    parts: dict[Part, Scalar],
) -> None:
    option, target, reward, extra, _, late = parts.values()
    space, number, kinds = space_of(known.vocabulary), known.vocabulary.number, program.kinds

    def fact(read: Callable[[Option], Any]) -> Scalar:
        return look_up(list(map(read, space.options)), option)

    def takes(form: Form) -> Scalar:
        return fact(lambda o: bool(o.effect.parameter(form))) != 0

    at_edge, wanted_class = (
        partner == known.capacity,
        fact(lambda o: number.get(o.effect.partner_class or "", -1)),
    )
    idle = jnp.where(
        at_edge,
        fact(lambda o: o.effect.needs_partner or bool(o.effect.partner_class)) != 0,
        (wanted_class >= 0) & (kinds.cls[partner] != wanted_class),
    )
    resource = jnp.where(takes(Form.CHILD), first_held, target)
    # With no such resource, or no such colour to become, all that is left of an effect is the death, if any.
    lacking = (takes(Form.CHILD) & ~at(known.seen, target)) | (
        takes(Form.RESOURCE) & (kinds.slot[resource] == NO_SLOT)
    )
    idle |= lacking & (fact(lambda o: o.traits.removes and not o.traits.needs_holder) == 0)
    option = jnp.where(lacking, space.index(KILL_SPRITE.name), option)
    only_scores = fact(lambda o: o.effect.step is None) != 0
    rule = program.num_rules.value
    # In rounds, a push that follows the blocks lets every other rule see where it ended, and a theory can omit those.
    pushes_last = fact(lambda o: o.traits.pushes and known.vocabulary.dialect.rounds)
    row = Interactions(
        actor,
        jnp.where(at_edge, EDGE_KIND, partner),
        fact(lambda o: number[o.effect.name]),
        product=target * i32(takes(Form.CHILD)),
        resource=resource * i32(takes(Form.RESOURCE)),
        amount=fact(lambda o: o.amount) + extra * fact(lambda o: o.sense),
        score=look_up(REWARDS, reward),
        fraction=0,
        line=jnp.minimum(rule, PASS // 3 - 1) + PASS // 3 * jnp.maximum(2 * pushes_last, late),
        actor_list=actor,
        partner_list=jnp.where(at_edge, NO_LIST, partner),
    )
    for column, value in zip(program.interactions, row, strict=True):
        column[rule] = value
    program.num_rules.value = rule + i32(~idle & ~(only_scores & (reward == 0)))


@functools.cache
def _layout(vocabulary: Vocabulary, capacity: int) -> tuple[Program, Entries, Column]:
    program = Program(Memory(), vocabulary, most_rules(capacity), 1)
    return program, Entries(program.memory, capacity), program.memory.column(most_rules(capacity))


@kernel()
def _decoded(theory: Theory, known: KnownColors) -> jax.Array:
    program, entries, levels = _layout(known.vocabulary, known.capacity)

    def run() -> None:
        entries.load(theory)
        decode(program, entries, known, levels)

    return program.memory.run(run)


def decoded(theory: Theory, known: KnownColors, level: int) -> tuple[list[Kinds], list[Interactions]]:
    """The rows of the two tables that hold on a level, in plain numbers."""
    (layout, _, levels), memory = _layout(known.vocabulary, known.capacity), _decoded(theory, known)

    def rows(columns: Any, wanted: Any) -> list[Any]:
        return list(map(type(columns)._make, np.stack([c.of(memory)[wanted] for c in columns], 1).tolist()))

    in_force = np.flatnonzero(holds_on(levels.of(memory)[: layout.num_rules.of(memory)[0]], level))
    in_force = in_force[layout.interactions.line.of(memory)[in_force].argsort(kind="stable")]
    return rows(layout.kinds, slice(known.capacity)), rows(layout.interactions, in_force)
