"""The edits that a move can make to a theory, and the aims that choose among them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ..native.scalar import Memory, Scalar, at, look_up
from .space import RULES_PER_PAIR, Clock, Entries, Field, KnownColors, Part, Theory

PAIR, COLOR, ENDING, ALL_ENDINGS = range(4)  # what sort of place an edit applies to

_ROLES = [Field.WIN, Field.LOSS]
_BEHAVIOUR = [field for field in Field if field not in (*_ROLES, Field.LEVELS)]
_RULE_ENTRIES = np.arange(RULES_PER_PAIR * len(Part)).reshape(RULES_PER_PAIR, len(Part))
_FIRST, _SECOND, _BOTH = _RULE_ENTRIES[0].tolist(), _RULE_ENTRIES[1].tolist(), _RULE_ENTRIES.ravel().tolist()
_TIME = [Clock.OUTCOME, Clock.HUNDREDS, Clock.UNITS]


class Edit(NamedTuple):
    """The entries that a move redraws, for the colours `a` and `b` of its place."""

    place: Any
    weight: Any
    a: Sequence[int] = ()  # fields
    b: Sequence[int] = ()
    ab: Sequence[int] = ()  # parts of a's rules with b
    ba: Sequence[int] = ()
    clock: Sequence[int] = ()
    roles: Sequence[int] = ()  # a field of every colour at once


# Within each sort, the larger edits come first, since tidying takes them in order.
_EDITS = [
    Edit(PAIR, 5, ab=_BOTH, ba=_BOTH),
    Edit(PAIR, 3, ab=_BOTH),
    Edit(PAIR, 2, ab=_SECOND),
    Edit(PAIR, 6, ab=_FIRST),
    *(Edit(PAIR, 0.4, ab=_RULE_ENTRIES[:, part].tolist()) for part in Part if part != Part.EFFECT),
    Edit(PAIR, 1, ab=[Part.REWARD], ba=[Part.REWARD]),
    *(Edit(PAIR, 0.5, ab=[entry]) for entry in _RULE_ENTRIES[:, Part.EFFECT].tolist()),
    # A push, a portal or a resource shows only once the rule and the colour's numbers agree.
    Edit(PAIR, 1, a=[Field.CLASS, Field.SPEED, Field.COOLDOWN], ab=_FIRST),
    Edit(PAIR, 1, a=[Field.SPEED, Field.COOLDOWN], ab=_BOTH, ba=_BOTH),
    Edit(PAIR, 1.5, b=[Field.CLASS, Field.STYPE], ab=_FIRST),
    # A spawner that seems slow may only be waiting for its one child to go.
    Edit(PAIR, 0.3, a=[Field.COOLDOWN, Field.BEAT, Field.PROB], b=[Field.SINGLETON]),
    Edit(COLOR, 4, a=_BEHAVIOUR),
    Edit(COLOR, 2, a=[Field.CLASS, Field.ORIENTATION, Field.LATE]),
    Edit(COLOR, 2, a=[Field.CLASS, Field.AVATAR_CLASS, Field.STYPE, Field.FLEEING, Field.LATE]),
    Edit(COLOR, 1, a=[Field.CLASS, Field.SPEED, Field.COOLDOWN, Field.LIMIT]),
    Edit(COLOR, 1, a=[Field.COOLDOWN, Field.BEAT, Field.PROB]),
    *(Edit(COLOR, 0.3, a=[field]) for field in _BEHAVIOUR),
    # Rival accounts of a win may share no colour, and nothing halfway between them explains it.
    *(Edit(ALL_ENDINGS, 0.4, roles=[role], clock=list(Clock)) for role in _ROLES),
    *(Edit(ALL_ENDINGS, 0.5, roles=[role]) for role in _ROLES),
    Edit(ALL_ENDINGS, 0.5, clock=_TIME),
    *(Edit(ALL_ENDINGS, 0.15, clock=[entry]) for entry in Clock if entry not in _TIME),
    *(Edit(ENDING, 1, a=[role], b=[role]) for role in _ROLES),
    *(Edit(ENDING, 1, a=[role, Field.LEVELS]) for role in _ROLES),
    Edit(ENDING, 0.5, a=[Field.WIN, Field.LEVELS], b=[Field.WIN, Field.LEVELS]),
    Edit(ENDING, 0.3, a=[Field.LEVELS]),
    *(
        Edit(ENDING, 0.3, a=[role], clock=[count])
        for role, count in zip(_ROLES, list(Clock)[-2:], strict=True)
    ),
]
EDITS = Edit(np.array([edit.place for edit in _EDITS]), np.array([edit.weight for edit in _EDITS]))
_OF_A, _OF_B, _OF_AB, _OF_BA, _OF_CLOCK, _OF_ALL = range(6)


def _entries(edit: Edit, capacity: int) -> list[tuple[int, int]]:
    """Each as a part of the theory, and an offset within it."""
    roles = [kind * len(Field) + field for field in edit.roles for kind in range(capacity)]
    return [(part, offset) for part, offsets in enumerate((*edit[2:-1], roles)) for offset in offsets]


def most_entries(capacity: int) -> int:
    return max(len(_entries(edit, capacity)) for edit in _EDITS)


def each_entry(
    memory: Memory,
    theory: Entries,
    known: KnownColors,
    edit: Scalar,
    a: Scalar,
    b: Scalar,
    visit: Callable[[Scalar], None],
) -> None:
    """`visit(address)` for each entry of an edit that exists at this place."""
    capacity, entries = known.capacity, [_entries(edit, known.capacity) for edit in _EDITS]
    table = np.array([listed + [(0, 0)] * (most_entries(capacity) - len(listed)) for listed in entries])
    starts = (
        a * len(Field),
        b * len(Field),
        theory.pair_address(a, b),
        theory.pair_address(b, a),
        theory.starts[2],
        0,
    )

    @memory.each(look_up(list(map(len, entries)), edit))
    def _(slot: Scalar) -> None:
        part, offset = look_up(table, edit, slot, 0), look_up(table, edit, slot, 1)
        exists = jnp.where((part == _OF_B) | (part == _OF_BA), (b != a) & (b < capacity), True)
        exists &= ((part != _OF_ALL) | at(known.seen, offset // len(Field))) & (
            (part != _OF_BA) | at(known.met, b, a)
        )
        address = offset + sum(jnp.where(part == number, start, 0) for number, start in enumerate(starts))
        memory.when(exists)(lambda: visit(address))


class Aim(NamedTuple):
    """What moves propose, and where. It may follow experience, but not the theory that is moved."""

    guide: Theory
    edits: Any  # the running sum of their weights
    places: Any  # for each sort of place, the same for each two colours


class Focus(NamedTuple):
    """Weights for the places that moves go to."""

    pairs: np.ndarray  # [actor, partner]
    colors: np.ndarray
    endings: float


def aim_at(guide: Theory, known: KnownColors, *foci: tuple[float, Focus]) -> Aim:
    """Each focus gets its share of the moves, divided as usual among the sorts of place that it gives any weight."""
    places, shares = np.zeros((4, *known.met.shape)), np.zeros(4)
    goals = known.seen * (0.1 + (1 - guide.colors[:, _ROLES, 0]).sum(1))
    for share, focus in foci:
        weights = np.zeros_like(places)
        weights[PAIR], weights[COLOR, :, 0] = focus.pairs * known.met, focus.colors * known.seen
        weights[ENDING, :, :-1], weights[ALL_ENDINGS, 0, 0] = (
            np.outer(goals, goals) * focus.endings,
            focus.endings,
        )
        totals = weights.sum((1, 2))
        usual = (totals > 0) * np.bincount(EDITS.place, EDITS.weight)
        own = share * (totals > 0) / max(usual.sum(), 1)
        places += weights * (own / np.maximum(totals, 1e-30))[:, None, None]
        shares += own
    edits, places = EDITS.weight * shares[EDITS.place], places.reshape(4, -1)
    return Aim(guide, edits.cumsum().astype(np.float32), places.cumsum(1).astype(np.float32))
