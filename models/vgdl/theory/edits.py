"""The edits that a move can make to a theory, and the aims that choose among them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..native.scalar import Memory, Scalar, at, look_up
from .space import RULES_PER_PAIR, Clock, Field, KnownColors, Part, Theory, starts_of

NUM_PLACES = 4
PAIR, COLOR, ENDING, ALL_ENDINGS = range(NUM_PLACES)  # what sort of place an edit applies to

_BEHAVIOUR = [field for field in Field if field not in (Field.WIN, Field.LOSS)]
_ROLES = [Field.WIN, Field.LOSS]
_RULE_ENTRIES = np.arange(RULES_PER_PAIR * len(Part)).reshape(RULES_PER_PAIR, len(Part))
_FIRST, _SECOND, _BOTH = _RULE_ENTRIES[0].tolist(), _RULE_ENTRIES[1].tolist(), _RULE_ENTRIES.ravel().tolist()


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


ONE_RULE = [Edit(PAIR, 8, ab=_FIRST), Edit(PAIR, 1.5, ab=_SECOND)]
BOTH_RULES = [Edit(PAIR, 1, ab=_BOTH)]
WHOLE_PAIR = [Edit(PAIR, 4, ab=_BOTH, ba=_BOTH)]
# A push, a portal or a resource shows only once the rule and the class agree.
RULE_AND_CLASS = [
    Edit(PAIR, 1.5, a=[Field.CLASS, Field.SPEED, Field.COOLDOWN], ab=_FIRST),
    Edit(PAIR, 1, a=[Field.CLASS, Field.SPEED, Field.COOLDOWN], ab=_BOTH, ba=_BOTH),
    Edit(PAIR, 3, b=[Field.CLASS, Field.STYPE], ab=_FIRST),
]
CLASSES = [
    Edit(COLOR, 2, a=[Field.CLASS, Field.ORIENTATION]),
    Edit(COLOR, 2, a=[Field.CLASS, Field.AVATAR_CLASS, Field.STYPE, Field.FLEEING]),
]
_EDITS = [
    *ONE_RULE,
    Edit(PAIR, 1, ab=_RULE_ENTRIES[:, Part.TARGET].tolist()),
    Edit(PAIR, 1.5, ab=_RULE_ENTRIES[:, Part.REWARD].tolist()),
    *BOTH_RULES,
    *WHOLE_PAIR,
    *RULE_AND_CLASS,
    Edit(PAIR, 1, a=[Field.SPEED, Field.COOLDOWN], ab=_BOTH, ba=_BOTH),
    Edit(COLOR, 4, a=_BEHAVIOUR),
    *CLASSES,
    Edit(COLOR, 1, a=[Field.COOLDOWN, Field.PROB]),
    *(Edit(COLOR, 0.4, a=[field]) for field in _BEHAVIOUR),
    Edit(ENDING, 1, a=_ROLES),
    *(Edit(ENDING, 0.4, a=[role], b=[role]) for role in _ROLES),
    # Rival accounts of a win may share no colour, and nothing halfway between them explains it.
    *(Edit(ALL_ENDINGS, 0.5, roles=[role]) for role in _ROLES),
    *(Edit(ALL_ENDINGS, 0.4, roles=[role], clock=list(Clock)) for role in _ROLES),
    Edit(ALL_ENDINGS, 0.5, clock=list(Clock)),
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
    known: KnownColors,
    edit: Scalar,
    a: Scalar,
    b: Scalar,
    visit: Callable[[Scalar, Scalar], None],
) -> None:
    """`visit(slot, address)` for each entry of an edit that exists at this place."""
    capacity, entries = known.capacity, [_entries(edit, known.capacity) for edit in _EDITS]
    table = np.array([listed + [(0, 0)] * (most_entries(capacity) - len(listed)) for listed in entries])
    rules, clock = starts_of(capacity)[1:3]
    pairs = (rules + (one * (capacity + 1) + other) * _RULE_ENTRIES.size for one, other in ((a, b), (b, a)))
    starts = a * len(Field), b * len(Field), *pairs, clock, 0

    @memory.each(look_up(list(map(len, entries)), edit))
    def _(slot: Scalar) -> None:
        part, offset = look_up(table, edit, slot, 0), look_up(table, edit, slot, 1)
        exists = jnp.where((part == _OF_B) | (part == _OF_BA), (b != a) & (b < capacity), True)
        exists &= (part != _OF_ALL) | at(known.seen, offset // len(Field))
        address = offset + sum(jnp.where(part == number, start, 0) for number, start in enumerate(starts))
        memory.when(exists)(lambda: visit(slot, address))


class Aim(NamedTuple):
    """What moves propose, and where. It may follow experience, but not the particle that is moved."""

    guide: Theory
    edits: Any  # a weight for each
    pairs: Any  # [actor, partner]: a weight for rewriting their rules
    goals: Any  # for each colour, a weight for trying it in an ending


def aim_anywhere(guide: Theory, eventful: np.ndarray | bool = False) -> Aim:
    """`eventful` flags the pairs between which something was seen to happen."""
    goals = 5 * (1 - guide.colors[:, _ROLES, 0]).sum(1)
    return Aim(
        guide,
        EDITS.weight.astype(np.float32),
        np.ones(guide.rules.shape[:2], np.float32) + np.float32(2) * eventful,
        goals,
    )


def aim_at_endings(guide: Theory) -> Aim:
    aim = aim_anywhere(guide)
    return aim._replace(edits=aim.edits * (EDITS.place >= ENDING))


def aim_with(guide: Theory, among: list[Edit]) -> Aim:
    """One that makes only these edits, equally often."""
    edits = np.array([edit in among for edit in _EDITS], np.float32)
    return jax.device_put(aim_anywhere(guide)._replace(edits=edits))


def aims_at_pairs(aim: Aim, pairs: np.ndarray) -> Iterator[Aim]:
    """One for each row of actor and partner."""
    actors, partners = np.indices(aim.pairs.shape)
    for actor, partner in pairs:
        yield aim._replace(pairs=((actors == actor) & (partners == partner)).astype(np.float32))
