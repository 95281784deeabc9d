"""Whether a theory's endings agree with how episodes went."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ..engine.world import LOST, PLAYING, WON
from ..native.scalar import Memory, Scalar, at, f32, has_bit, i32
from ..perception.outcomes import MAX_OUTCOMES, Outcomes
from ..syntax.game import MAX_TYPES
from .as_game import time_limit
from .decoding import count_seen
from .space import ALONE, JOINTLY, TIME_LOSES, TIME_WINS, Clock, Entries, Field, KnownColors, holds_on

_LEVEL, _STATUS, _TIME, _PRESENT, _COUNTS = range(5)


class Boards(NamedTuple):
    """Outcomes as rows of an array."""

    count: Any
    rows: Any
    powers: Any  # on the likelihood of each


def boards_of(outcomes: Outcomes) -> Boards:
    rows = np.zeros((2 * MAX_OUTCOMES, _COUNTS + MAX_TYPES), np.int32)
    listed = [(*outcome[:_COUNTS], *outcome.counts) for outcome in outcomes]
    rows[: len(listed)] = np.reshape(listed, (-1, rows.shape[1]))
    return Boards(np.int32(len(listed)), rows, np.ones(len(rows), np.float32))


def wrong_endings(memory: Memory, theory: Entries, known: KnownColors, boards: Boards) -> Scalar:
    """How many of the outcomes the theory gets wrong."""

    def add_color(kind: Scalar, masks: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        roles = [
            theory.color(kind, field) == role
            for field in (Field.WIN, Field.LOSS)
            for role in (JOINTLY, ALONE)
        ]
        flags = *roles, at(known.controlled, kind), theory.color(kind, Field.LEVELS) != 0
        return tuple(mask | i32(flag) << kind for mask, flag in zip(masks, flags, strict=True))

    *roles, avatars, changing = memory.fold(count_seen(memory, known), add_color, (0,) * 6)
    limit = time_limit(theory.clock(Clock.HUNDREDS), theory.clock(Clock.UNITS))

    def is_wrong(row: Scalar) -> Scalar:
        level, status, time, present = (at(boards.rows, row, column) for column in range(_COUNTS))

        def add_idle(kind: Scalar, mask: Scalar) -> Scalar:
            return mask | i32(~holds_on(theory.color(kind, Field.LEVELS), level)) << kind

        counted = ~memory.fold_bits(changing, add_idle, avatars)

        def ends(jointly: Scalar, alone: Scalar, most: Clock, timed: int) -> Scalar:
            group = jointly & counted
            left = memory.fold_bits(
                group & present, lambda kind, n: n + at(boards.rows, row, _COUNTS + kind), 0
            )
            by_time = (theory.clock(Clock.OUTCOME) == timed) & (time >= limit)
            return ((group != 0) & (left <= theory.clock(most))) | (~present & alone & counted != 0) | by_time

        won = ends(roles[0], roles[1], Clock.WIN_COUNT, TIME_WINS)
        lost = ends(roles[2], roles[3], Clock.LOSS_COUNT, TIME_LOSES) | (
            (avatars != 0) & (present & avatars == 0)
        )
        won &= ~lost | has_bit(theory.clock(Clock.WIN_FIRST), 0)
        return jnp.where(won, WON, jnp.where(lost, LOST, PLAYING)) != status

    return memory.fold(
        boards.count, lambda row, count: count + at(boards.powers, row) * f32(is_wrong(row)), 0.0
    )
