"""Reading tables as spreadsheets save them."""

import csv
import io
from pathlib import Path

from ppl.errors import InputError


def table_rows(path: Path, text: str) -> list[tuple[int, list[str]]]:
    """The line number and cells of the header and of each row, less blank ones. `path` is for errors."""
    separator = max(",;\t|", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}") from None
    if len(rows) < 2:
        raise InputError(f"{path}: the file has no rows of data below a header")
    return rows
