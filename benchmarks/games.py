"""Lives, time and memory of the game agent, with type names and colours shuffled.

    python benchmarks/games.py GAME... --out FOLDER [--limits FILE] [--seeds 5] [--oracle] [--beliefs] [--agree]

Each run is saved in FOLDER, so the script resumes, and several copies can share the games between them.
"""

import json
import resource
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from typing import Any

import typer
from beliefs import agreement, calibration, forecasts, plot_calibration, predictions

from ppl.files import write_atomically
from ppl.models.vgdl import Episode, Game, format_game, load_game
from ppl.models.vgdl.agent.match import Limits, Match
from ppl.models.vgdl.agent.run import Run
from ppl.models.vgdl.baselines.random_keys import RandomKeys
from ppl.models.vgdl.experiments.limits_file import read_limits
from ppl.models.vgdl.native.compiling import configure_jax
from ppl.models.vgdl.syntax.disguise import disguise

AUTHORS_SECONDS_A_FRAME = 2.6


def each_level(game: Game) -> list[Game]:
    return [replace(game.at(n), levels=(level,), by_level=()) for n, level in enumerate(game.levels)]


def fresh_play(game: Game, limits: Limits, seed: int) -> list[Episode]:
    """The oracle's and random keys', on every level."""
    episodes: list[Episode] = []
    short = replace(limits, lives=1, max_frames=min(limits.max_frames, 200))
    for level in each_level(game):
        Run(level, short, seed, oracle=True).play(on_episode=episodes.append)
        Match(level, RandomKeys(seed), short, seed).play(on_episode=episodes.append)
    return episodes


def measure(
    game: Game, limits: Limits, seed: int, oracle: bool, beliefs: bool, agree: bool
) -> dict[str, Any]:
    game = disguise(game, seed)
    if oracle:
        records = [
            Run(level, replace(limits, lives=1), seed, oracle=True).play() for level in each_level(game)
        ]
        return {"won": [record.levels_won for record in records]}
    run = Run(game, limits, seed)
    episodes: list[Episode] = []
    run.play(on_episode=episodes.append if agree else None)
    result = run.result()
    row = {
        name: getattr(result, name)
        for name in ("levels", "levels_won", "lives_lost", "frames", "cpu_seconds", "efficiency")
    }
    row |= {"attempts": result.attempts, "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}
    row["theory"] = format_game(result.theory)
    if beliefs and run.learner and result.beliefs:
        row["predictions"] = predictions(run.learner.mind, fresh_play(game, limits, seed + 1))
        row["forecasts"] = forecasts(run.learner.mind, result.beliefs, game)
    if agree:
        row["agreement"] = agreement(episodes, (20, 100, 500))
    return row


def line(name: str, rows: list[dict[str, Any]]) -> str:
    if "won" in rows[0]:
        attempts = [won for row in rows for won in row["won"]]
        return f"| {name} | {sum(attempts)}/{len(attempts)} |"
    finished = [row["levels_won"] == row["levels"] for row in rows]
    used = [row["lives_lost"] + done for row, done in zip(rows, finished, strict=True)]
    per_frame = sum(row["cpu_seconds"] for row in rows) / sum(row["frames"] for row in rows)
    right, events = (sum(row.get("predictions", (0, 0))[n] for row in rows) for n in (0, 1))
    cells = [
        f"{sum(finished)}/{len(rows)}",
        f"{median(used):g}",
        f"{max(used)}",
        f"{median(row['frames'] for row in rows):,.0f}",
        f"{median(row['efficiency'] for row in rows):.2g}",
        f"{median(row['cpu_seconds'] for row in rows):.1f}",
        f"{1000 * per_frame:.1f}",
        f"{AUTHORS_SECONDS_A_FRAME / per_frame:.0f}",
        f"{right / events:.2%} of {events:,}" if events else "",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def main(
    games: list[str],
    out: Path = typer.Option(),  # noqa: B008
    limits: Path | None = None,
    seeds: int = 5,
    first_seed: int = 100,
    max_frames: int = 3000,
    frames_per_key: int = 4,
    oracle: bool = False,
    beliefs: bool = False,
    agree: bool = False,
) -> None:
    configure_jax(one_core=True)
    loaded, known = [load_game(name) for name in games], read_limits(limits) if limits else {}
    results: dict[str, list[dict[str, Any]]] = {game.name: [] for game in loaded}
    for seed in range(first_seed, first_seed + seeds):
        for game in loaded:
            path = out / f"{'oracle' if oracle else 'learner'}-{game.name}-{seed}.json"
            if not path.exists():
                own = Limits(
                    **{"max_frames": max_frames, "frames_per_key": frames_per_key}
                    | known.get(game.name.lower(), {})
                )
                row = measure(game, own, seed, oracle, beliefs, agree)
                write_atomically(path, json.dumps(row))
            results[game.name].append(json.loads(path.read_text()))
    everything = [row for rows in results.values() for row in rows]
    columns = "finished | lives used, median | worst | frames | efficiency | CPU s, median | ms a frame"
    columns += " | times the authors' speed | predicted"
    print(f"| game | {'levels won' if oracle else columns} |")
    print("\n".join(line(name, rows) for name, rows in (results | {"all": everything}).items()))
    if not oracle:
        print(f"Peak memory: {max(row['peak_mb'] for row in everything):,.0f} MB")
    if beliefs:
        rules = [rule for row in everything for rule in row["forecasts"]]
        print(calibration(rules))
        plot_calibration(rules, out / "calibration.png")
    if agree:
        ranges = [statement[-1] for row in everything for statement in row["agreement"]]
        print(
            f"Five seeds agree within 0.15 on {mean(r <= 0.15 for r in ranges):.1%} of {len(ranges)} statements"
        )


if __name__ == "__main__":
    typer.run(main)
