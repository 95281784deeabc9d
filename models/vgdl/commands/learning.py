"""`ppl learn`, `infer`, `generate`, `games` and `bench engine`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppl.models.folders import check_writable, results_in
from ppl.models.options import (
    Json,
    Lm,
    LmDeviceMap,
    LmDtype,
    LmServer,
    Overwrite,
    Seed,
    load_language_model,
    printable,
)

from .options import (
    INTERRUPTED,
    AdviceFiles,
    AdviceTexts,
    Dialect,
    Exploration,
    GameName,
    Moves,
    Particles,
    Planner,
    Preset,
    PriorFile,
    configure_jax,
    open_game,
    variant_of,
)

if TYPE_CHECKING:
    from ..agent.run import Result, Run
    from ..views.results import RunFolder


def learn(
    game: GameName,
    dialect: Dialect = None,
    seed: Seed = 0,
    lives: Annotated[int, typer.Option(help="A life ends with a loss, or at the frame cap.")] = 15,
    max_frames: Annotated[int, typer.Option(help="The frame cap of one attempt at a level.")] = 3000,
    frames_per_key: Annotated[
        int, typer.Option(help="Reaction time: the frames that a key press takes.")
    ] = 4,
    preset: Preset = "default",
    prior: PriorFile = None,
    particles: Particles = None,
    moves: Moves = None,
    exploration: Exploration = None,
    planner: Planner = None,
    oracle: Annotated[bool, typer.Option("--oracle", help="Plan with the true rules.")] = False,
    advice: AdviceTexts = None,
    advice_file: AdviceFiles = None,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    language_likelihood: Annotated[bool, typer.Option(help="Count advice as evidence.")] = True,
    language_proposals: Annotated[bool, typer.Option(help="Let advice suggest rules to try.")] = True,
    out: Annotated[
        Path | None, typer.Option(help="A folder for episodes, a GIF and the inferred game.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn a video game by playing it."""
    loaded = open_game(game, dialect)
    configure_jax()
    from ..agent.match import Limits
    from ..agent.run import Run
    from ..language.listening.advice import Advice
    from ..language.listening.reading import read_advice_file
    from ..views.results import RunFolder, result_as_json
    from ..views.terminal import result_text

    messages = [*(advice or ()), *map(read_advice_file, advice_file or ())]
    told = Advice(
        messages,
        load_language_model(lm, lm_dtype, lm_device_map, lm_server),
        language_likelihood,
        language_proposals,
    )
    variant = variant_of(preset, prior, particles, moves, exploration, planner)
    run = Run(loaded, Limits(lives, max_frames, frames_per_key), seed, variant, oracle, told)
    with results_in(out, RunFolder.CONTENTS, overwrite, keep_partial=True) as folder:
        result, interrupted = _play(run, RunFolder(folder) if folder else None)
        report = json.dumps(result_as_json(result)) if as_json else result_text(result)
        if interrupted:
            if folder:
                kept = "; the earlier results are as they were" * (folder != out)
                print(printable(f"Stopped. The play so far is saved in {folder}{kept}"), file=sys.stderr)
            print(report)
            raise typer.Exit(INTERRUPTED)
    if out:
        print(printable(f"Saved in {out}"), file=sys.stderr)
    print(report)


def _play(run: "Run", folder: "RunFolder | None") -> tuple["Result", bool]:
    """The result, and whether Ctrl-C cut it short."""
    from ..views.terminal import LiveProgress

    interrupted = False
    with LiveProgress(len(run.game.levels), run.limits.lives) as display:

        def on_progress(progress: Any) -> None:
            display.update(progress)
            if folder:
                folder.film.add(progress)

        def on_episode(episode: Any) -> None:
            if folder:
                folder.add_episode(episode)
            display.note(episode)

        try:
            run.play(on_progress, on_episode)
        except KeyboardInterrupt:
            interrupted = True
        result = run.result()
    if folder:
        folder.finish(result)
    return result, interrupted


