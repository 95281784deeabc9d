"""Cutting the text of a map into cells, however its floor is written: as dots, spaces or blank cells."""

import re

from ppl.errors import InputError
from ppl.models.tables import SEPARATORS, cells_of, without_separator_line

Rows = list[tuple[int, str]]  # each line's number, and one symbol for each cell


def rows_of(text: str, source: str) -> Rows:
    text = re.sub(r"[^\S\n\t]", " ", without_separator_line(text))
    separator = max(SEPARATORS, key=text.count)
    if separator in text:
        table = _trimmed(list(cells_of(source, text, separator)))
        if all(len(cell) < 2 for _, cells in table for cell in cells):
            return _from_table(table, source)
        if "." not in text:
            number = next(number for number, cells in table if any(len(cell) > 1 for cell in cells))
            raise InputError(f"{source}:{number}: each cell of a map holds one symbol, or is blank for floor")
    lines = list(enumerate(text.split("\n"), 1))
    return _from_dots(lines, source) if "." in text else _from_spaces(_trimmed(lines), source)


def _trimmed(rows: list) -> list:
    """Without the empty lines at the top and the bottom."""
    filled = [n for n, (_, row) in enumerate(rows) if row]
    return rows[filled[0] : filled[-1] + 1] if filled else []


def _from_table(table: list[tuple[int, list[str]]], source: str) -> Rows:
    used = {x for _, cells in table for x, cell in enumerate(cells) if cell}
    filled = [(number, cells) for number, cells in table if any(cells)]
    holes = any(not cell and x in used for _, cells in filled for x, cell in enumerate(cells))
    if not holes and any(
        "." in cells for _, cells in filled
    ):  # the floor is dots, so blanks are only margins
        return [(number, "".join(cells)) for number, cells in filled]
    for number, cells in table:
        if not cells:
            raise InputError(
                f"{source}:{number}: is this empty line a row of floor? Write it as . or remove it"
            )
    return _padded([(number, "".join(cell or " " for cell in cells)) for number, cells in table])


def _from_dots(lines: Rows, source: str) -> Rows:
    """Where the floor is dots, spaces only set the cells apart."""
    rows = [(number, re.sub(f'[\\s"{SEPARATORS}]+', " ", line).split()) for number, line in lines]
    for number, pieces in rows:
        if len(pieces) > 1 and re.fullmatch(r"[.#AaSs1-9]+", "".join(pieces)) and max(map(len, pieces)) > 1:
            raise InputError(f"{source}:{number}: this map has both dots and spaces for floor; use only one")
    return [(number, "".join(pieces)) for number, pieces in rows if pieces]


def _from_spaces(lines: Rows, source: str) -> Rows:
    spread = all(line[1::2].isspace() or len(line) < 2 for _, line in lines)
    for number, line in lines:
        if spread and "# # #" in line:
            raise InputError(
                f"{source}:{number}: are these spaces floor, or gaps between cells? Write floor as ."
            )
    return _padded(lines)


def _padded(rows: Rows) -> Rows:
    """Editors and spreadsheets drop the blanks at the end of a row."""
    width = max((len(row) for _, row in rows), default=0)
    return [(number, row.ljust(width).replace(" ", ".")) for number, row in rows]
