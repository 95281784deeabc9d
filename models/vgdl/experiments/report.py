"""Everything that is made from an experiment's runs: tables, a summary, figures, and one page with them all."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ppl.files import write_atomically
from ppl.models.figures import save_figure

from . import store
from .designs import Slot
from .plots import plots
from .statistics import Results, lives_to_levels
from .tables import write_tables

SUMMARY_FORMAT = "hearsay-experiment-summary"


def write_report(folder: Path, failures: Mapping[Slot, str]) -> tuple[Path, dict[str, Any]]:
    """From whichever runs the folder holds. Returns the page's path, and the summary."""
    settings = store.load_settings(folder)
    results = Results(settings.design, store.load_runs(folder))
    summary = {"experiment": settings.experiment, **results.summary()}
    summary["failures"] = [{**slot._asdict(), "reason": reason} for slot, reason in failures.items()]
    store.write_record(folder / "summary.json", SUMMARY_FORMAT, summary)
    write_tables(folder, results.runs)
    pictures = []
    for name, caption, figure in plots(results, settings.experiment) if results.runs else ():
        save_figure(figure, path := folder / "figures" / f"{name}.png")
        pictures.append((caption, base64.b64encode(path.read_bytes()).decode()))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"estimate": format_estimate, "mean": np.mean}
    page = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        settings=settings, results=results, summary=summary, pictures=pictures, lives=_median_lives(results)
    )
    write_atomically(folder / "report.html", page.encode(errors="replace"))
    return folder / "report.html", summary


def format_estimate(estimate: Mapping[str, Any], digits: int) -> str:
    value, low, high = (None if x is None else f"{x:+z.{digits}f}" for x in estimate.values())
    return f"{value} [{low}, {high}]" if low else f"{value}"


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