def infer(
    episodes: Annotated[list[Path], typer.Argument(help="Episode files, as `ppl learn --out` writes them.")],
    seed: Seed = 0,
    preset: Preset = "default",
    prior: PriorFile = None,
    particles: Particles = None,
    moves: Moves = None,
    advice: AdviceTexts = None,
    advice_file: AdviceFiles = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the inferred game.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Infer a game's rules from someone else's play."""
    configure_jax()
    from ..agent import run
    from ..language.listening.reading import read_advice_file
    from ..perception.episodes import load_episode
    from ..syntax.folder import files_of, save_game
    from ..syntax.printer import format_game
    from ..views.results import beliefs_as_json
    from ..views.terminal import beliefs_text

    variant = variant_of(preset, prior, particles, moves)
    messages = [*(advice or ()), *map(read_advice_file, advice_file or ())]
    loaded = [load_episode(path) for path in episodes]
    with results_in(out, files_of("inferred"), overwrite) as folder:
        beliefs = run.infer(
            loaded,
            seed=seed,
            preset=preset,
            prior=variant.prior,
            inference=variant.inference,
            advice=messages,
        )
        if folder:
            save_game(beliefs.game, folder)
    record = {"theory": format_game(beliefs.game), "beliefs": beliefs_as_json(beliefs)}
    print(json.dumps(record) if as_json else beliefs_text(beliefs))


def generate(
    out: Annotated[Path, typer.Option(help="Each game gets a folder of its own in this one.")],
    count: Annotated[int, typer.Option(min=1, max=10_000, help="The games have successive seeds.")] = 1,
    seed: Seed = 0,
    theme: Annotated[
        str | None,
        typer.Option(help="collect, shoot, push, portal, protect or survive; by default, each in turn."),
    ] = None,
    levels: Annotated[int | None, typer.Option(help="By default, from one to six.")] = None,
    dialect: Annotated[
        str, typer.Option(help="colas or empa, whose classes and effects are drawn.")
    ] = "colas",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw new games from the prior, and keep those that the oracle wins and random keys rarely do."""
    configure_jax()
    from ..generation.selection import generate_game
    from ..syntax.folder import files_of, save_game

    check_writable(out)
    for number in range(seed, seed + count):
        game = generate_game(number, theme=theme, levels=levels, dialect=dialect)
        folder = out / game.name
        with results_in(folder, files_of(game.name), overwrite) as draft:
            save_game(game, draft or folder)
        record = {"game": game.name, "folder": str(folder), "levels": len(game.levels)}
        print(json.dumps(record) if as_json else printable(str(folder)), flush=True)


def games() -> None:
    """List the bundled games."""
    from ..syntax.folder import bundled_games

    print("\n".join(bundled_games()))


def bench_engine(
    games: Annotated[
        list[str] | None, typer.Argument(metavar="GAME...", help="By default, the bundled games.")
    ] = None,
    batch: Annotated[int, typer.Option(min=1, max=65_536, help="Games played in one call.")] = 256,
    device: Annotated[str, typer.Option(help="With 'gpu', also play them there, and compare.")] = "cpu",
    dialect: Dialect = None,
    as_json: Json = False,
) -> None:
    """Steps per CPU second of the jitted game engine, against the plain interpreter."""
    from ..syntax.folder import bundled_games

    loaded = [open_game(name, dialect) for name in games or bundled_games()]
    from ..engine.benchmark import measure_engine
    from ..native import device_named

    if device == "cpu":
        configure_jax(cache=False)
    device_named(device)

    if not as_json:
        print(
            f"{'steps per CPU second':20} {'engine':>12} {'interpreter':>12} {'ratio':>7} {'compile, s':>11}"
        )
    for row in (measure_engine(game, batch, on_gpu=device == "gpu") for game in loaded):
        text = (
            f"{printable(row['game']):20} {row['steps_per_cpu_second']:12,.0f}"
            f" {row['baseline_steps_per_cpu_second']:12,.0f} {row['ratio']:7.0f} {row['compile_seconds']:11.1f}"
        )
        text += f"   GPU: {row['gpu_steps_per_second']:,.0f} a second" if device == "gpu" else ""
        print(json.dumps(row) if as_json else text, flush=True)
