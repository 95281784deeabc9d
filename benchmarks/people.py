"""How far the regressors and the fits can be trusted, on simulated players.

    python benchmarks/people.py regressors GAME... [--frames 600]
    python benchmarks/people.py recovery FOLDER [--players 24]

Each player is saved in FOLDER, so the script resumes, and several copies can share the players between them.
"""

import io
import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure
from scipy.special import expit, logit

from ppl.files import write_atomically
from ppl.models.figures import save_figure
from ppl.models.vgdl import (
    Episode,
    Game,
    Learner,
    Policy,
    Recording,
    bundled_games,
    learn,
    load_game,
    write_advice,
)
from ppl.models.vgdl import regressors as rows_of
from ppl.models.vgdl.agent.match import Limits, Match
from ppl.models.vgdl.agent.policy import key_odds
from ppl.models.vgdl.native.compiling import configure_jax
from ppl.models.vgdl.people.fitting import (
    PARAMETERS,
    VARIANTS,
    Choices,
    choices_in,
    fit_choices,
    preferred_variant,
)
from ppl.models.vgdl.syntax.disguise import disguise

app = typer.Typer()
LONGER = "vault", "orchard", "quarry"


@app.command()
def regressors(games: list[str], frames: int = 600, seeds: int = 2) -> None:
    """On the first frames of our agent's play of each game."""
    configure_jax(one_core=True)
    print(
        "| game | frames | surprise | update | entropy | frames a CPU second | first quarter | last quarter |"
    )
    for number, game in enumerate(map(load_game, games[:1] + games)):
        episodes: list[Episode] = []
        learn(game, max_frames=frames, lives=2, on_episode=episodes.append)
        series, costs = [], []
        for seed in range(seeds):
            rows, times = [], [time.process_time()]
            for row in itertools.islice(rows_of(Recording(episodes), seed), frames if number else 50):
                rows.append((row.surprise, row.update, row.entropy))
                times.append(time.process_time())
            series.append(np.array(rows))
            costs.append(np.diff(times))
        pairs = list(itertools.combinations(series, 2))
        agreement = [np.mean([np.corrcoef(a[:, n], b[:, n])[0, 1] for a, b in pairs]) for n in range(3)]
        cost = np.mean(costs, 0)
        speeds = [1 / part.mean() for part in (cost, *np.array_split(cost, 4)[::3])]
        cells = [game.name, len(cost), *(f"{r:.2f}" for r in agreement), *(f"{x:.0f}" for x in speeds)]
        if number:  # the first only compiles
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _drawn_policy(rng: np.random.Generator) -> Policy:
    raw = rng.normal([np.log(0.3), logit(0.15), np.log(0.7), 0.0], [0.6, 1.1, 0.9, 1.5])
    return Policy(*map(float, np.where([False, True, False, True], expit(raw), np.exp(raw))))


def _sittings(number: int, advised: bool) -> Iterator[tuple[Game, list[str], Limits]]:
    """Two levels of each bundled game with advice, or else longer at three of them without."""
    for game in (disguise(load_game(name), number) for name in (bundled_games() if advised else LONGER)):
        if advised:
            yield replace(game, levels=game.levels[:2]), [write_advice(game, seed=number)], Limits(2, 120, 2)
        else:
            yield game, [], Limits(2, 250, 1)


def _simulate(number: int, advised: bool, path: Path) -> None:
    """The worths are kept as the player had them, and as the fit works them out."""
    policy, own, refitted = _drawn_policy(np.random.default_rng(number)), [], []

    def planner(learner: Learner) -> int:
        own.append(learner.key_worths())
        return policy(learner)

    for sitting, (game, advice, limits) in enumerate(_sittings(number, advised)):
        episodes: list[Episode] = []
        seed = (
            1000 * (number + 1) + 100 * advised + sitting
        )  # or the sittings would share their draws of keys
        learner = Learner(seed, frames_per_key=limits.frames_per_key, advice=advice, planner=planner)
        Match(game, learner, limits, number).play(on_episode=episodes.append)
        refitted.append(choices_in(Recording(episodes, advice), seed=sitting))
    worths, keys = map(np.concatenate, zip(*refitted, strict=True))
    np.savez_compressed(
        file := io.BytesIO(), truth=list(vars(policy).values()), own=own, worths=worths, keys=keys
    )
    write_atomically(path, file.getvalue())


@app.command()
def recovery(out: Path, players: int = 24, first: int = 0, group: int = 6, fit: bool = True) -> None:
    """The fit's seed is never the player's, so it must allow for the luck of the player's own inference."""
    configure_jax(one_core=True)
    paths = [[out / f"{name}-{number}.npz" for name in ("unadvised", "advised")] for number in range(players)]
    for number, advised in itertools.product(range(first, players), (False, True)):
        if not paths[number][advised].exists():
            _simulate(number, advised, paths[number][advised])
    if not fit:
        return
    stored = [dict(np.load(advised)) for _, advised in paths]
    whole = [
        Choices(*(np.concatenate([np.load(p)[name] for p in own]) for name in Choices._fields))
        for own in paths
    ]
    truths, start = np.array([player["truth"] for player in stored]), time.process_time()
    fitted = fit_choices({str(number): own for number, own in enumerate(whole)}, compare=False)
    decisions, seconds = np.mean([len(own.keys) for own in whole]), time.process_time() - start
    print(f"{players} players of {decisions:.0f} decisions each; {seconds:.0f} CPU s.", *fitted.problems)
    print("| parameter | correlation | intervals that cover |")
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for name, truth, axes in zip(PARAMETERS, truths.T, figure.subplots(1, 4), strict=True):
        value, low, high = np.array([getattr(player, name) for player in fitted.players]).T
        print(
            f"| {name} | {np.corrcoef(truth, value)[0, 1]:.2f} | {((low <= truth) & (truth <= high)).sum()} |"
        )
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        axes.errorbar(truth, value, (value - low, high - value), fmt="o", markersize=3, linewidth=0.7)
        axes.set(xlabel=f"true {name}", ylabel="recovered" * (name == PARAMETERS[0]))
        axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, out / "recovery.png")

    # For each variant, the advised sittings' situations with keys drawn afresh from it.
    print("| true variant | preferred, in each group |")
    rng = np.random.default_rng(0)
    for name, used in VARIANTS.items():
        redrawn = {}
        for number, player in enumerate(stored):
            odds = key_odds(np.moveaxis(player["own"], 0, -1), *player["truth"] * used).T
            redrawn[str(number)] = Choices(
                player["worths"], (odds.cumsum(1)[:, :-1] < rng.random((len(odds), 1))).sum(1)
            )
        groups = [dict(list(redrawn.items())[n : n + group]) for n in range(0, players, group)]
        print(f"| {name} | {', '.join(str(preferred_variant(members)) for members in groups)} |", flush=True)


if __name__ == "__main__":
    app()
