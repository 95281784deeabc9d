"""Reading tables as spreadsheets save them, and writing tables that are safe to open in one."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ppl.errors import InputError
from ppl.files import write_atomically
from ppl.models.options import without_controls

SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS, _MOST_COLUMNS = 20, 500


class Row(NamedTuple):
    where: str  # the file and line
    cells: dict[str, str]  # by column, blank where the row stops short


class Table(NamedTuple):
    where: str  # the file and the header's line
    columns: list[str]  # in lower case, with _ between words
    rows: list[Row]


def without_separator_line(text: str) -> str:
    """Blank out the `sep=;` that some programs write first. The rows themselves show the separator."""
    return re.sub(r'(?i)\A"?sep=.*', "", text)


def cells_of(source: str | Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(f"{source}:{reader.line_num}: {error}") from None


def parse_table(path: Path, text: str, required: Sequence[str]) -> Table:
    """The header is the row that best names the `required` columns. Titles above it and blank rows are skipped."""
    lines = without_separator_line(text).split("\n")
    top = list(islice((n for n, line in enumerate(lines) if re.search(r"\w", line)), _MOST_TITLE_ROWS + 1))
    if not top:
        raise InputError(f"{path}: the file has no rows of data below a header")

    def merit(place: tuple[int, str]) -> tuple[int, int]:
        names = [_column(cell) for cell in lines[place[0]][:10_000].split(place[1])]
        found = len({*required}.intersection(names))
        return found, len(names) * bool(found)

    start, separator = max(((n, separator) for n in top for separator in SEPARATORS), key=merit)
    below = cells_of(path, "\n" * start + "\n".join(lines[start:]), separator)
    (number, titles), *rows = [(number, cells) for number, cells in below if any(cells)]
    header = [_column(title) for title in titles]
    if len(header) > _MOST_COLUMNS:
        raise InputError(f"{path}:{number}: a table may have at most {_MOST_COLUMNS} columns")
    for name in required:
        if header.count(name) != 1:
            raise InputError(
                f"{path}:{number}: the header must have the column {name!r} once; it needs {', '.join(required)}"
            )
    if not rows:
        raise InputError(f"{path}: the file has no rows of data below a header")
    columns = [name for name in header if name]
    return Table(f"{path}:{number}", columns, [_row(f"{path}:{n}", header, cells) for n, cells in rows])


def _column(title: str) -> str:
    return "_".join(re.findall(r'[^\s"_-]+', re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()))


def _row(where: str, header: list[str], cells: list[str]) -> Row:
    if any(cells[len(header) :]):
        raise InputError(f"{where}: this row has {len(cells)} cells, but the header has {len(header)}")
    padded = cells + [""] * (len(header) - len(cells))
    return Row(where, {name: cell for name, cell in zip(header, padded, strict=False) if name})


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    write_atomically(path, table_text(header, rows).encode(errors="replace"))


def table_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so that no other separator can split a text
    writer.writerows([header, *([_written(value) for value in row] for row in rows)])
    return text.getvalue()


def _written(value: Any) -> Any:
    """An apostrophe goes before a text that a spreadsheet would run as a formula."""
    if isinstance(value, str):
        return "'" * bool(re.match(r"\s*[=+\-@]|\t", value)) + without_controls(value)
    return None if value is None else round(value, 8)
