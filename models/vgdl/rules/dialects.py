"""The frame rules of the two engines that VGDL games were written for, as data that the one step reads.

Where a single class or effect differs between them, its own record says so.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import jax
from jax import lax

from ppl.errors import InputError

from .grid import CELL

_BIAS = 300  # cells, added so that a position off the board rounds like any other


class Stage(Enum):
    """What kind of thing an effect does, which decides when in a frame it has its turn."""

    IDLE = auto()
    TALLY = auto()  # changes the score or a resource
    LOSS = auto()  # a TALLY by a value that is not positive
    KILL = auto()
    BLOCK = auto()
    PUSH = auto()
    STEER = auto()
    OTHER = auto()


@dataclass(frozen=True, eq=False, repr=False)
class Dialect:
    name: str
    passes: tuple[tuple[Stage, ...], ...]  # within a pass, rules go in the file's order
    pixels: int = CELL  # across a cell; a move is a whole number of them
    rounds: bool = False  # the passes repeat until no new pair meets, and a killed sprite goes on acting
    at_once: bool = False  # births, deaths and gifts count as they happen, and not at the frame's end
    least_held: int = 0
    keeps_outside: bool = False  # a sprite that has left the board lives on
    avatar_last: bool = False  # it is updated after all others, and not at all without a key
    counts_updates: bool = False  # a sprite is due on every c-th update, and not c frames after it moved
    long_beat: tuple[int, int] = (1, 0)  # from this spawn period on, the beat comes this many frames late
    sorts_endings: bool = False
    forgiving: bool = False  # a file may have the slips that its own engine passes over

    def __repr__(self) -> str:
        return self.name

    def passes_of(self, stage: Stage) -> list[int]:
        return [number for number, stages in enumerate(self.passes) if stage in stages]

    def on_beat(self, time: Any, period: Any) -> Any:
        shortest, delay = self.long_beat
        remainder = lax.rem(time, period) if isinstance(period, jax.Array) else time % period
        return remainder == (period >= shortest) * delay

    def to_pixels(self, hundredths: Any) -> Any:
        return _rescaled(hundredths, CELL, self.pixels)

    def from_pixels(self, pixels: Any) -> Any:
        """To the nearest hundredth of a cell, which loses nothing, as no pixel is smaller."""
        return _rescaled(pixels, self.pixels, CELL)


def _rescaled(length: Any, old: int, new: int) -> Any:
    if old == new:
        return length
    scaled = (length + _BIAS * old) * new + old // 2
    return (lax.div(scaled, old) if isinstance(scaled, jax.Array) else scaled // old) - _BIAS * new


COLAS = Dialect(
    "colas",
    passes=(
        (Stage.BLOCK,),
        (Stage.PUSH, Stage.STEER),
        (Stage.BLOCK,),
        (Stage.IDLE, Stage.TALLY, Stage.LOSS, Stage.KILL, Stage.OTHER),
    ),
)
EMPA = Dialect(
    "empa",
    passes=(
        (Stage.IDLE,),
        (Stage.TALLY,),
        (Stage.LOSS,),
        (Stage.KILL,),
        (Stage.BLOCK, Stage.PUSH),
        (Stage.STEER, Stage.OTHER),
    ),
    pixels=30,
    rounds=True,
    at_once=True,
    least_held=-1,
    keeps_outside=True,
    avatar_last=True,
    counts_updates=True,
    long_beat=(11, 3),
    sorts_endings=True,
    forgiving=True,
)
DIALECTS = {dialect.name: dialect for dialect in (COLAS, EMPA)}


def dialect_named(name: str) -> Dialect:
    if not isinstance(name, str) or name.lower() not in DIALECTS:
        raise InputError(f"unknown dialect {name!r}; expected one of {', '.join(DIALECTS)}")
    return DIALECTS[name.lower()]
