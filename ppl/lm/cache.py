"""Scores that have been computed before: the latest in memory and, if asked, all of them on disk."""

import contextlib
import hashlib
import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ppl.errors import InputError

FORMAT_VERSION = 1
R = TypeVar("R", bound=tuple)


class ScoreCache:
    def __init__(self, model_identity: str, size: int, folder: str | Path | None) -> None:
        self.identity, self.size = model_identity, size
        self.path = Path(folder) / f"scores-v{FORMAT_VERSION}.sqlite" if folder else None
        self.recent: OrderedDict[bytes, float] = OrderedDict()

    def scores(self, requests: Sequence[R], compute: Callable[[list[R]], Sequence[float]]) -> list[float]:
        """A score for every request. `compute` gets each one that is new, once."""
        keys = [hashlib.sha256(repr((self.identity, *request)).encode()).digest() for request in requests]
        known = {key: self.recent.pop(key) for key in dict.fromkeys(keys) if key in self.recent}
        if self.path and (wanted := set(keys) - known.keys()):
            with self._database(self.path) as database:
                for key in wanted:
                    known.update(database.execute("SELECT key, score FROM scores WHERE key = ?", (key,)))
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
        if missing:
            fresh = list(zip(missing, compute(list(missing.values())), strict=True))
            known.update(fresh)
            if self.path:
                with self._database(self.path) as database:
                    database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", fresh)
        self.recent.update(known)
        while len(self.recent) > self.size:
            self.recent.popitem(last=False)
        return [known[key] for key in keys]

    @staticmethod
    @contextlib.contextmanager
    def _database(path: Path) -> Iterator[sqlite3.Connection]:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, score REAL NOT NULL)"
                )
                yield database
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{path}: the score cache cannot be used ({error}); move or delete it") from None
