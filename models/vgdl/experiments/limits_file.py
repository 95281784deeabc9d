"""Each game's limits, from a table with a `game` column and any of the fields of `Limits`."""

import re
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path

from ppl.errors import InputError
from ppl.files import read_text
from ppl.models.tables import Table, parse_table

from ..agent.match import Limits

COLUMNS = tuple(field.name for field in fields(Limits))
_WHOLE = re.compile(r"([0-9]{1,9})([.,]00?)?")


def read_limits(path: Path) -> dict[str, dict[str, int]]:
    """By game, in lower case. An empty cell leaves that limit at its default, and columns of notes are skipped."""
    text = re.sub(r"(?m)^#.*", "", read_text(path, max_bytes=1_000_000))
    table = parse_table(path, text, ["game"])
    _check_columns(table)
    found: dict[str, dict[str, int]] = {}
    for where, cells in table.rows:
        try:
            game, limits = _read_row(cells)
            if game in found:
                raise InputError(f"{game} appears twice")
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        found[game] = limits
    return found


def _check_columns(table: Table) -> None:
    """A column that may be a limit under a wrong name is refused, since skipping it would change the runs."""
    absent = [name for name in COLUMNS if name not in table.columns]
    for name in table.columns:
        filled = [row.cells[name] for row in table.rows if row.cells[name]]
        numeric = bool(filled) and all(map(_WHOLE.fullmatch, filled))
        if (
            name not in ("game", *COLUMNS)
            and absent
            and (numeric or get_close_matches(name, absent, cutoff=0.75))
        ):
            raise InputError(
                f"{table.where}: the header has {name!r}, which is none of the limits {', '.join(COLUMNS)}; "
                "rename or remove that column"
            )
    if len(absent) == len(COLUMNS) or any(table.columns.count(name) > 1 for name in COLUMNS):
        raise InputError(
            f"{table.where}: the header must have the column 'game' and any of {', '.join(COLUMNS)}, once each;"
            f" it has {', '.join(table.columns)}"
        )


def _read_row(cells: dict[str, str]) -> tuple[str, dict[str, int]]:
    if not (game := cells["game"].lower()):
        raise InputError("this row names no game")
    limits = {}
    for name in filter(cells.get, COLUMNS):
        if not (digits := _WHOLE.fullmatch(cells[name])):
            raise InputError(f"{name} must be a whole number in plain digits, not {cells[name]!r}")
        limits[name] = int(digits[1])
    Limits(**limits)  # checks their ranges
    return game, limits
