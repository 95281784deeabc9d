"""Tables, for a terminal and for a notebook."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from ppl.arrays import spread

Rows = Sequence[Sequence[str]]


def text_table(rows: Rows) -> str:
    """Aligned columns. Control characters are escaped, so that a user's text cannot drive the terminal."""
    rows = [["".join(c if c.isprintable() else repr(c)[1:-1] for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def html_table(caption: str, rows: Rows) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "".join(f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)

    body = "".join(f"<tr>{line(row, 'td' if number else 'th')}</tr>" for number, row in enumerate(rows))
    return f"<table><caption>{html.escape(caption)}</caption>{body}</table>"


def one_line(value: Any, live: Any = True) -> str:
    """A value on one line, with dashes for dead elements and an ellipsis inside a long axis."""
    if not hasattr(value, "shape"):
        return " ".join(repr(value).split())
    value, live = np.asarray(value), spread(np.asarray(live), value.shape)
    if value.ndim == 0:
        return "-" if not live else f"{value:.4g}" if value.dtype.kind == "f" else str(value)
    shown = range(len(value)) if len(value) <= 8 else [0, 1, 2, None, -2, -1]
    return "[" + " ".join("..." if i is None else one_line(value[i], live[i]) for i in shown) + "]"
