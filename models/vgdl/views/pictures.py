"""Pictures of play: a film of a run, and its learning curve."""

import io
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ppl.files import write_atomically

from ..agent.match import Progress, Record
from ..engine.observation import Observation
from ..rules.grid import CELL
from ..syntax.colors import rgb
from .layers import Sightings, layers_of

MAX_STILLS = 400
WIDTH, BANNER = 480, 44
FLOOR, PAPER, INK = (226, 226, 222), (250, 250, 248), (30, 30, 35)


def draw_board(observation: Observation, scale: int, movers: Collection[str] = ()) -> Image.Image:
    """`scale` pixels to a cell. The avatar has a dot, and a covered sprite shows as a chip in its corner."""
    width, height = observation.shape
    image = Image.new("RGB", (width * scale, height * scale), FLOOR)
    pen, layers = ImageDraw.Draw(image), layers_of(observation, movers)
    for sprite, chip in [*((sprite, 0) for sprite, _ in layers), *(layer for layer in layers if layer.chip)]:
        x, y = (int(coordinate[sprite]) * scale // CELL for coordinate in (observation.x, observation.y))
        size = max(scale // 3, 1) if chip else scale
        if chip:
            x, y = x + (chip - 1) % 2 * (scale - size), y + (chip - 1) // 2 % 2 * (scale - size)
        pen.rectangle((x, y, x + size - 1, y + size - 1), rgb(observation.colors[sprite]))
        if observation.ids[sprite] == observation.avatar:
            pen.circle((x + scale / 2 - 0.5, y + scale / 2 - 0.5), scale / 5, PAPER)
    return image


class Film:
    """Collects a run's progress, and thins it out so that it never holds more than a few hundred stills."""

    def __init__(self) -> None:
        self._stills: list[Progress] = []
        self._seen, self._stride, self._sightings = 0, 1, Sightings()

    def add(self, progress: Progress) -> None:
        self._seen += 1
        self._sightings.add(progress.observation)
        if self._seen % self._stride == 0 or progress.observation.over:
            self._stills.append(progress)
        if len(self._stills) > MAX_STILLS:
            self._stills, self._stride = self._stills[1::2], 2 * self._stride

    def save(self, path: str | Path) -> None:
        """Write a GIF, if there is anything to show."""
        if not self._stills:
            return
        columns, rows = np.max([still.observation.shape for still in self._stills], axis=0).tolist()
        scale, font = max(WIDTH // max(columns, rows), 3), ImageFont.load_default(15)
        images = []
        for level, lives_lost, goal, observation in self._stills:
            image = Image.new("RGB", (max(WIDTH, columns * scale), rows * scale + BANNER), PAPER)
            board = draw_board(observation, scale, self._sightings.movers)
            image.paste(board, ((image.width - board.width) // 2, BANNER))
            ending = "won!" if observation.won else "lost" if observation.lost else "out of time"
            caption = f"level {level + 1}    life {lives_lost + 1}    frame {observation.time}"
            ImageDraw.Draw(image).text(
                (6, 3), f"{caption}\n{ending if observation.over else goal}", INK, font
            )
            images.append(image.quantize(64, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE))
        durations = [900 if still.observation.over else 120 for still in self._stills]
        file = io.BytesIO()
        images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
        write_atomically(path, file.getvalue())


def save_curve(result: Record, path: str | Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from ppl.models.figures import save_figure

    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(result.lives + 1), [0, *result.curve], marker="o", markersize=4)
    axes.set(xlabel="lives", ylabel="levels won", ylim=(-0.15, result.levels + 0.15))
    axes.spines[["top", "right"]].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    save_figure(figure, Path(path), f"{result.game}: nAUC {result.nauc:.2f}")
