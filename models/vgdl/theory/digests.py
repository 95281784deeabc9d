"""Telling which scenes two theories must score alike, so that a Metropolis move replays only the others.

A replay notes the kinds that it updated and the pairs that touched. Nothing else can have mattered there.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ..engine import dice
from ..engine.encoding import EDGE_KIND, Kinds
from ..engine.program import PASS, Program
from ..native.scalar import Column, Scalar, has_bit, i32
from ..syntax.game import MAX_TYPES

PAIRS = 128  # with over 15 colours some pairs share a number, which costs only time
TOPICS = PAIRS + MAX_TYPES  # a kind's topic follows those of the pairs
WORDS = TOPICS // 32


def pair_number(kind: Any, other: Any) -> Any:
    """The same either way round. A kind's pair with the edge shares that with itself."""
    other = other + (other == EDGE_KIND) * (kind - other)
    high = kind + (other > kind) * (other - kind)
    return ((high * (high + 1) >> 1) + kind + other - high) & (PAIRS - 1)


def _mixed(*numbers: Scalar) -> Scalar:
    def mix(code: Scalar, number: Scalar) -> Scalar:
        code = (code ^ number) * np.int32(-1640531535)
        return code ^ lax.shift_right_logical(code, np.int32(15))

    return functools.reduce(mix, map(i32, numbers), jnp.int32(1))


def write_digests(program: Program, levels: Column, count: Scalar, digests: Column, of_kind: Column) -> None:
    """One for each topic. `of_kind` is room for a digest of each kind, and of the edge.

    Spawn rates are scored apart, so a replay depends only on whether a birth is certain.
    """
    memory, kinds, table = program.memory, program.kinds, program.interactions
    memory.write_block(digests.start, jnp.zeros(TOPICS, np.int32))

    @memory.each(count)
    def _(kind: Scalar) -> None:
        row = Kinds(*(column[kind] for column in kinds))
        acts = i32(has_bit(program.updating.value, kind))
        of_kind[kind] = _mixed(
            *row._replace(cls=row.cls * acts, place=row.place * acts, prob=row.prob >> dice.BITS)
        )

    @memory.each(count)
    def _(kind: Scalar) -> None:
        own = _mixed(of_kind[kind], of_kind[kinds.stype[kind]])
        digests[PAIRS + kind] = jnp.where(has_bit(program.updating.value, kind), own, 0)

    @memory.each(program.num_rules.value)
    def _(rule: Scalar) -> None:
        pair = pair_number(table.actor[rule], table.partner[rule])
        named = [column[rule] for column in (table.actor, table.partner, table.product, table.resource)]
        details = (
            table.effect[rule],
            table.amount[rule],
            table.score[rule],
            levels[rule],
            table.line[rule] // (PASS // 3),
            *named,
        )
        digests[pair] = _mixed(digests[pair], *details, *(of_kind[kind] for kind in named))
