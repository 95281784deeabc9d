"""An experiment's runs as tidy CSV files."""

from collections.abc import Sequence
from pathlib import Path

from ppl.models.tables import write_table

from .store import StoredRun

_PLACE = ("game", "condition", "seed")
_MEASURES = ("levels", "levels_won", "lives", "lives_lost", "nauc", "frames", "cpu_seconds", "efficiency")


def write_tables(folder: Path, runs: Sequence[StoredRun]) -> None:
    """`results.csv` has a row for each run, and `curves.csv` one for each life of each run."""
    write_table(
        folder / "results.csv",
        (*_PLACE, *_MEASURES, "heard", "written"),
        (
            [*slot, *(getattr(o, name) for name in _MEASURES), "\n".join(o.heard), o.written]
            for slot, _, o in runs
        ),
    )
    write_table(
        folder / "curves.csv",
        (*_PLACE, "life", "levels_won"),
        ([*slot, life, won] for slot, _, outcome in runs for life, won in enumerate(outcome.curve, start=1)),
    )
