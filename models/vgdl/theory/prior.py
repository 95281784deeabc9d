"""The prior over theories, in the names of the catalogue. It speaks of no colour, so it holds for any number."""

import dataclasses
import functools
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ppl.errors import InputError
from ppl.files import read_text, write_atomically

from ..perception.outcomes import MANY
from ..rules import parameters
from ..rules.catalogue import vocabulary_of
from ..rules.dialects import COLAS, EMPA
from ..rules.effects import NOTHING
from ..rules.parameters import REWARDS, STEPS, WIDTH, mixture
from ..syntax.lines import suggestion
from .space import LAST_CHANGE, SORTS, Clock, Field, Part, Space, Tables

FORMAT, VERSION = "hearsay-prior", 1
SECOND_RULE = 0.02
_JOINTLY = {
    Field.WIN: 0.95,
    Field.LOSS: 0.3,
}  # the share of such colours that count only along with the others
_MAX_BYTES = 1_000_000


@dataclass(frozen=True, eq=False)
class Prior:
    """Every number is a probability, and may be a random choice of a model. The defaults are those of Colas et al.

    In a mapping by class or effect, the names left out share what remains, in their usual proportions.
    """

    classes: Mapping[str, Any] = field(default_factory=dict)  # of a colour that the keys do not control
    avatars: Mapping[str, Any] = field(default_factory=dict)
    interacts: Any = 0.25  # that an ordered pair has a rule
    effects: Mapping[str, Any] = field(default_factory=dict)  # of a rule
    # For an actor and a partner of two sorts, in place of those two. The effect "nothing" is having no rule.
    contacts: Mapping[tuple[str, str], Mapping[str, Any]] = field(default_factory=dict)
    wins: Any = 0.1  # that a colour must be gone to win; or a mapping by sort
    loses: Any = 0.1  # that its running out loses; or a mapping by sort
    time_wins: Any = 0.2
    time_loses: Any = 0.2

    def __post_init__(self) -> None:
        vocabularies = [vocabulary_of(dialect.name) for dialect in (COLAS, EMPA)]
        classes = {name: cls for each in vocabularies for name, cls in each.classes.items() if cls.weight}
        effects = {name for each in vocabularies for name, effect in each.effects.items() if effect.weight}
        _check_shares("classes", self.classes, [name for name in classes if not classes[name].keys])
        _check_shares("avatars", self.avatars, [name for name in classes if classes[name].keys])
        _check_shares("effects", self.effects, effects)
        if not isinstance(self.contacts, Mapping):
            raise InputError("contacts must be a mapping")
        for pair, shares in self.contacts.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise InputError(f"contacts: {pair!r} is not the sorts of an actor and a partner")
            for sort in pair:
                _check_name("contacts", sort, SORTS)
            _check_shares(f"contacts of {' and '.join(pair)}", shares, {*effects, NOTHING.name})
        _check_shares("time", {"time_wins": self.time_wins, "time_loses": self.time_loses}, vars(self))
        _check_share("interacts", self.interacts)
        for name in ("wins", "loses"):
            shares = getattr(self, name)
            for sort, share in shares.items() if isinstance(shares, Mapping) else [(SORTS[0], shares)]:
                _check_name(name, sort, SORTS)
                _check_share(name, share)

    def tables(self, space: Space, capacity: int) -> Tables:
        """In plain arithmetic, which serves NumPy's numbers and JAX's alike."""
        color, pair, clock = _usual(space, capacity)
        classes, avatars = (
            _shares(color[entry], [cls.name for cls in records], given)
            for entry, records, given in (
                (Field.CLASS, space.classes, self.classes),
                (Field.AVATAR_CLASS, space.avatars, self.avatars),
            )
        )
        none = _one_hot(0, pair.shape[-1])
        names = [option.effect.name * (number > 0) for number, option in enumerate(space.options)]
        effects = _shares(pair[0, Part.EFFECT], names, self.effects)
        first, second = ((1 - p) * none + p * effects for p in (self.interacts, SECOND_RULE))
        contacts = np.zeros((len(SORTS), len(SORTS), 1), np.float32) + first
        for sorts, given in self.contacts.items():
            own = _shares(
                first, [NOTHING.name, *(name * (name != NOTHING.name) for name in names[1:])], given
            )
            contacts = _with_row(contacts, tuple(map(SORTS.index, sorts)), own)
        stakes = np.zeros((len(SORTS), 1, 1), np.float32) + color[Field.WIN :]
        for entry, given in ((Field.WIN, self.wins), (Field.LOSS, self.loses)):
            ends = mixture(([0, _JOINTLY[entry], 1 - _JOINTLY[entry]], 1))
            for number, sort in enumerate(SORTS):
                p = given.get(sort, Prior.wins) if isinstance(given, Mapping) else given
                stakes = _with_row(stakes, (number, entry - Field.WIN), (1 - p) * _one_hot(0) + p * ends)
        time = (self.time_wins, self.time_loses)
        outcome = sum(p * _one_hot(value) for value, p in enumerate((1 - sum(time), *time)))
        rows = classes, avatars, *stakes.mean(0)[:2]
        for entry, row in zip((Field.CLASS, Field.AVATAR_CLASS, Field.WIN, Field.LOSS), rows, strict=True):
            color = _with_row(color, (entry,), row)
        pair = _with_row(_with_row(pair, (0, Part.EFFECT), contacts.mean((0, 1))), (1, Part.EFFECT), second)
        tied = bool(self.contacts) or isinstance(self.wins, Mapping) or isinstance(self.loses, Mapping)
        tables = color, pair, _with_row(clock, (Clock.OUTCOME,), outcome), contacts, stakes
        return Tables(*(table.astype(np.float32) for table in tables), np.bool_(tied))  # type: ignore[call-arg]

    def as_json(self) -> dict[str, Any]:
        record = vars(self) | {"contacts": {" ".join(pair): row for pair, row in self.contacts.items()}}
        return json.loads(
            json.dumps(record, default=lambda x: dict(x) if isinstance(x, Mapping) else float(x))
        )

    @classmethod
    def from_json(cls, record: Any) -> "Prior":
        if not isinstance(record, dict) or not isinstance(contacts := record.get("contacts", {}), dict):
            raise InputError("a prior and its contacts must each be a JSON object")
        for name in record:
            _check_name("the prior", name, [entry.name for entry in dataclasses.fields(cls)])
        fields: dict[str, Any] = record | {
            "contacts": {tuple(pair.split()): row for pair, row in contacts.items()}
        }
        return cls(**fields)

    def save(self, path: str | Path) -> None:
        write_atomically(
            path, json.dumps({"format": FORMAT, "version": VERSION, **self.as_json()}, indent=1) + "\n"
        )

    @classmethod
    def load(cls, path: str | Path) -> "Prior":
        text = read_text(path, _MAX_BYTES)
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}:{getattr(error, 'lineno', 1)}: this is not JSON") from None
        if not isinstance(record, dict) or record.pop("format", None) != FORMAT:
            raise InputError(f"{path}: this is not a {FORMAT} file, such as `ppl prior` writes")
        if (version := record.pop("version", None)) != VERSION:
            raise InputError(
                f"{path}: format version {version!r} is unknown; this release reads version {VERSION}"
            )
        try:
            return cls.from_json(record)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _check_name(where: str, name: Any, names: Collection[str]) -> None:
    if name not in names:
        hint = suggestion(str(name), list(names)) or f"; expected one of {', '.join(sorted(names))}"
        raise InputError(f"{where}: unknown name {name!r}{hint}")


