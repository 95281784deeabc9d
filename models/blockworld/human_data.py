"""People's ratings: the authors' two files, or one file of counts for each stimulus."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ppl.errors import InputError
from ppl.files import read_text
from ppl.models.tables import table_rows

_COUNTS = [f"n{rating}" for rating in range(1, 8)]
_CONCEPTS = {
    "number": ("number",),
    "spatial": ("spatial", "location"),
    "quantifier": ("quantifier", "negation", "quant_or_neg"),
    "gradable": ("gradable", "vague_adj"),
}
_FLAGS = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False, "": False}


class Stimulus(NamedTuple):
    id: str
    text: str
    complexity: str
    concepts: frozenset[str]
    counts: np.ndarray  # of people who answered 1, ..., 7


class _Row(NamedTuple):
    where: str
    cells: dict[str, str]

    def whole_number(self, column: str, low: int, high: int) -> int:
        text = self.cells[column].removesuffix(".0")
        if not (text.isdecimal() and len(text) < 10 and low <= int(text) <= high):
            raise InputError(
                f"{self.where}: {column} must be a whole number from {low} to {high:,}, not "
                f"{self.cells[column]!r}"
            )
        return int(text)

    def flag(self, column: str) -> bool:
        text = self.cells.get(column, "").lower().removesuffix(".0")
        if text not in _FLAGS and not text.isdecimal():
            raise InputError(f"{self.where}: {column} must be 0 or 1, not {text!r}")
        return _FLAGS.get(text, True)


def load_stimuli(path: str | Path) -> list[Stimulus]:
    """From a file of counts, or from a folder (or either file) of human_data.csv and language_stimuli.csv."""
    path = Path(path)
    if not path.is_dir() and path.name not in ("human_data.csv", "language_stimuli.csv"):
        rows = _read_table(path, ["id", "text", *_COUNTS])
        return _stimuli(
            rows, "id", "text", [np.array([row.whole_number(n, 0, 10**6) for n in _COUNTS]) for row in rows]
        )
    folder = path if path.is_dir() else path.parent
    rows = _read_table(folder / "language_stimuli.csv", ["task_id", "language"])
    counts = {row.cells["task_id"]: np.zeros(7, int) for row in rows}
    answers = _read_table(folder / "human_data.csv", ["task_id", "response"])
    for answer in answers:
        if answer.cells["task_id"] not in counts:
            raise InputError(
                f"{answer.where}: task {answer.cells['task_id']!r} is not in language_stimuli.csv"
            )
        counts[answer.cells["task_id"]][answer.whole_number("response", 1, 7) - 1] += 1
    return _stimuli(rows, "task_id", "language", [counts[row.cells["task_id"]] for row in rows])


def _stimuli(rows: list[_Row], id_column: str, text_column: str, counts: list[np.ndarray]) -> list[Stimulus]:
    found: dict[str, Stimulus] = {}
    for row, count in zip(rows, counts, strict=True):
        name = row.cells[id_column]
        if name in found or not count.any():
            raise InputError(
                f"{row.where}: stimulus {name!r} {'appears twice' if name in found else 'has no ratings'}"
            )
        if not row.cells[text_column]:
            raise InputError(f"{row.where}: stimulus {name!r} has no text; remove any row of totals")
        concepts = frozenset(concept for concept, columns in _CONCEPTS.items() if any(map(row.flag, columns)))
        text = " ".join(row.cells[text_column].split())
        found[name] = Stimulus(name, text, row.cells.get("complexity", "").lower(), concepts, count)
    return list(found.values())


def _read_table(path: Path, required: Sequence[str]) -> list[_Row]:
    lines = table_rows(path, read_text(path, max_bytes=20_000_000))
    header = [name.lower().replace(" ", "_") for name in lines[0][1]]
    for name in required:
        if header.count(name) != 1:
            raise InputError(
                f"{path}:{lines[0][0]}: the header must have the column {name!r} once; it needs "
                f"{', '.join(required)}"
            )
    for number, cells in lines[1:]:
        if len(cells) < len(header) - header.count("") or any(cells[len(header) :]):
            raise InputError(
                f"{path}:{number}: this row has {len(cells)} cells, but the header has {len(header)}"
            )
    return [
        _Row(f"{path}:{number}", dict(zip(header, cells + [""] * len(header), strict=False)))
        for number, cells in lines[1:]
    ]
