"""Reading a level file."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from ppl.errors import InputError

from .game import MAX_SIDE

Rows = list[tuple[int, str]]  # each with its line number


def parse_level(text: str, source: str, mapped: Collection[str]) -> Rows:
    """The rows, all of one length. `mapped` has the characters of the LevelMapping."""
    lines = list(enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), start=1))
    rows = _without_comments(lines, source, mapped)
    filled = [(number, row) for number, row in rows if row.strip()]
    if not filled:
        raise InputError(f"{source}:1: the level is empty")
    width = max(len(row.rstrip()) for _, row in filled)
    if any(" " in row.rstrip() for _, row in filled):
        # Spaces are floor here, so rows may end in them, and a row may hold nothing else.
        if any(len(row.rstrip()) < width for _, row in filled):
            width = max(width, min(len(row.rstrip("\t")) for _, row in filled))
        filled = [(number, row) for number, row in rows if row.strip() or row.count(" ") >= width]
        filled = [(number, row[:width]) for number, row in filled]
        _check_gaps(filled, lines, source)
    else:
        inside = range(filled[0][0], filled[-1][0] + 1)
        filled = [(n, row[:width]) for n, row in rows if n in inside and (row.strip() or row == " " * width)]
        filled = [(number, row.rstrip() or row) for number, row in filled]
    if max(width, len(filled)) > MAX_SIDE:
        raise InputError(
            f"{source}:1: the level is {width} x {len(filled)} cells; the limit is {MAX_SIDE} x {MAX_SIDE}"
        )
    usual = _commonest(len(row) for _, row in filled)
    for number, row in filled:
        if "\t" in row:
            raise InputError(f"{source}:{number}: a tab is not a cell; use one character for each cell")
        if len(row) != usual:
            hint = "; a '#' is a cell unless a remark in words follows it" * ("#" in row)
            raise InputError(
                f"{source}:{number}: this row has {len(row)} cells, but others have {usual}{hint}"
            )
    for separator in ",;":
        if separator not in mapped and all(separator in row for _, row in filled):
            raise InputError(
                f"{source}:{filled[0][0]}: {separator!r} is in every row, and not in the LevelMapping;"
                " write one character for each cell, with nothing between them"
            )
    return filled


def _commonest(lengths: Iterable[int]) -> int:
    return next((length for length, _ in Counter(lengths).most_common(1)), 0)


def _without_comments(lines: Rows, source: str, mapped: Collection[str]) -> Rows:
    """A `#` starts a comment if it stands apart from the cells, and what follows cannot be cells."""
    known = {*mapped, *"Aw. \t"}

    def comment_at(line: str) -> int:
        for run in re.finditer(r"(#+)([^#]*)", line):
            apart = not run.start() or line[run.start() - 1].isspace() or run[2][:1].isspace()
            if apart and not known.issuperset(run[2]):
                return run.start()
        return len(line)

    rows = [(number, line[: comment_at(line)]) for number, line in lines]
    if "#" not in mapped and not any("#" in row for _, row in rows):
        return rows
    # Among walls of `#`, a row with a stray character can look like a comment. Its length tells.
    whole = [row for (_, row), (_, line) in zip(rows, lines, strict=True) if row == line and row.strip()]
    width = _commonest(len(row.rstrip()) for row in whole)
    for place, (number, line) in enumerate(lines):
        if rows[place][1] != line and (len(line.rstrip()) == width or not (whole or rows[place][1].strip())):
            if not line.rstrip().endswith("#"):
                raise InputError(
                    f"{source}:{number}: this could be a comment, or a row with characters that are not in the"
                    " LevelMapping; map them, or reword the comment"
                )
            rows[place] = number, line
    return rows


def _check_gaps(rows: Rows, lines: Rows, source: str) -> None:
    """Editors strip a row of spaces to an empty line. Only a wall down the side shows that it was no row."""
    numbers = {number for number, _ in rows}
    gaps = [n for n, line in lines[rows[0][0] : rows[-1][0]] if n not in numbers and not line.strip()]
    double_spaced = len(rows) > 2 and not any(number + 1 in numbers for number in numbers)
    side = {row[0] for _, row in rows}
    if gaps and not double_spaced and (len(side) > 1 or side == {" "}):
        raise InputError(
            f"{source}:{gaps[0]}: spaces are floor in this level, so this blank line may be a row;"
            " fill it with '.', or delete it"
        )
