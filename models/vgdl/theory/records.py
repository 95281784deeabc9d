"""Observed sprites as rows of integers, and the hidden state that a theory reads into them."""

from collections.abc import Callable
from enum import IntEnum

import jax.numpy as jnp

from ..engine.program import Program
from ..engine.scalar import Scalar, i32
from ..engine.world import Placed
from ..syntax.game import Class

GONE = 1 << 30  # in place of a position
UNKNOWN = -1


class Record(IntEnum):
    """The columns for one sprite in one frame. All of them are observed, so every theory shares them."""

    KIND = 0
    POS = 1
    HEADING = 2  # the way it last moved or was aimed, or UNKNOWN
    IDLE = 3  # frames since it last moved or appeared
    AGE = 4
    SPAWNED = 5  # sprites that have appeared on top of it
    WAS_NEAR = 6  # last frame's NEAR, with its own bit set if it was by the edge
    # What it then did:
    NEXT = 7  # its next position, or GONE
    MOVE = 8  # the direction of its move, or UNKNOWN if it showed none
    DIGIT = 9  # 0 or 1: sprites that vanish together get different digits, to try their moves independently
    CHILD = 10  # the kind that appeared on top of it, or UNKNOWN
    NEAR = 11  # a bit for each kind within reach


def recall(program: Program, time: Scalar, read: Callable[[Record], Scalar]) -> Placed:
    """Timers and directions are hidden, but given the rules they follow from a sprite's history."""
    kind, heading, idle = read(Record.KIND), read(Record.HEADING), read(Record.IDLE)
    cls, period = program.kinds.cls[kind], jnp.maximum(program.kinds.cooldown[kind], 1)
    # A mover's timer restarts whenever it is due, even if the move is undone.
    moves_itself = (cls >= Class.Missile) & (cls <= Class.Chaser)
    waited = jnp.where(moves_itself, jnp.fmod(idle, period), idle)
    # Exactly one missed move is a bump, after which it faces the other way if a rule turned it.
    turners = program.turners[kind] & ~program.blockers[kind]
    turned = moves_itself & (idle - waited == period) & (read(Record.WAS_NEAR) & turners != 0)
    direction = jnp.where(heading == UNKNOWN, program.kinds.orientation[kind], heading) ^ i32(turned)
    return Placed(
        kind, read(Record.POS), direction, time - waited, time - read(Record.AGE), read(Record.SPAWNED)
    )
