"""Reading a level file."""

import re

from ppl.errors import InputError

from .game import MAX_SIDE


def parse_level(text: str, source: str) -> list[tuple[int, str]]:
    """The rows, all of one length, each with its line number."""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    rows = [(number, line.partition("#")[0]) for number, line in enumerate(lines, start=1)]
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
    else:
        filled = [(number, row.rstrip()) for number, row in filled]
    if max(width, len(filled)) > MAX_SIDE:
        raise InputError(
            f"{source}:1: the level is {width} x {len(filled)} cells; the limit is {MAX_SIDE} x {MAX_SIDE}"
        )
    lengths = [len(row) for _, row in filled]
    usual = max(lengths, key=lengths.count)
    for number, row in filled:
        if "\t" in row:
            raise InputError(f"{source}:{number}: a tab is not a cell; use one character for each cell")
        if len(row) != usual:
            raise InputError(f"{source}:{number}: this row has {len(row)} cells, but others have {usual}")
    return filled