def _check_share(where: str, share: Any) -> None:
    """Below 1, since a search starts from the plainest theory."""
    if isinstance(share, jax.core.Tracer):
        return
    if np.shape(share) or np.asarray(share).dtype.kind not in "iuf" or not 0 <= share < 1:
        raise InputError(f"{where} must be a probability, from 0 to below 1, not {share!r}")


def _check_shares(where: str, shares: Any, names: Collection[str]) -> None:
    if not isinstance(shares, Mapping):
        raise InputError(f"{where} must be a mapping from names to probabilities")
    for name, share in shares.items():
        _check_name(where, name, names)
        _check_share(f"{where}: {name}", share)
    if not isinstance(total := sum(shares.values()), jax.core.Tracer) and total > 1 + 1e-4:
        raise InputError(f"{where}: the probabilities add up to {float(total):g}, which is more than 1")


def _one_hot(value: int, width: int = WIDTH) -> np.ndarray:
    return 1.0 * (np.arange(width) == value)


def _with_row(table: Any, place: tuple[int, ...], row: Any) -> Any:
    here = np.zeros((*table.shape[:-1], 1))
    here[place] = 1
    return (1 - here) * table + here * row


def _shares(usual: Any, names: Sequence[str], given: Mapping[str, Any]) -> Any:
    """`names` has the name of each value. One that this dialect lacks is passed over."""
    groups = {name: np.isin(np.arange(len(usual)), np.flatnonzero(np.array(names) == name)) for name in given}
    groups = {name: flags for name, flags in groups.items() if flags.any()}
    rest = usual * ~np.any([*groups.values(), np.zeros(len(usual), bool)], 0)
    row = abs(1 - sum(given[name] for name in groups)) * rest / (rest.sum() + 1e-30)
    for name, flags in groups.items():
        within = (usual + 1e-30) * flags
        row = row + given[name] * within / within.sum()
    row = row + 1e-12 * _one_hot(0, len(usual)) * (names[0] != "")  # the plainest value must stay possible
    return row / row.sum()


