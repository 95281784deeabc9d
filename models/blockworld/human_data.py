"""People's ratings: the authors' two files, or one file of counts for each stimulus."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ppl.errors import InputError
from ppl.files import read_text
from ppl.models.tables import Row, parse_table

_ANSWERS, _STIMULI = "human_data.csv", "language_stimuli.csv"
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


def _whole_number(row: Row, column: str, low: int, high: int) -> int:
    text = re.sub(r"[.,]00?$", "", row.cells[column]) or "0"  # a blank count is none
    if not (text.isdecimal() and len(text) < 10 and low <= int(text) <= high):
        raise InputError(
            f"{row.where}: {column} must be a whole number from {low} to {high:,}, not {row.cells[column]!r}"
        )
    return int(text)


def _flag(row: Row, column: str) -> bool:
    text = row.cells.get(column, "").lower().removesuffix(".0")
    if text not in _FLAGS and not text.isdecimal():
        raise InputError(f"{row.where}: {column} must be 0 or 1, not {text!r}")
    return _FLAGS.get(text, True)


def load_stimuli(path: str | Path) -> list[Stimulus]:
    """From a file of counts, or from a folder (or either file) of human_data.csv and language_stimuli.csv."""
    path = Path(path)
    if not path.is_dir() and _plain_name(path) not in (_ANSWERS, _STIMULI):
        rows = _rows(path, ["id", "text", *_COUNTS])
        return _stimuli(
            rows, "id", "text", [np.array([_whole_number(row, n, 0, 10**6) for n in _COUNTS]) for row in rows]
        )
    folder = path if path.is_dir() else path.parent
    rows = _rows(_file_in(folder, _STIMULI), ["task_id", "language"])
    counts = {row.cells["task_id"]: np.zeros(7, int) for row in rows}
    for answer in _rows(_file_in(folder, _ANSWERS), ["task_id", "response"]):
        if answer.cells["task_id"] not in counts:
            raise InputError(f"{answer.where}: task {answer.cells['task_id']!r} is not in {_STIMULI}")
        counts[answer.cells["task_id"]][_whole_number(answer, "response", 1, 7) - 1] += 1
    return _stimuli(rows, "task_id", "language", [counts[row.cells["task_id"]] for row in rows])


def _plain_name(path: Path) -> str:
    return re.sub(r"[ -]", "_", path.name.lower())


def _file_in(folder: Path, name: str) -> Path:
    """The file of that name, in any case."""
    found = sorted(path for path in folder.glob("*") if _plain_name(path) == name)
    if len(found) > 1:
        raise InputError(f"{folder}: both {found[0].name} and {found[1].name} could be {name}; keep one")
    return found[0] if found else folder / name


def _stimuli(rows: list[Row], id_column: str, text_column: str, counts: list[np.ndarray]) -> list[Stimulus]:
    found: dict[str, Stimulus] = {}
    for row, count in zip(rows, counts, strict=True):
        name = row.cells[id_column]
        if name in found or not count.any():
            raise InputError(
                f"{row.where}: stimulus {name!r} {'appears twice' if name in found else 'has no ratings'}"
            )
        if not row.cells[text_column]:
            raise InputError(f"{row.where}: stimulus {name!r} has no text; remove any row of totals")
        concepts = frozenset(
            c for c, columns in _CONCEPTS.items() if any(_flag(row, name) for name in columns)
        )
        text = " ".join(row.cells[text_column].split())
        found[name] = Stimulus(name, text, row.cells.get("complexity", "").lower(), concepts, count)
    return list(found.values())


def _rows(path: Path, required: Sequence[str]) -> list[Row]:
    return parse_table(path, read_text(path, max_bytes=20_000_000), required).rows
