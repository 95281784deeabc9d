"""A fit to people as JSON, as text and as a figure."""

from typing import Any

from matplotlib.figure import Figure

from ppl.models.options import printable

from ..people.fitting import PARAMETERS, Fit, PlayerFit

FORMAT, VERSION = "hearsay-fit", 1


def _record(player: PlayerFit) -> dict[str, Any]:
    estimates = {name: getattr(player, name) for name in PARAMETERS}
    medians = {name: own and own.value for name, own in estimates.items()}
    return vars(player) | medians | {"intervals": {name: own and own[1:] for name, own in estimates.items()}}


def fit_as_json(fit: Fit) -> dict[str, Any]:
    return {name: value for name, value in _record(fit.group).items() if name != "player"} | {
        "players": list(map(_record, fit.players)),
        "variants": [variant._asdict() for variant in fit.variants],
        "preferred": fit.preferred,
        "problems": fit.problems,
    }


def _listed(fit: Fit) -> list[tuple[str, PlayerFit]]:
    rows = [(printable(player.player) or "player", player) for player in fit.players]
    return rows + [("typical", fit.group)] * (len(rows) > 1)


def fit_text(fit: Fit) -> str:
    table: list[tuple[str, ...]] = [("", "decisions", *PARAMETERS, "log likelihood", "at chance")]
    for name, player in _listed(fit):
        estimates = [
            "{:.2f} [{:.2f}, {:.2f}]".format(*e) if (e := getattr(player, p)) else "-" for p in PARAMETERS
        ]
        likelihoods = f"{player.log_likelihood:.1f}", f"{player.chance_log_likelihood:.1f}"
        table.append((name, str(player.decisions), *estimates, *likelihoods))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines.append(
        "Posterior medians, with 90% intervals. A dash marks a weight on which no decision depended."
    )
    if fit.variants:
        lines += ["", f"{'variant':15} {'held out':>10} {'less the best':>14} {'standard error':>15}"]
        lines += ["{:15} {:10.1f} {:14.1f} {:15.1f}".format(*variant) for variant in fit.variants]
        lines.append(f"The simplest within two standard errors of the best: {fit.preferred}")
    return "\n".join([*lines, *(f"warning: {problem}" for problem in fit.problems)])


def plot_fit(fit: Fit) -> Figure:
    rows, names = _listed(fit), [name for name in PARAMETERS if getattr(fit.group, name)]
    figure = Figure(figsize=(10, 1.4 + 0.25 * len(rows)), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), sharey=True), names, strict=True):
        for place, (_, player) in enumerate(rows):
            if estimate := getattr(player, name):
                color = "C1" if player is fit.group else "C0"
                axes.plot(estimate[1:], [place] * 2, color=color, linewidth=1.2)
                axes.plot(estimate.value, place, "o", color=color, markersize=4)
        axes.set(
            xlabel=name, ylim=(len(rows) - 0.5, -0.5), xlim=(0, 1 if name in ("lapse", "advice") else None)
        )
        axes.set_yticks(range(len(rows)), [label[-30:] for label, _ in rows], parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
