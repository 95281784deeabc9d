"""Sampled scenes with the rating histogram, a GIF of one bump, and the scatter against people."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pymunk
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageDraw

from ppl.files import write_atomically
from ppl.models.blockworld.evaluation import human_ratings
from ppl.models.blockworld.human_data import Stimulus
from ppl.models.blockworld.physics import PIXEL, STEP_SECONDS, Bump, Table
from ppl.models.blockworld.prediction import Prediction
from ppl.models.figures import save_figure
from ppl.models.options import printable

_COLOURS = {False: "#d63a2f", True: "#f2c230"}
_WOOD = "#a88b68"


def draw_prediction(text: str, prediction: Prediction, path: Path) -> None:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    layout = figure.add_gridspec(1, 2, width_ratios=[2, 1])
    samples, summary = figure.add_subfigure(layout[0]), figure.add_subfigure(layout[1])
    for axes, bump in zip(samples.subplots(2, 4).flat, prediction.bumps, strict=False):
        axes.add_patch(Rectangle((0, -0.7), 10, 0.7, color=_WOOD))
        for height, yellow, slot in bump.columns:
            for level in range(height):
                axes.add_patch(
                    Rectangle(
                        (slot - 0.5, level), 1, 1, facecolor=_COLOURS[yellow], edgecolor="0.2", linewidth=0.6
                    )
                )
        axes.set(xlim=(-1, 11), ylim=(-1, 8.5), aspect="equal")
        axes.axis("off")
    chart = summary.subplots()
    chart.bar(range(1, 8), prediction.ratings, color=[_COLOURS[False]] * 3 + ["0.6"] + [_COLOURS[True]] * 3)
    chart.set(
        xticks=range(1, 8),
        xlabel="more red falls  ...  more yellow falls",
        ylabel="P(rating)",
        title=f"mean {prediction.mean:.2f}",
    )
    save_figure(figure, path, text)


def animate_bump(bump: Bump, path: Path, stride: int = 4, most_frames: int = 100) -> None:
    table, (width, height), floor = Table(bump), (900, 420), 400
    bodies = [
        (table.table, _WOOD),
        (table.projectile, "#555555"),
        *((b, _COLOURS[y]) for b, y in table.blocks),
    ]

    def frame() -> Image.Image:
        image = Image.new("RGB", (width, height), "white")
        pen = ImageDraw.Draw(image)
        pen.rectangle((0, floor, width, height), "#cccccc")
        for body, colour in bodies:
            (shape,) = body.shapes
            assert isinstance(shape, pymunk.Poly)
            corners = [body.local_to_world(corner) / PIXEL for corner in shape.get_vertices()]
            pen.polygon([(width / 2 + x, floor - y) for x, y in corners], colour, "#333333")
        return image

    frames = [frame(), *(frame() for _ in zip(range(most_frames), table.run(stride), strict=False))]
    durations = [700, *[round(1000 * stride * STEP_SECONDS)] * (len(frames) - 2), 1200]
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    write_atomically(path, gif.getvalue())


def draw_scatter(stimuli: Sequence[Stimulus], ratings: np.ndarray, title: str, path: Path) -> None:
    figure = Figure(figsize=(5.2, 5.2), layout="constrained")
    axes = figure.subplots()
    means = np.stack([ratings, human_ratings(stimuli)]) @ np.arange(1, 8)
    axes.plot([1, 7], [1, 7], color="0.8", zorder=0)
    for complexity in dict.fromkeys(stimulus.complexity for stimulus in stimuli):
        label = printable(complexity or "all").replace("$", r"\$")
        axes.scatter(*means[:, [s.complexity == complexity for s in stimuli]], label=label, alpha=0.8)
    axes.set(xlabel="model's mean rating", ylabel="people's mean rating", aspect="equal")
    axes.legend(frameon=False)
    save_figure(figure, path, title)
