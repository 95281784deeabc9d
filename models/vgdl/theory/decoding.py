"""A theory as the engine's tables, in scalar code. Theories that mean the same give equal tables."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..engine import dice
from ..engine.encoding import EDGE_KIND, NO_LIST, NO_SLOT, Interactions, Kinds, kind_row
from ..engine.program import Program
from ..engine.size import LEAST_SLOTS
from ..engine.traits import ClassTraits, class_traits
from ..native import kernel
from ..native.scalar import Memory, Scalar, at, i32, look_up
from ..rules.catalogue import Vocabulary
from ..rules.effects import KILL_SPRITE
from ..rules.parameters import REWARDS, SINGLETON, TYPE_FORMS, WIDTH, Form
from ..rules.records import SpriteClass
from ..syntax.game import Game, SpriteType
from .space import RULES_PER_PAIR, Field, KnownColors, Option, Part, Theory, space_of


def new_program(known: KnownColors, linked: jax.Array | None = None) -> Program:
    """It has no endings, since those are judged on observed counts."""
    return Program(Memory(read_only=linked), known.vocabulary, known.capacity**2, 1)


def trait_of(program: Program, kind: Scalar, read: Callable[[ClassTraits], Any]) -> Scalar:
    vocabulary = program.vocabulary
    return look_up(
        [read(class_traits(vocabulary, name)) for name in vocabulary.classes], program.kinds.cls[kind]
    )


def count_seen(memory: Memory, known: KnownColors) -> Scalar:
    return memory.fold(known.capacity, lambda kind, count: count + i32(at(known.seen, kind)), 0)


def decode(program: Program, theory: Theory, known: KnownColors) -> Scalar:
    """Fill in a program's tables. Returns whether the rules fitted them."""
    memory, count = program.memory, count_seen(program.memory, known)
    program.num_kinds.value = known.capacity
    last_slot = memory.fold(count, lambda kind, last: jnp.maximum(last, at(known.slot, kind)), NO_SLOT)
    room = memory.loop(lambda room: room <= last_slot, lambda room: 2 * room, LEAST_SLOTS)
    memory.fold(
        known.capacity,
        lambda kind, free: _decode_kind(program, theory, known, kind, free, room),
        last_slot + 1,
    )
    _order_updates(program, known)

    # Rules go by partner, and the avatar is colour 0, so that a push passes down a chain from the avatar.
    @memory.each((count + 1) * count * RULES_PER_PAIR)
    def _(index: Scalar) -> None:
        pair, slot = jax.lax.div(index, RULES_PER_PAIR), jnp.fmod(index, RULES_PER_PAIR)
        actor, partner = jnp.fmod(pair, count), jax.lax.div(pair, count)
        partner = jnp.where(partner == count, known.capacity, partner)
        rule = [at(theory.rules, actor, partner, slot, part) for part in Part]
        exists = (rule[Part.EFFECT] != 0) & at(known.met, actor, partner)
        memory.when(exists)(lambda: _decode_rule(program, known, actor, partner, *rule))

    fits = program.num_rules.value <= known.capacity**2
    program.num_rules.value = jnp.where(fits, program.num_rules.value, 0)
    return fits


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
    program: Program, theory: Theory, known: KnownColors, kind: Scalar, free_slot: Scalar, room: Scalar
) -> Scalar:
    """A resource that was never held takes the next free slot. Returns the next after that."""
    space, vocabulary, kinds = space_of(known.vocabulary), known.vocabulary, program.kinds
    plain, avatar = (
        look_up([vocabulary.number[cls.name] for cls in classes], at(theory.colors, kind, field))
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
        choice = at(theory.colors, kind, look_up(fields, cls, column)) * i32(at(known.seen, kind))
        value = look_up(values, look_up(rows, cls, column), choice)
        program.memory.write(kinds.cls.start + kind * kinds.cls.stride + column, value)

    kinds.slot[kind] = jnp.where(holdable, jnp.where(unheld, free_slot, slot), NO_SLOT)
    kinds.targets[kind] = 1 << kinds.stype[kind]
    program.members[kind] = 1 << kind
    return free_slot + i32(unheld)


def _order_updates(program: Program, known: KnownColors) -> None:
    """Chasers come after the others, so that they aim at where their targets have just gone."""
    memory, avatars_rank = program.memory, 3 * known.vocabulary.dialect.avatar_last

    def place_if(rank: Scalar, kind: Scalar, place: Scalar) -> Scalar:
        own = jnp.where(
            at(known.controlled, kind), avatars_rank, 1 + trait_of(program, kind, lambda t: t.chases)
        )
        program.kinds.place[kind] = jnp.where(own == rank, place, program.kinds.place[kind])
        return place + i32(own == rank)

    memory.fold(
        4, lambda rank, place: memory.fold(known.capacity, lambda k, p: place_if(rank, k, p), place), 0
    )


def _decode_rule(
    program: Program,
    known: KnownColors,
    actor: Scalar,
    partner: Scalar,
    option: Scalar,
    target: Scalar,
    reward: Scalar,
) -> None:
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
    # With no such resource, or no such colour to become, all that is left of an effect is the death, if any.
    lacking = (takes(Form.CHILD) & ~at(known.seen, target)) | (
        takes(Form.RESOURCE) & (kinds.slot[target] == NO_SLOT)
    )
    idle |= lacking & (fact(lambda o: o.traits.removes and not o.traits.needs_holder) == 0)
    option = jnp.where(lacking, space.index(KILL_SPRITE.name), option)
    only_scores = fact(lambda o: o.effect.step is None) != 0
    scores = only_scores | (fact(lambda o: o.traits.removes or o.traits.removes_partner) != 0)
    rule = program.num_rules.value
    row = Interactions(
        actor,
        jnp.where(at_edge, EDGE_KIND, partner),
        fact(lambda o: number[o.effect.name]),
        product=target * i32(takes(Form.CHILD)),
        resource=target * i32(takes(Form.RESOURCE)),
        amount=fact(lambda o: o.amount),
        score=look_up(REWARDS, reward) * i32(scores),
        fraction=0,
        line=rule,
        actor_list=actor,
        partner_list=jnp.where(at_edge, NO_LIST, partner),
    )
    for column, value in zip(program.interactions, row, strict=True):
        column[rule] = value
    program.num_rules.value = rule + i32(~idle & ~(only_scores & (reward == 0)))


@kernel()
def _decoded(theory: Theory, known: KnownColors) -> jax.Array:
    program = new_program(known)
    return program.memory.run_for(lambda: decode(program, theory, known))[0]


def decoded(theory: Theory, known: KnownColors) -> tuple[list[Kinds], list[Interactions]]:
    """The rows of the two tables, in plain numbers."""
    layout, memory = new_program(known), _decoded(theory, known)

    def rows(columns: Any, count: int) -> list[Any]:
        return list(map(type(columns)._make, np.stack([c.of(memory)[:count] for c in columns], 1).tolist()))

    return rows(layout.kinds, known.capacity), rows(layout.interactions, layout.num_rules.of(memory)[0])
