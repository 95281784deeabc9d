"""All the records by name, and the part of them that one compiled step covers."""

import functools
import re
from typing import TypeVar

from ppl.errors import InputError

from ..native import cache
from .dialects import Dialect, dialect_named
from .records import Effect, Record, SpriteClass, Termination

R = TypeVar("R", bound=Record)

_RECORDS: dict[str, Record] = {}


def built_in(record: R) -> R:
    if not re.fullmatch(r"[A-Za-z]\w*", record.name):
        raise InputError(f"{record.name!r} cannot be written in a game file; use letters and digits")
    if record.name.lower() in map(str.lower, _RECORDS):
        raise InputError(f"the catalogue already has {record.name!r}")
    _RECORDS[record.name] = record
    for cached in (_in_dialect, _vocabulary):
        cached.cache_clear()
    return record


def add(record: R) -> R:
    """Add a class or an effect, for the rest of this process. Do so before loading a game that uses it."""
    built_in(record)
    cache.forgo()  # its keys cover only this package's source
    return record


def records_of(kind: type[R], dialect: Dialect) -> dict[str, R]:
    """All that a file may use, as they behave in a dialect."""
    return {name: record for name, record in _in_dialect(dialect).items() if isinstance(record, kind)}


@functools.cache
def _in_dialect(dialect: Dialect) -> dict[str, Record]:
    return {name: record.in_dialect(dialect) for name, record in _RECORDS.items()}


class Vocabulary:
    """A dialect's own records, or all if a game uses another. The engine knows each by its place here."""

    watches_its_own_state = True  # it never changes, so inference need not search it for changes

    def __init__(self, dialect: Dialect, borrows: bool) -> None:
        def chosen(kind: type[R]) -> dict[str, R]:
            records = records_of(kind, dialect).items()
            return {name: r for name, r in records if dialect in r.dialects or borrows}

        self.dialect = dialect
        self.classes, self.effects, self.terminations = (
            chosen(SpriteClass),
            chosen(Effect),
            chosen(Termination),
        )
        tables = self.classes, self.effects, self.terminations
        self.number = {name: number for table in tables for number, name in enumerate(table)}

    def __repr__(self) -> str:
        return f"Vocabulary({self.dialect}, {list(self.number)})"


_vocabulary = functools.cache(Vocabulary)


def vocabulary_of(dialect: str, names: frozenset[str] = frozenset()) -> Vocabulary:
    """One that has all these names."""
    frame_rules = dialect_named(dialect)
    if missing := names - _RECORDS.keys():
        raise InputError(f"{min(missing)!r} has not been added to the catalogue in this process")
    return _vocabulary(frame_rules, any(frame_rules not in _RECORDS[name].dialects for name in names))
