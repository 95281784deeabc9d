"""The language of conditions on a scene. Each node prints itself and evaluates itself on arrays.

Evaluation uses only operators and array methods, so it runs on NumPy batches and under `jax.jit` alike.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from ppl.models.blockworld.scene import Scene, scene_from_columns

OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

WORDS: dict[str, Callable[[Scene], Any]] = {
    "left": lambda s: s.slot < 3.5,
    "middle": lambda s: (s.slot >= 3.5) & (s.slot <= 6.5),
    "right": lambda s: s.slot > 6.5,
    "left_half": lambda s: s.slot < 5,
    "right_half": lambda s: s.slot > 5,
    "center": lambda s: abs(s.slot - 5) <= 0.5,
    "edge": lambda s: abs(s.slot - 5) > 4.5,
    "near_edge": lambda s: abs(s.slot - 5) >= 3,
    "very_tall": lambda s: s.height >= 7,
    "tall": lambda s: s.height >= 5,
    "short": lambda s: (s.height >= 2) & (s.height <= 3),
    "red": lambda s: s.yellow == 0,
    "yellow": lambda s: s.yellow != 0,
}

# Each takes a column's lead in slots and in height over another column.
_TO_ANY = {"near": lambda dx, dh: abs(dx) <= 2, "touching": lambda dx, dh: abs(dx) <= 1}
_TO_EVERY = {
    "left_of": lambda dx, dh: dx < 0,
    "right_of": lambda dx, dh: dx > 0,
    "taller_than": lambda dx, dh: dh > 0,
    "shorter_than": lambda dx, dh: dh < 0,
    "as_tall_as": lambda dx, dh: dh == 0,
}
EXTREMES = {
    "tallest": lambda dx, dh: dh >= 0,
    "shortest": lambda dx, dh: dh <= 0,
    "leftmost": lambda dx, dh: dx <= 0,
    "rightmost": lambda dx, dh: dx >= 0,
}
RELATIONS = _TO_ANY | _TO_EVERY | EXTREMES


@dataclass(frozen=True)
class Height:
    op: str
    blocks: int

    def __str__(self) -> str:
        return f"height {self.op} {self.blocks}"

    def mask(self, scene: Scene) -> Any:
        return OPERATORS[self.op](scene.height, self.blocks)


@dataclass(frozen=True)
class Related:
    """Standing in a relation to the other columns of a group."""

    relation: str
    group: "Group"

    def __str__(self) -> str:
        return f"{self.relation}({self.group})"

    def mask(self, scene: Scene) -> Any:
        members = self.group.mask(scene)
        others = members[..., None, :] & ~np.eye(members.shape[-1], dtype=bool)
        leads = (a[..., :, None] - a[..., None, :] for a in (scene.slot, scene.height))
        related = RELATIONS[self.relation](*leads)
        if self.relation in _TO_ANY:
            return (related & others).any(-1)
        return (related | ~others).all(-1) & (members if self.relation in EXTREMES else others.any(-1))


@dataclass(frozen=True)
class AnyOf:
    """Having all the properties of at least one option or, if negated, of none."""

    options: tuple[frozenset["Property"], ...]
    negated: bool = False

    def __str__(self) -> str:
        return f"{'not' if self.negated else 'any'}({' | '.join(map(_spell, self.options))})"

    def mask(self, scene: Scene) -> Any:
        matches = reduce(operator.or_, (_mask(option, scene) for option in self.options))
        return ~matches if self.negated else matches


Property = str | Height | Related | AnyOf


def _mask(properties: Iterable[Property], scene: Scene) -> Any:
    masks = (WORDS[p](scene) if isinstance(p, str) else p.mask(scene) for p in properties)
    return reduce(operator.and_, masks, scene.height > 0)


def _spell(properties: frozenset[Property]) -> str:
    phrases = sorted(str(p) for p in properties if not isinstance(p, str))
    return " ".join(phrases + [word for word in WORDS if word in properties])


@dataclass(frozen=True)
class Group:
    """The blocks, or the stacks (columns of 2 or more), that have all of some properties."""

    unit: str
    properties: frozenset[Property] = frozenset()

    def __str__(self) -> str:
        return f"{_spell(self.properties)} {self.unit}".strip()

    def having(self, properties: Iterable[Property]) -> "Group":
        return Group(self.unit, self.properties | frozenset(properties))

    def mask(self, scene: Scene) -> Any:
        return _mask(self.properties, scene) & (scene.height >= (2 if self.unit == "stack" else 1))

    def count(self, scene: Scene) -> Any:
        return (self.mask(scene) * (1 if self.unit == "stack" else scene.height)).sum(-1)


@dataclass(frozen=True)
class Term:
    """`factor` times the size of `group`, plus `constant`."""

    group: Group | None = None
    factor: Fraction = Fraction(1)
    constant: int = 0

    def __str__(self) -> str:
        if self.group is None:
            return str(self.constant)
        top, bottom = self.factor.as_integer_ratio()
        return (
            f"{top}*" * (top != 1)
            + f"#[{self.group}]"
            + f"/{bottom}" * (bottom != 1)
            + f" + {self.constant}" * (self.constant != 0)
        )

    def scaled(self, scene: Scene, scale: int) -> Any:
        size = 0 * scene.height[..., 0] if self.group is None else self.group.count(scene)
        return size * int(self.factor * scale) + self.constant * scale


@dataclass(frozen=True)
class Comparison:
    left: Term
    op: str
    right: Term

    def __str__(self) -> str:
        return f"{self.left} {self.op} {self.right}"

    def gap(self, scene: Scene) -> Any:
        """0 where the comparison holds, and elsewhere how far it is from holding."""
        scale = self.left.factor.denominator * self.right.factor.denominator  # whole numbers compare exactly
        lead = self.left.scaled(scene, scale) - self.right.scaled(scene, scale)
        step = max(term.factor for term in (self.left, self.right)) * scale or 1
        return ~OPERATORS[self.op](lead, 0) * (abs(lead) / float(step) + (self.op in ("<", ">", "!=")))


Condition = tuple[Comparison, ...]  # at least one must hold


def _smaller(a: Any, b: Any) -> Any:
    return a * (a <= b) + b * (b < a)


@dataclass(frozen=True)
class Program:
    """Conditions that must all hold. `str` gives the notation that `parse_program` reads."""

    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        return "; ".join(" or ".join(map(str, condition)) for condition in self.conditions)

    def evaluate(self, scene: Scene) -> Any:
        """Whether each scene of a batch meets the conditions."""
        return self.gap(scene) == 0

    def gap(self, scene: Scene) -> Any:
        """How far each scene is from meeting them, which guides the search for rare scenes."""
        gaps = (reduce(_smaller, (c.gap(scene) for c in either)) for either in self.conditions)
        return sum(gaps, 0.0 * scene.height[..., 0])

    def holds(self, columns: Sequence[Mapping[str, Any]]) -> bool:
        """Whether one scene does, given as `[{"color": "red", "height": 3, "x": 0.2}, ...]`."""
        return bool(self.evaluate(scene_from_columns(columns)))
