"""Traces and summaries as tables, for a terminal and for a notebook."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from ppl.arrays import spread, traced

if TYPE_CHECKING:
    from ppl.trace import Trace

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


def trace_text(trace: "Trace") -> str:
    caption, rows = _describe(trace)
    return f"{caption}\n{text_table(rows)}"


def trace_html(trace: "Trace") -> str:
    return html_table(*_describe(trace))


def _describe(trace: "Trace") -> tuple[str, Rows]:
    leaves = jax.tree.leaves((trace.sites, trace.powers, trace.batch))
    if traced(*leaves) or not all(hasattr(leaf, "shape") for leaf in jax.tree.leaves(trace.sites)):
        return "Trace without concrete values", [["address"], *([a] for a in sorted(trace.sites))]
    rows = [["address", "value", "log density"]]
    for address, site in sorted(trace.sites.items()):
        logp = np.asarray(trace.logp(address))
        logp = logp.sum(tuple(range(trace.batch.ndim - 1, logp.ndim)))
        rows.append(
            [address, "(factor)" if site.value is None else _show(site.value, site.live), _show(logp)]
        )
    return f"Trace with score {_show(trace.score)}", rows


def _show(value: Any, live: Any = True) -> str:
    """A value on one line, with dashes for dead elements and an ellipsis inside a long axis."""
    if not hasattr(value, "shape"):
        return " ".join(repr(value).split())
    value, live = np.asarray(value), spread(np.asarray(live), value.shape)
    if value.ndim == 0:
        return "-" if not live else f"{value:.4g}" if value.dtype.kind == "f" else str(value)
    shown = range(len(value)) if len(value) <= 8 else [0, 1, 2, None, -2, -1]
    return "[" + " ".join("..." if i is None else _show(value[i], live[i]) for i in shown) + "]"
