"""The figures of a report."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import offset_copy

from ppl.models.options import printable

from .statistics import Comparison, Results
from .trial import Outcome

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ too.
_COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999", "#8C6D31")
_MARKERS = "os^Dv<>PX"
_SHIFTED = "Lines are shifted a little, to show them all."
_PHONE = 3.6  # inches
_APART = 2.4  # points between lines that would lie on one another


class Plot(NamedTuple):
    name: str
    caption: str
    draw: Callable[[bool], Figure]  # for a narrow screen, or not


def plots(results: Results, experiment: str) -> Iterator[Plot]:
    if experiment == "generations":
        caption = "The share of levels won in each generation: median and quartiles, with each chain in grey"
        yield Plot(
            "generations", f"{caption} (the paper's figure 6). {_SHIFTED}", partial(_generations, results)
        )
        return
    each, pooled = {"experience": ("3", ""), "advice": ("4", "5a"), "ablation": ("", "7")}.get(
        experiment, ("", "")
    )
    curves = "Levels won by the end of each life: median and quartiles"
    yield Plot("curves", f"{curves}{_paper(each)}. {_SHIFTED}", partial(_curves, results))
    for number, comparison in enumerate(results.comparisons(), start=1):
        whole = len(comparison.games) == len(results.games)
        games = "All games together" if whole else f"Only {', '.join(comparison.games)}"
        caption = f"{games}. {curves}{_paper(pooled)}, and the mean, which shows rare losses. {_SHIFTED}"
        yield Plot("pooled" + f"-{number}" * (number > 1), caption, partial(_pooled, results, comparison))
    if len(results.conditions) > 1:
        caption = f"Each game's difference from “{results.conditions[0]}”, with any 95% intervals"
        yield Plot("gains", f"{caption}{_paper('5b' * (experiment == 'advice'))}.", partial(_gains, results))


def _paper(number: str) -> str:
    return f" (the paper's figure {number})" if number else ""


def _style(results: Results, condition: str) -> dict[str, Any]:
    index = list(results.design.conditions).index(condition) % len(_COLORS)
    return {"color": _COLORS[index], "marker": _MARKERS[index], "markersize": 3.5}


def _panels(
    titles: Sequence[str], narrow: bool, width: float = 2.3, height: float = 2.1
) -> tuple[Figure, list[Axes]]:
    rows = len(titles) if narrow else math.ceil(len(titles) / 5)
    columns = math.ceil(len(titles) / rows)
    size = _PHONE if narrow else max(width * columns, 5.5), max(min(height * rows, 150) + 0.8, 3.4)
    figure = Figure(figsize=size, layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(printable(title), parse_math=False, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, panels


def _legend(figure: Figure, results: Results, conditions: Sequence[str]) -> None:
    handles = [Line2D([], [], label=name, **_style(results, name)) for name in conditions]
    columns = min(len(handles), 4 if figure.get_figwidth() > _PHONE else 2)
    figure.legend(handles=handles, loc="outside upper center", ncols=columns, frameon=False)


def _shares(axes: Axes) -> None:
    axes.set_ylim(-0.08, 1.08)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _label(figure: Figure, x: str) -> Figure:
    figure.supxlabel(x, fontsize=10)
    figure.supylabel("levels won", fontsize=10)
    return figure


def _band(axes: Axes, x: Any, columns: Sequence[Any], style: dict[str, Any]) -> None:
    low, median, high = np.transpose([np.quantile(column, [0.25, 0.5, 0.75]) for column in columns])
    axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.plot(x, median, linewidth=1.4, **style)


def _by_life(outcomes: Sequence[Outcome], lives: int) -> np.ndarray:
    """[life, run], from life 0."""
    return np.transpose([np.pad([0, *o.curve], (0, lives - o.lives), "edge") / o.levels for o in outcomes])


def _shifted(axes: Axes, place: int, count: int) -> dict[str, Any]:
    """Equal results are common, and would show as one line."""
    points = min(_APART, 15 / count) * ((count - 1) / 2 - place)
    return {
        "transform": offset_copy(axes.transData, axes.figure.figure, points, points, "points"),
        "clip_on": False,
    }


def _draw_curves(axes: Axes, results: Results, comparison: Comparison, mean: bool = False) -> None:
    lives = max(outcome.lives for slot, _, outcome in results.runs if slot.game in comparison.games)
    for place, condition in enumerate(comparison.conditions):
        tables = [_by_life(results.outcomes(condition, game), lives) for game in comparison.games]
        style = _style(results, condition) | _shifted(axes, place, len(comparison.conditions))
        if mean:
            axes.plot(np.mean([table.mean(axis=1) for table in tables], axis=0), linewidth=1.4, **style)
        else:
            _band(axes, np.arange(lives + 1), list(np.hstack(tables)), style)
    axes.set_xlim(-0.05 * lives, 1.05 * lives)
    _shares(axes)


def _curves(results: Results, narrow: bool) -> Figure:
    figure, panels = _panels(results.games, narrow)
    for axes, game in zip(panels, results.games, strict=True):
        played = [name for name in results.conditions if results.outcomes(name, game)]
        _draw_curves(axes, results, Comparison((game,), played))
    _legend(figure, results, results.conditions)
    return _label(figure, "lives")


def _pooled(results: Results, comparison: Comparison, narrow: bool) -> Figure:
    figure, (medians, means) = _panels(["median and quartiles", "mean"], narrow, width=4, height=2.6)
    _draw_curves(medians, results, comparison)
    _draw_curves(means, results, comparison, mean=True)
    _legend(figure, results, comparison.conditions)
    return _label(figure, "lives")


def _gains(results: Results, narrow: bool) -> Figure:
    reference, *others = results.conditions
    height = len(results.games) * (0.12 * len(others) + 0.15) + 0.6 * narrow
    figure, panels = _panels(["difference in nAUC", "difference in lives lost"], narrow, 4.5, height)
    panels[0].locator_params("x", nbins=5)
    for row, game in enumerate(results.games):
        for place, condition in enumerate(others):
            if effect := results.effect(condition, reference, game):
                y, style = row + 0.7 * ((place + 0.5) / len(others) - 0.5), _style(results, condition)
                for axes, (value, low, high) in zip(panels, (effect.nauc, effect.lives_lost), strict=True):
                    axes.plot(value, y, **style)
                    if low is not None and high is not None:
                        axes.hlines(y, low, high, color=style["color"], linewidth=1.2)
    for axes in panels:
        axes.axvline(0, color="#888888", linewidth=0.8, zorder=0)
        axes.set(ylim=(len(results.games) - 0.5, -0.5), yticks=[])
        for row in range(0, len(results.games), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=-1)
    for axes in panels if narrow else panels[:1]:
        axes.set_yticks(range(len(results.games)), map(printable, results.games), parse_math=False)
    _legend(figure, results, others)
    return figure


def _generations(results: Results, narrow: bool) -> Figure:
    figure, panels = _panels(results.games, narrow)
    numbers = {name: number for number, name in enumerate(results.design.conditions, start=1)}
    for axes, game in zip(panels, results.games, strict=True):
        points = [
            (slot.seed, numbers[slot.condition], outcome.levels_won / outcome.levels)
            for slot, _, outcome in results.runs
            if slot.game == game
        ]
        chains, generations, shares = np.transpose(points)
        for place, chain in enumerate(seeds := np.unique(chains)):
            style = {"color": "#bbbbbb", "linewidth": 0.8, **_shifted(axes, place, len(seeds))}
            axes.plot(generations[chains == chain], shares[chains == chain], **style)
        x = np.unique(generations)
        _band(axes, x, [shares[generations == number] for number in x], _style(results, "generation-1"))
        _shares(axes)
    return _label(figure, "generation")