@functools.cache
def _usual(space: Space, capacity: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that a `Prior` does not set, and the usual proportions in those that it does."""
    index, width = np.arange(WIDTH), max(capacity, len(space.options), len(REWARDS))

    def listed(*weights: float, width: int = WIDTH) -> np.ndarray:
        return mixture((weights, 1), width=width)

    dialect = space.vocabulary.dialect
    levels = [0.995, *0.005 * mixture((1 / (index[: 2 * LAST_CHANGE] // 2 + 2), 1))[: 2 * LAST_CHANGE]]
    left = mixture(([1], 0.95), ((index > 0) * (index < MANY) / (index + 1), 0.05))
    color = {
        Field.LATE: listed(0.7, 0.3 * dialect.at_once),
        Field.LEVELS: listed(*levels),
        Field.CLASS: listed(*(cls.weight for cls in space.classes)),
        Field.AVATAR_CLASS: listed(*(cls.weight for cls in space.avatars)),
        Field.SPEED: listed(*parameters.SPEED.weights * (STEPS * dialect.pixels % 100 == 0)),
        Field.STYPE: listed(*[1] * capacity),
        Field.WIN: listed(1),
        Field.LOSS: listed(1),
    }
    amounts = Counter(option.effect for option in space.options)
    rule = [
        listed(*(option.effect.weight / amounts[option.effect] for option in space.options), width=width),
        listed(*[1] * capacity, width=width),
        parameters.SCORE.weights[:width],
        mixture(([1], 0.6), ((index[:width] > 0) / np.maximum(index[:width], 1), 0.4), width=width),
        listed(*levels, width=width),
        listed(0.9, 0.1, width=width),
    ]
    clock = [
        listed(1),
        listed(*1 / (index + 4)),
        mixture(([1], 0.7), (index[:100] % 10 == 0, 0.25), (np.ones(100), 0.05)),
        listed(1, 1),
        left,
        left,
    ]
    colors = [color[entry] if entry in color else getattr(parameters, entry.name).weights for entry in Field]
    return np.array(colors), np.array([rule, rule]), np.array(clock)
