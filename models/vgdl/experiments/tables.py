"""An experiment's runs as tidy CSV files."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ppl.files import write_atomically
from ppl.models.options import without_controls

from .store import StoredRun

_PLACE = ("game", "condition", "seed")
_MEASURES = ("levels", "levels_won", "lives", "lives_lost", "nauc", "frames", "cpu_seconds", "efficiency")


def write_tables(folder: Path, runs: Sequence[StoredRun]) -> None:
    """`results.csv` has a row for each run, and `curves.csv` one for each life of each run."""
    _write(
        folder / "results.csv",
        (*_PLACE, *_MEASURES, "heard", "written"),
        (
            [*slot, *(getattr(o, name) for name in _MEASURES), "\n".join(o.heard), o.written]
            for slot, _, o in runs
        ),
    )
    _write(
        folder / "curves.csv",
        (*_PLACE, "life", "levels_won"),
        ([*slot, life, won] for slot, _, outcome in runs for life, won in enumerate(outcome.curve, start=1)),
    )


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so that no other separator can split a text
    writer.writerows([header, *([_cell(value) for value in row] for row in rows)])
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _cell(value: Any) -> Any:
    """An apostrophe goes before a text that a spreadsheet would run as a formula."""
    if isinstance(value, str):
        return "'" * bool(re.match(r"\s*[=+\-@]|\t", value)) + without_controls(value)
    return round(value, 8)
