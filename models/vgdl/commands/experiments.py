"""`ppl experiment` and `ppl chain`."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppl.errors import InputError
from ppl.models.options import Json, Lm, LmDeviceMap, LmDtype, LmServer, Seed, printable

from .options import (
    INTERRUPTED,
    Dialect,
    Exploration,
    GameName,
    Moves,
    Particles,
    Planner,
    Preset,
    PriorFile,
    variant_of,
)

if TYPE_CHECKING:
    from ..experiments.study import Tally


def _option(panel: str, text: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **details)


def _folder(text: str, *names: str) -> Any:
    return _option("Games and messages", text, *names, metavar="DIR")


LimitsFile = Annotated[
    Path | None, _option("Limits", "A CSV file of each game's limits.", "--limits", metavar="FILE")
]
Lives = Annotated[int | None, _option("Limits", "For every game. By default 15, or 2 in a chain.")]
MaxFrames = Annotated[int | None, _option("Limits", "For every game. By default 3000.")]
FramesPerKey = Annotated[int | None, _option("Limits", "For every game. By default 4.")]
Generations = Annotated[int, typer.Option(min=1, max=200, help="The agents in a chain.")]
Predecessors = Annotated[
    int, typer.Option(min=1, max=5, help="How many earlier agents' messages each reads.")
]


def experiment(
    name: Annotated[
        str, typer.Argument(help="experience, advice, ablation, generations, trust or transfer.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the runs and the report. By default out/NAME.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=10_000, help="Runs of each game and condition.")] = 5,
    condition: Annotated[list[str] | None, typer.Option(help="Run only this condition. Repeatable.")] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="Also run oracle, dqn, random, lm or lm-human. Repeatable.")
    ] = None,
    game: Annotated[
        list[str] | None, _option("Games and messages", "A name or a folder. Repeatable. By default, all.")
    ] = None,
    release: Annotated[Path | None, _folder("A checkout of the authors' release.")] = None,
    games: Annotated[Path | None, _folder("A folder of games, or of their folders.")] = None,
    human_messages: Annotated[Path | None, _folder("People's messages, as GAME_N.txt.")] = None,
    model_messages: Annotated[Path | None, _folder("A model's messages, as GAME_N.txt.")] = None,
    play: Annotated[list[Path] | None, _folder("People's episodes, from `ppl play`. Repeatable.")] = None,
    dialect: Dialect = None,
    limits_file: LimitsFile = None,
    lives: Lives = None,
    max_frames: MaxFrames = None,
    frames_per_key: FramesPerKey = None,
    generations: Generations = 10,
    predecessors: Predecessors = 1,
    preset: Preset = "default",
    prior: PriorFile = None,
    particles: Particles = None,
    moves: Moves = None,
    exploration: Exploration = None,
    planner: Planner = None,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    workers: Annotated[
        int | None,
        _option("Running", "Local processes. By default one a core, or one with a local --lm.", min=1),
    ] = None,
    scheduler: Annotated[str | None, _option("Running", "A Dask scheduler.", metavar="ADDRESS")] = None,
    reuse: Annotated[
        list[Path] | None, _option("Running", "Copy identical runs from here. Repeatable.", metavar="DIR")
    ] = None,
    report_only: Annotated[
        bool, _option("Running", "Play nothing, and report on the runs that there are.", "--report-only")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run one of the paper's experiments, or carry on with it, and write a report."""
    import joblib

    from ..experiments import store
    from ..experiments.designs import Settings
    from ..experiments.materials import Sources
    from ..experiments.study import Tally, conduct, limits_for, prepared
    from ..experiments.trial import model_named
    from ..experiments.workers import DaskWorkers, LocalWorkers

    model = model_named(lm, lm_dtype, lm_device_map, lm_server)
    settings, folder = Settings(name, preset, model, generations, predecessors), out or Path("out", name)
    if report_only:
        store.load_settings(folder, name)
        outcomes = {run.slot: run.outcome for run in store.load_runs(folder)}
        _report(folder, name, Tally(outcomes, reused=len(outcomes)), as_json)
        return
    for other in reuse or ():
        _check_reusable(other)
    variant = variant_of(preset, prior, particles, moves, exploration, planner)
    limits = limits_for(settings, lives, max_frames, frames_per_key)
    sources = Sources(
        game or (), release, games, human_messages, model_messages, play or (), limits_file, limits, dialect
    )
    with prepared(folder, settings, sources, range(seeds), variant, condition or [], baseline or []) as jobs:
        count = workers or (1 if lm and not lm_server else joblib.cpu_count())
        tally = conduct(
            jobs, folder, DaskWorkers(scheduler) if scheduler else LocalWorkers(count), reuse or ()
        )
        _report(folder, name, tally, as_json)
    _exit(tally)


