"""The map with posterior paths, beside the goal probabilities after each phrase."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ppl.models.figures import save_figure
from ppl.models.gstp.grid import Grid
from ppl.models.gstp.listener import GoalPosterior
from ppl.models.options import printable


def draw_posterior(text: str, grid: Grid, result: GoalPosterior, path: Path) -> None:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    board, chart = figure.subplots(1, 2, width_ratios=[1, 1.3])
    for x, y in grid.walls:
        board.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, color="0.35"))
    rng = np.random.default_rng(0)
    for goal, corners in result.paths:
        board.plot(
            *(np.array(corners) + rng.uniform(-0.22, 0.22, 2)).T, color=f"C{goal}", alpha=0.3, linewidth=1.2
        )
    for goal, (x, y) in enumerate(grid.goals):
        board.add_patch(Rectangle((x - 0.45, y - 0.45), 0.9, 0.9, color=f"C{goal}", zorder=3))
        board.text(x, y, str(goal + 1), color="white", weight="bold", ha="center", va="center", zorder=4)
        chart.plot(result.history[:, goal], "o-", color=f"C{goal}", label=f"goal {goal + 1}")
    board.plot(*grid.start, "ko", markersize=12)
    board.set(
        xlim=(0.5, grid.width + 0.5),
        ylim=(0.5, grid.height + 0.5),
        aspect="equal",
        title="Walks from the posterior",
    )
    board.set_xticks(np.arange(grid.width) + 0.5, labels=[])
    board.set_yticks(np.arange(grid.height) + 0.5, labels=[])
    board.tick_params(length=0)
    board.grid(color="0.88")
    labels = ["(prior)", *map(printable, result.phrases), "(arrived)"][: len(result.history)]
    chart.set_xticks(range(len(labels)), labels, rotation=25, ha="right", parse_math=False)
    chart.set(ylim=(-0.03, 1.03), ylabel="P(goal)", title="After each phrase")
    chart.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    save_figure(figure, path, text)
