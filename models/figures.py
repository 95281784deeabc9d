"""Saving figures, without pyplot's process-wide state."""

import io
import textwrap
from pathlib import Path

from matplotlib.figure import Figure

from ppl.files import write_atomically
from ppl.models.options import printable


def save_figure(figure: Figure, path: Path, title: str = "") -> None:
    """Write a PNG. The title may be a user's text, and is never read as a formula."""
    if title:
        figure.suptitle(textwrap.fill(printable(title), 100), parse_math=False, fontsize=11)
    write_atomically(path, png_of(figure))


def png_of(figure: Figure, dpi: int = 100) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=dpi)
    return picture.getvalue()
