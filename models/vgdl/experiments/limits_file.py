"""Each game's limits, from a table with a `game` column and any of the fields of `Limits`."""

import re
from dataclasses import fields
from pathlib import Path

from ppl.errors import InputError
from ppl.files import read_text
from ppl.models.tables import table_rows

from ..match import Limits
from .messages import slip_for

COLUMNS = ("game", *(field.name for field in fields(Limits)))


def read_limits(path: Path) -> dict[str, dict[str, int]]:
    """By game, in lower case. An empty or missing cell leaves that limit at its default."""
    text = re.sub(r"(?m)^#.*", "", read_text(path, max_bytes=1_000_000))
    (number, header), *rows = table_rows(path, text)
    header = [_column(name, f"{path}:{number}") for name in header]
    named = [name for name in header if name]
    if "game" not in named or not 1 < len(named) == len({*named}):
        raise InputError(
            f"{path}:{number}: the header must have the column 'game' and any of {', '.join(COLUMNS[1:])},"
            f" once each; it has {', '.join(named) or 'none of them'}"
        )
    table: dict[str, dict[str, int]] = {}
    for number, cells in rows:
        try:
            game, limits = _read_row(header, cells)
            if game in table:
                raise InputError(f"{game} appears twice")
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        table[game] = limits
    return table


def _column(title: str, place: str) -> str:
    """Empty for a column of the user's own, such as notes. One that is nearly ours is a slip."""
    name = re.sub(r"[\W_]+", "", title.lower())
    columns = {column.replace("_", ""): column for column in COLUMNS}
    if name in columns or not name:
        return columns.get(name, "")
    if meant := slip_for(name, columns) or next((c for c in list(columns)[1:] if c in name), None):
        raise InputError(
            f"{place}: the header has {title!r}; did you mean {columns[meant]!r}? If not, rename it"
        )
    return ""


def _read_row(header: list[str], cells: list[str]) -> tuple[str, dict[str, int]]:
    if any(cells[len(header) :]):
        raise InputError(f"this row has {len(cells)} cells, but the header has {len(header)}")
    row = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
    if not (game := row.pop("game", "").lower()):
        raise InputError("this row names no game")
    limits = {}
    for name, cell in row.items():
        if not (digits := re.fullmatch(r"([0-9]{1,9})([.,]00?)?", cell)):
            raise InputError(f"{name} must be a whole number in plain digits, not {cell!r}")
        limits[name] = int(digits[1])
    Limits(**limits)  # checks their ranges
    return game, limits
