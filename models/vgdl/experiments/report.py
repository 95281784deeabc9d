"""Everything that is made from an experiment's runs: tables, a summary, figures, and one page with them all."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ppl.files import write_atomically
from ppl.models.figures import png_of
from ppl.models.options import without_controls

from . import store
from .designs import Slot
from .plots import plots
from .provenance import describe
from .statistics import Results, lives_to_levels
from .tables import write_tables


def write_report(folder: Path, experiment: str, failures: Mapping[Slot, str]) -> tuple[Path, dict[str, Any]]:
    """From whichever runs the folder holds. Returns the page's path, and the summary."""
    settings, runs = store.load_settings(folder, experiment), store.load_runs(folder)
    results = Results(settings.design, runs)
    summary = {"experiment": experiment, "made_by": store.maker_of(folder, runs), **results.summary()}
    summary["failures"] = [{**slot._asdict(), "reason": reason} for slot, reason in failures.items()]
    store.write_record(folder / "summary.json", store.SUMMARY_FORMAT, summary)
    write_tables(folder, results.runs)
    pictures = []
    for name, caption, draw in plots(results, experiment) if results.runs else ():
        wide, narrow = png_of(draw(False)), png_of(draw(True), dpi=200)
        write_atomically(folder / "figures" / f"{name}.png", wide)
        pictures.append((caption, *(base64.b64encode(png).decode() for png in (wide, narrow))))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "estimate": format_estimate,
        "mean": np.mean,
        "maker": describe,
        "number": _number,
    }
    page = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        settings=settings, results=results, summary=summary, pictures=pictures, lives=_median_lives(results)
    )
    write_atomically(folder / "report.html", without_controls(page).encode(errors="replace"))
    return folder / "report.html", summary


def _number(value: float | None, digits: int) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.{digits}f}"


def format_estimate(estimate: Mapping[str, Any], digits: int, sign: str = "+") -> str:
    value, low, high = (None if x is None else f"{x:{sign}z.{digits}f}" for x in estimate.values())
    if low and low == high and digits < 6:  # narrow, but not of zero width
        return format_estimate(estimate, digits + 1, sign)
    return f"{value} [{low}, {high}]" if low else f"{value} (no interval)"


def _median_lives(results: Results) -> dict[tuple[str, str], list[str]]:
    medians = {
        (game, name): np.median(
            [lives_to_levels(outcome) for outcome in results.outcomes(name, game)], axis=0
        )
        for game in results.games
        for name in results.conditions
        if results.outcomes(name, game)
    }
    return {key: [f"{x:g}" if np.isfinite(x) else "never" for x in row] for key, row in medians.items()}
