"""`ppl regressors` and `ppl fit`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ppl.errors import InputError
from ppl.models.folders import check_free, results_in
from ppl.models.options import Json, Overwrite, Seed, printable

from .options import (
    AdviceFiles,
    AdviceTexts,
    Exploration,
    Moves,
    Particles,
    PriorFile,
    configure_jax,
    variant_of,
)

if TYPE_CHECKING:
    from ..people.recordings import Recording

Episodes = Annotated[
    list[Path],
    typer.Argument(metavar="EPISODE...", help="Episode files in order, or folders with some below them."),
]
FramesPerKey = Annotated[int, typer.Option(help="The reaction time, for episodes whose header lacks it.")]


def _recordings(
    episodes: list[Path], advice: list[str] | None, files: list[Path] | None, frames_per_key: int
) -> "list[Recording]":
    from ..language.listening.reading import read_advice_file
    from ..people.recordings import load_recordings

    messages = [*(advice or ()), *map(read_advice_file, files or ())]
    return load_recordings(episodes, messages or None, frames_per_key)


def _announce(recording: "Recording") -> None:
    frames = sum(len(episode.frames) for episode in recording.episodes)
    told = f"{len(recording.advice)} message{'s' * (len(recording.advice) != 1)} heard"
    print(
        printable(f"{recording.player}, {recording.episodes[0].game}: {frames:,} frames, {told}"),
        file=sys.stderr,
    )


def regressors(
    episodes: Episodes,
    seed: Seed = 0,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Also writes FILE_events.tsv, its JSON, and FILE.png."),
    ] = None,
    advice: AdviceTexts = None,
    advice_file: AdviceFiles = None,
    frames_per_key: FramesPerKey = 4,
    temperature: Annotated[float, typer.Option(help="Of the choice of keys.")] = 0.3,
    lapse: Annotated[float, typer.Option(min=1e-9, help="The probability of a key at random.")] = 0.05,
    exploration_weight: Annotated[float, typer.Option(help="Where winning has 1.")] = 0.5,
    advice_weight: Annotated[float, typer.Option(help="From 0, which ignores it, to 1.")] = 1.0,
    prior: PriorFile = None,
    particles: Particles = None,
    moves: Moves = None,
    exploration: Exploration = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Surprise, belief update, entropy and the probability of the key, for each frame of someone's play."""
    configure_jax()
    from ppl.models.tables import table_text

    from ..agent.policy import Policy
    from ..people import series
    from ..views.series import companions, save_regressors

    policy = Policy(temperature, lapse, exploration_weight, advice_weight)
    variant = variant_of("default", prior, particles, moves, exploration)
    recordings = _recordings(episodes, advice, advice_file, frames_per_key)
    if out:
        if out.suffix.lower() != ".csv":
            raise InputError(f"{out}: the name of the table must end in .csv")
        numbers = range(1, len(recordings) + 1) if len(recordings) > 1 else [None]
        check_free([out, *(path for number in numbers for path in companions(out, number))], overwrite)
    tables: list[list[series.Row]] = []
    for recording in recordings:
        _announce(recording)
        tables.append([])
        for row in series.regressors(recording, seed, policy, **vars(variant)):
            tables[-1].append(row)
            if as_json:
                print(json.dumps(row._asdict()))
    if out:
        save_regressors(tables, out)
        print(printable(f"Saved {out}, with the events and a figure beside it"), file=sys.stderr)
    elif not as_json:
        print(
            table_text(series.Row._fields, (row for rows in tables for row in rows)).replace("\r\n", "\n"),
            end="",
        )


def fit(
    episodes: Episodes,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for fit.json and fit.png.")
    ] = None,
    advice: AdviceTexts = None,
    advice_file: AdviceFiles = None,
    frames_per_key: FramesPerKey = 4,
    compare: Annotated[
        bool, typer.Option(help="Compare variants of the model by held-out likelihood.")
    ] = True,
    replays: Annotated[
        int,
        typer.Option(
            min=1,
            max=100,
            help="Learners that replay each sitting. One is quicker, but overstates the lapse.",
        ),
    ] = 3,
    prior: PriorFile = None,
    particles: Particles = None,
    moves: Moves = None,
    exploration: Exploration = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Fit players' temperature, lapse rate, and weights on exploring and on advice."""
    configure_jax()
    from ppl.files import write_atomically
    from ppl.models.figures import save_figure

    from ..people.fitting import fit_players
    from ..views import fits

    variant = variant_of("default", prior, particles, moves, exploration)
    recordings = _recordings(episodes, advice, advice_file, frames_per_key)
    with results_in(out, ("fit.json", "fit.png"), overwrite) as folder:
        fitted = fit_players(recordings, seed, compare, _announce, replays, **vars(variant))
        record = fits.fit_as_json(fitted)
        if folder:
            stored = {"format": fits.FORMAT, "version": fits.VERSION, **record}
            write_atomically(folder / "fit.json", json.dumps(stored, indent=1) + "\n")
            save_figure(fits.plot_fit(fitted), folder / "fit.png")
    print(json.dumps(record) if as_json else fits.fit_text(fitted))
