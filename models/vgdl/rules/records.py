"""What the catalogue holds about a sprite class, an effect or a termination.

What a step does to sprites (moves, removes, blocks, ...) is not declared: `engine.traits` finds it by running it.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from .dialects import DIALECTS, Dialect, Stage
from .grid import Action
from .handles import Contact, Sprite
from .parameters import Form, Parameter


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    _: KW_ONLY
    says: str  # in English, with its parts in braces
    manual: str = ""  # its line in the manual's table
    parameters: tuple[Parameter, ...] = ()
    weight: float = 1.0  # in the prior, beside 1 for most others
    dialects: tuple[Dialect, ...] = tuple(DIALECTS.values())  # those that have it; any file may use it
    differs: Mapping[Dialect, Mapping[str, Any]] = field(default_factory=dict)  # other values for its fields

    def in_dialect(self, dialect: Dialect) -> Self:
        return replace(self, **self.differs.get(dialect, {}))

    def parameter(self, *forms: Form) -> Parameter | None:
        return next((parameter for parameter in self.parameters if parameter.form in forms), None)

    def uses(self, name: str) -> bool:
        """Whether a parameter sets this field."""
        return any(parameter.field == name for parameter in self.parameters)


@dataclass(frozen=True, eq=False, kw_only=True)
class SpriteClass(Record):
    """In each frame every sprite of a type moves, and then every one acts."""

    move: Callable[[Sprite], None] | None = None
    act: Callable[[Sprite], None] | None = None
    keys: tuple[Action, ...] = ()  # those that it answers, which make it an avatar
    holdable: bool = False
    complete: Callable[[dict[str, Any]], dict[str, Any]] = (
        dict  # adds defaults to the fields that a file gave
    )
    otherwise: str | None = None  # the class that it comes to if a theory finds it no `stype` or `limit`
    head_start: int = 0  # where updates are counted, how many early it is due
    ticks: bool = True  # whether an update runs its timer and notes where it stood
    runs: bool = True  # if not, a file may declare it only where no level can have one


@dataclass(frozen=True, eq=False, kw_only=True)
class Effect(Record):
    step: Callable[[Contact], None] | None = None
    stage: Stage = Stage.OTHER
    # Wordings for when the player is the actor, and the partner. By default `says` serves, with "you".
    says_to_player: tuple[str, str] | None = None
    needs_partner: bool = False  # so it cannot be a rule about the edge
    partner_class: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Termination(Record):
    holds: Callable[[Any, Any], Any]  # given the count of its types, or with none the time; and its limit
    counts: bool = True
    rank: int = 1  # where endings are sorted
    pays_while_waiting: bool = False  # its bonus comes in each frame in which it is tested and fails