def chain(
    game: GameName,
    generations: Generations = 10,
    predecessors: Predecessors = 1,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for the runs, the plot and a report.")
    ] = None,
    dialect: Dialect = None,
    limits_file: LimitsFile = None,
    lives: Lives = None,
    max_frames: MaxFrames = None,
    frames_per_key: FramesPerKey = None,
    preset: Preset = "default",
    prior: PriorFile = None,
    particles: Particles = None,
    moves: Moves = None,
    exploration: Exploration = None,
    planner: Planner = None,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    as_json: Json = False,
) -> None:
    """Pass advice down a chain of fresh agents, each of which has two lives."""
    from ..experiments.designs import Settings
    from ..experiments.materials import Sources
    from ..experiments.report import write_report
    from ..experiments.study import conduct, limits_for, prepared, say
    from ..experiments.trial import model_named
    from ..experiments.workers import LocalWorkers

    model = model_named(lm, lm_dtype, lm_device_map, lm_server)
    settings = Settings("generations", preset, model, generations, predecessors)
    variant = variant_of(preset, prior, particles, moves, exploration, planner)
    limits = limits_for(settings, lives, max_frames, frames_per_key)
    sources = Sources([game], limits_file=limits_file, limits=limits, dialect=dialect)
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        with prepared(folder, settings, sources, range(seed, seed + 1), variant) as jobs:
            tally = conduct(jobs, folder, LocalWorkers(1))
    for number, outcome in enumerate(tally.outcomes.values(), start=1):
        measures = {name: getattr(outcome, name) for name in ("levels", "levels_won", "lives_lost", "nauc")}
        bar = "#" * outcome.levels_won + "." * (outcome.levels - outcome.levels_won)
        text = (
            f"generation {number:<3} {bar}  won {outcome.levels_won} of {outcome.levels} levels,"
            f" lives lost: {outcome.lives_lost}\n    {printable(outcome.written)}"
        )
        print(json.dumps({"generation": number, **measures, "advice": outcome.written}) if as_json else text)
    if out:
        say(f"The plot and the messages are in {write_report(out, settings.experiment, tally.failures)[0]}")
    _exit(tally)


def _check_reusable(folder: Path) -> None:
    from ..experiments.provenance import alike, describe, made_by
    from ..experiments.store import load_runs
    from ..experiments.study import say

    if not (runs := load_runs(folder)) and not (folder / "experiment.json").exists():
        raise InputError(f"{folder} is not an experiment's folder: it has no runs")
    if unlike := [run.outcome.made_by for run in runs if not alike(run.outcome.made_by, made_by())]:
        say(f"{len(unlike)} runs in {folder} are not reused, since they are by {describe(unlike[0])}")


def _report(folder: Path, experiment: str, tally: "Tally", as_json: bool) -> None:
    from ..experiments.provenance import alike, describe, made_by
    from ..experiments.report import format_estimate, write_report
    from ..experiments.study import say

    page, summary = write_report(folder, experiment, tally.failures)
    if not alike(summary["made_by"], made_by()):
        say(
            f"These runs are by {describe(summary['made_by'])}. To measure this version, choose another folder."
        )
    counts = {"runs": tally.settled, "reused": tally.reused, "failed": len(tally.failures)}
    if as_json:
        print(json.dumps({**counts, "report": str(page), "effects": summary["effects"]}))
        return
    for comparison in summary["comparisons"]:
        print(printable(f"On {', '.join(comparison['games'])}:"))
        for name, row in comparison["conditions"].items():
            print(
                f"  {name:15} {row['runs']:4} runs   nAUC {row['nauc']:.3f}   lives lost {row['lives_lost']:.2f}"
                f"   efficiency {row['efficiency']:.2g}"
            )
    for row in summary["effects"]:
        nauc, lives = format_estimate(row["nauc"], 3), format_estimate(row["lives_lost"], 2)
        games = f"{row['games']} {'game' if row['games'] == 1 else 'games'}"
        measures = (
            f"nAUC {nauc}, lives lost {lives}, ratio of frames {format_estimate(row['frames_ratio'], 2, '')}"
        )
        print(f"{row['condition']} against {row['against']}, on {games}: {measures}")
    print(
        "{runs} runs, {reused} reused, {failed} failed.".format(**counts), f"Report: {printable(str(page))}"
    )


def _exit(tally: "Tally") -> None:
    if tally.interrupted or tally.failures or tally.lost_workers:
        raise typer.Exit(INTERRUPTED if tally.interrupted else 1)
