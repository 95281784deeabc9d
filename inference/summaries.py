"""Tables, plots and exports of weighted particles and of chains."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ppl.choices import ChoiceError
from ppl.errors import InputError
from ppl.inference.diagnostics import mixing
from ppl.printing import html_table, text_table

MAX_PANELS = 24


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """A table of statistics: `summary["x[0]"]["mean"]`. They describe a choice given that it exists."""

    caption: str
    rows: dict[str, dict[str, float]]
    problems: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> dict[str, float]:
        return self.rows[name]

    def _cells(self) -> list[list[str]]:
        header = ["", *next(iter(self.rows.values()), {})]
        return [header, *([name, *(f"{x:.4g}" for x in row.values())] for name, row in self.rows.items())]

    def __repr__(self) -> str:
        return "\n".join([self.caption, text_table(self._cells()), *(f"Warning: {p}" for p in self.problems)])

    def _repr_html_(self) -> str:
        return html_table(". Warning: ".join([self.caption, *self.problems]), self._cells())


def columns(rows: Sequence[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Stack records that may lack some names or be shorter than others, filling in with NaN."""
    table = {}
    for name in sorted({name for row in rows for name in row}):
        shapes = {np.shape(row[name]) for row in rows if name in row}
        if len(shapes) == 1 and all(name in row for row in rows):
            table[name] = np.stack([row[name] for row in rows])
            continue
        if len({len(shape) for shape in shapes}) > 1:
            raise ChoiceError(
                f"{name!r} has shapes {sorted(shapes)} in different traces, so it cannot be stacked"
            )
        table[name] = np.full((len(rows), *map(max, zip(*shapes, strict=True))), np.nan)
        for number, row in enumerate(rows):
            if name in row:
                table[name][number : number + 1][:, *(slice(size) for size in np.shape(row[name]))] = row[
                    name
                ]
    return table


def elements(draws: dict[str, Any], leading: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each scalar's name, such as "x[0,2]", and its draws. Text has no statistics, and is left out."""
    for name, values in draws.items():
        if np.asarray(values).dtype.kind not in "biuf":
            continue
        values = np.asarray(values, float)
        for index in np.ndindex(values.shape[leading:]):
            yield name + (str(list(index)).replace(" ", "") if index else ""), values[(..., *index)]


def _describe(values: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    exists = ~np.isnan(values) & (weights > 0)
    share = float(weights[exists].sum() / weights.sum())
    values, weights = (values[exists], weights[exists]) if share else (np.full(1, np.nan), np.ones(1))
    mean = np.average(values, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf")
    row = {"mean": mean, "sd": deviation, "5%": low, "median": median, "95%": high, "exists": share}
    return {name: float(value) for name, value in row.items()}


def of_particles(caption: str, values: dict[str, Any], weights: Any) -> Summary:
    weights = np.asarray(weights, float)
    return Summary(caption, {name: _describe(column, weights) for name, column in elements(values, 1)})


def of_chains(draws: dict[str, Any], acceptance: Any, problems: list[str]) -> Summary:
    rows = {}
    for name, values in elements(draws, 2):
        ess, r_hat = mixing(values)
        rows[name] = _describe(values.ravel(), np.ones(values.size)) | {"ess": ess, "r_hat": r_hat}
    rates = ", ".join(f"{rate:.2f}" for rate in np.ravel(np.mean(acceptance, axis=0)))
    return Summary(f"{len(acceptance)} chains, acceptance {rates}", rows, tuple(problems))


def _panels(
    draws: dict[str, Any], leading: int, per_row: int
) -> tuple[Any, list[tuple[Any, str, np.ndarray]]]:
    from matplotlib.figure import Figure

    series = list(elements(draws, leading))
    if not 0 < len(series) <= MAX_PANELS:
        raise InputError(f"a plot shows 1 to {MAX_PANELS} values, not {len(series)}; name those to show")
    figure = Figure((4.5 * per_row, 1.8 * len(series)), layout="constrained")
    axes = figure.subplots(len(series), per_row, squeeze=False)
    for row, (name, _) in zip(axes, series, strict=True):
        row[-1].set_xlabel(name, parse_math=False)
        row[-1].set_yticks([])
    return figure, [(row, *pair) for row, pair in zip(axes, series, strict=True)]


def _bins(values: np.ndarray) -> Any:
    values = values[np.isfinite(values)]
    if len(values) and (values == values.round()).all() and np.ptp(values) < 60:
        return np.arange(values.min() - 0.5, values.max() + 1)
    return np.histogram_bin_edges(values, 40)


def plot_particles(values: dict[str, Any], weights: Any) -> Any:
    figure, panels = _panels(values, 1, 1)
    weights = np.asarray(weights)
    for (axis,), _, column in panels:
        axis.hist(column, _bins(column[weights > 1e-4 * weights.max()]), weights=weights)
    return figure


def plot_chains(draws: dict[str, Any]) -> Any:
    figure, panels = _panels(draws, 2, 2)
    for (path, histogram), name, values in panels:
        path.plot(values.T, linewidth=0.5, alpha=0.8)
        path.set_xlabel("draw")
        path.set_ylabel(name, parse_math=False)
        for chain in values:
            histogram.hist(chain, _bins(values), histtype="step")
    return figure


def to_arviz(
    draws: dict[str, Any], likelihoods: dict[str, Any], stats: Any = None, predictive: Any = None
) -> Any:
    try:
        import arviz
    except ImportError:
        raise InputError("exporting needs ArviZ: pip install 'hearsay-ppl[arviz]'") from None
    names = _variable_names({**draws, **likelihoods, **(predictive or {})})
    groups = {
        "posterior": draws,
        "log_likelihood": _data_only(likelihoods),
        "posterior_predictive": predictive,
    }
    groups = {
        g: {names[a]: np.asarray(v) for a, v in values.items()} for g, values in groups.items() if values
    }
    groups |= {"sample_stats": stats} if stats else {}
    return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)


def _data_only(likelihoods: dict[str, Any]) -> dict[str, Any]:
    """Without the elements that are missing or latent, which would count as observations in LOO."""
    found = {}
    for address, values in likelihoods.items():
        values = np.nan_to_num(values, neginf=-np.inf)
        if (counted := (values != 0).any((0, 1))).any():
            found[address] = values if counted.all() else values[:, :, counted]
    return found


def _variable_names(addresses: Any) -> dict[str, str]:
    """xarray allows no slash, and a variable cannot share its name with another or with a dimension."""
    names: dict[str, str] = {}
    plain = {address: address.replace("/", ".") for address in addresses}
    for address in sorted(addresses, key=lambda address: "/" in address):
        name = plain[address]
        while (
            name in ("chain", "draw", *names.values())
            or re.search(r"_dim_\d+$", name)
            or (name != plain[address] and name in plain.values())
        ):
            name += "_"
        names[address] = name
    return names
