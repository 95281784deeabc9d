"""Regressors as a table, as an events file in the style of BIDS, and as a figure."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ppl.files import write_atomically
from ppl.models.figures import save_figure
from ppl.models.tables import write_table

from ..people.series import Row
from ..syntax.game import FRAMES_PER_SECOND
from ..theory.bridge import PARTS

FORMAT, VERSION = "hearsay-regressors", 1
NOTABLE_UPDATE = 1.0  # nats
_COLUMNS = {
    "episode": "The attempt, from 0",
    "level": "The level, from 0",
    "frame": "The frame of the attempt, from 0",
    "action": "The key that led to the frame",
    "reward": "The change in score",
    "surprise": "Minus the log predictive probability of the frame, in nats",
    "update": "The KL divergence of the beliefs after the frame from those before it, in nats",
    **{f"update_{part}": f"The part of the update that is due to evidence about {part}" for part in PARTS},
    "entropy": "The summed entropies of each class, first rule and ending, in nats",
    "action_log_prob": "The log probability of the key, at a decision",
}
_TRIAL_TYPES = {
    "start": "An attempt began",
    "key": "A key took effect",
    "removal": "A sprite vanished",
    "birth": "A sprite appeared",
    "holding": "What the player holds changed",
    "reward": "The score changed",
    "won": "The level was won",
    "lost": "The level was lost",
    "cut_off": "The attempt reached the frame cap",
    "update": f"Beliefs changed by over {NOTABLE_UPDATE:g} nat",
}


def companions(table: Path, number: int | None) -> list[Path]:
    """The events, their description and the figure that go with a table. With several recordings, each has a number."""
    stem = table.stem if number is None else f"{table.stem}_run-{number}"
    return [table.with_name(stem + ending) for ending in ("_events.tsv", "_events.json", ".png")]


def save_regressors(series: Sequence[Sequence[Row]], table: Path) -> None:
    write_table(table, Row._fields, (row for rows in series for row in rows))
    for number, rows in enumerate(series, 1):
        events, description, picture = companions(table, number if len(series) > 1 else None)
        write_atomically(events, _events(rows))
        write_atomically(description, json.dumps(_description(rows[0]), indent=1) + "\n")
        save_figure(
            plot_regressors(rows),
            picture,
            " ".join(dict.fromkeys(filter(None, (rows[0].player, rows[0].game)))),
        )


def _events(rows: Sequence[Row]) -> str:
    lines = [("onset", "duration", "trial_type", *_COLUMNS)]
    for row in rows:
        values = [getattr(row, name) for name in _COLUMNS]
        cells = ["n/a" if x is None else f"{x:.6g}" if isinstance(x, float) else str(x) for x in values]
        kinds = ["key"] * (row.action not in (None, "noop")) + row.events.split()
        kinds += ["update"] * (row.update > NOTABLE_UPDATE)
        lines += [(f"{row.onset:.3f}", f"{1 / FRAMES_PER_SECOND:g}", kind, *cells) for kind in kinds]
    return "".join("\t".join(line) + "\n" for line in lines)


def _description(first: Row) -> dict[str, object]:
    return {
        "onset": {"Description": "From the first frame of the first attempt", "Units": "s"},
        "trial_type": {"Description": "What happened", "Levels": _TRIAL_TYPES},
        **{name: {"Description": text} for name, text in _COLUMNS.items()},
        "Hearsay": {
            "format": FORMAT,
            "version": VERSION,
            "player": first.player,
            "game": first.game,
            "start": first.time,
        },
    }


def plot_regressors(rows: Sequence[Row]) -> Figure:
    """One recording's series, under its events."""
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    events, surprise, update, entropy, keys = panels = figure.subplots(
        5, sharex=True, height_ratios=(1.3, 1, 1, 1, 1)
    )
    onset = np.array([row.onset for row in rows])
    kinds = [kind for kind in _TRIAL_TYPES if any(kind in row.events.split() for row in rows)]
    events.eventplot(
        [[r.onset for r in rows if kind in r.events.split()] for kind in kinds], linelengths=0.7, color="0.2"
    )
    events.set(yticks=range(len(kinds)), yticklabels=kinds, ylim=(len(kinds) - 0.5, -0.5))
    surprise.vlines(onset, 0, [row.surprise for row in rows], color="0.2", linewidth=1)
    tops = np.cumsum(
        [[0] * len(rows), *([getattr(row, f"update_{part}") for row in rows] for part in PARTS)], 0
    )
    for number, part in enumerate(PARTS):
        update.vlines(onset, *tops[number : number + 2], color=f"C{number}", linewidth=1.5, label=part)
    update.legend(loc="upper right", ncols=len(PARTS), frameon=False, fontsize=8)
    entropy.step(onset, [row.entropy for row in rows], where="post", color="0.2", linewidth=1)
    keys.plot(onset, np.array([row.action_log_prob for row in rows], float), ".", color="0.2", markersize=3)
    for axes, label in zip(panels[1:], ("surprise", "update", "entropy", "log P(key)"), strict=True):
        axes.set_ylabel(f"{label}, nats")
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        for row in (row for row in rows if not row.frame):
            axes.axvline(row.onset, color="0.85", linewidth=0.8, zorder=0)
    keys.set_xlabel("seconds")
    return figure
