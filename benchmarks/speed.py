"""The game agent's speed beside that of another checkout, such as an earlier release.

python benchmarks/speed.py OTHER GAMES [--only engine --only start ...]

GAMES holds a folder for each of the ten games of Colas et al. Every measurement is made in a new process, on one
thread, for each checkout in turn, and with caches of its own.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import typer

HERE = Path(__file__).resolve().parents[1]


def ten_games(games):
    """Each with its limits."""
    from ppl.models.vgdl import load_game
    from ppl.models.vgdl.experiments.limits_file import read_limits

    folders = {path.name.lower(): path for path in games.iterdir()}
    limits = read_limits(HERE / "examples" / "paper_limits.csv")
    return [(load_game(folders[name]), row) for name, row in limits.items()]


def engine(games):
    from ppl.models.vgdl.engine.benchmark import measure_engine

    rates = [measure_engine(game, repeats=3)["steps_per_cpu_second"] for game, _ in ten_games(games)]
    return {"engine, median steps a CPU second": statistics.median(rates)}


def start(games):
    """The command's CPU time and peak memory, first with an empty cache."""
    figures = {}
    for case in ("empty cache", "new process"):
        command = [sys.executable, "-m", "ppl.models.cli", "learn", "vault", "--json"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        figures[f"ppl learn vault, {case}, CPU s"] = usage.ru_utime + usage.ru_stime
        figures[f"ppl learn vault, {case}, peak MB"] = usage.ru_maxrss / 1024
    return figures


def warm_cost(play):
    """Of a call, less what it spends compiling."""
    import jax

    compiling = []

    def note(event, seconds, **_):
        compiling.append(seconds * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(note)
    clock, result = time.process_time(), play()
    if sum(compiling) > 0.5:
        clock, result = time.process_time(), play()
    return time.process_time() - clock, result


def frames(games):
    from ppl.models.vgdl import learn, load_game

    learn(load_game("vault"))  # compiles
    costs = [warm_cost(partial(learn, game, **limits)) for game, limits in ten_games(games)]
    return {
        "ten games, CPU ms a frame": 1000 * sum(cost for cost, _ in costs) / sum(r.frames for _, r in costs),
        "ten games, lives lost": sum(result.lives_lost for _, result in costs),
        "ten games, levels won": sum(result.levels_won for _, result in costs),
    }


def scan_time(copies, steps, observe):
    """The least CPU time of a scan over random keys, and how many reached a copy still in play."""
    import jax

    from ppl.models.vgdl import load_game
    from ppl.models.vgdl.batched import BatchedGame

    batch = BatchedGame(load_game("orchard"))

    def step(state, keys):
        playing = ~(state.won | state.lost | state.cut_off | state.overflowed)
        state = batch.step(state, keys)
        seen = batch.observe(state)["board"][..., -1].argmax(1).sum() if observe else state.reward
        return state, (playing, seen)

    play = jax.jit(lambda state, keys: jax.lax.scan(step, state, keys)[1])
    state, keys = batch.reset(np.arange(copies)), np.random.default_rng(0).integers(6, size=(steps, copies))
    times = []
    for _ in range(6):
        clock = time.process_time()
        playing, _ = jax.block_until_ready(play(state, keys))
        times.append(time.process_time() - clock)
    return min(times), int(playing.sum())


def batches(games):
    rates = {}
    for title, observe in (("no observations", False), ("observations", True)):
        cpu, presses = scan_time(256, 100, observe)
        rates[f"256 copies, {title}, keys a CPU second"] = presses / cpu
    return rates


def cores(games):
    """As in a training loop: the copies start again when they end, and the state is handed on."""
    import jax

    from ppl.models.vgdl import load_game
    from ppl.models.vgdl.batched import BatchedGame

    batch, keys = (
        BatchedGame(load_game("orchard"), auto_reset=True),
        np.random.default_rng(0).integers(6, size=(1000, 512)),
    )
    play = jax.jit(
        lambda state: jax.lax.scan(lambda s, key: (batch.step(s, key), None), state, keys)[0],
        donate_argnums=0,
    )
    state, times = batch.reset(np.arange(512)), []
    for _ in range(9):
        cpu, wall = time.process_time(), time.perf_counter()
        state = jax.block_until_ready(play(state))
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    cpu, wall = np.median(times, 0)
    return {"512 copies, wall ms": 1000 * wall, "512 copies, CPU ms": 1000 * cpu}


def crowd(games):
    from ppl.models.vgdl import learn, parse_game

    rules = """BasicGame
    SpriteSet
        avatar > MovingAvatar color=BLUE
        moth > RandomNPC speed=0.2 color=RED
        gem > Immovable color=GOLD
        wall > Immovable color=GRAY
    InteractionSet
        avatar wall > stepBack
        moth wall > stepBack
        gem avatar > killSprite
    TerminationSet
        SpriteCounter stype=gem win=True
    LevelMapping
        A > avatar
        m > moth
        g > gem
        w > wall"""
    cells = (
        np.random.default_rng(0).permutation(list("Ag" + "m" * 500 + "." * (62 * 62 - 502))).reshape(62, 62)
    )
    game = parse_game(rules, ["\n".join(map("".join, np.pad(cells, 1, constant_values="w")))])
    cost, result = warm_cost(lambda: learn(game, lives=1, max_frames=40))
    return {"64 x 64 with 500 movers, CPU ms a frame": 1000 * cost / result.frames}


PARTS = {part.__name__: part for part in (engine, start, frames, batches, cores, crowd)}
ROUNDS = {"cores": 7}  # it lasts a second, so one round mostly measures the machine's other work


def measure(checkout, part, games, cache, threads=1):
    settings = {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(cache), "PJRT_NPROC": str(threads)}
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    command = [sys.executable, __file__, checkout, games, "--inside", part]
    return json.loads(
        subprocess.check_output(command, cwd=checkout, env=inherited | settings).splitlines()[-1]
    )


def main(
    other: Path, games: Path, only: list[str] = tuple(PARTS), inside: str = typer.Option("", hidden=True)
):
    if inside:
        from ppl.models.cli import vgdl

        vgdl.configure_jax()
        return print(json.dumps(PARTS[inside](games)))
    with tempfile.TemporaryDirectory() as caches:
        print(f"{'':50} {'other':>12} {'this':>12} {'this / other':>13}")
        for part in only:
            sides = [(other.resolve(), Path(caches, "other"), 1), (HERE, Path(caches, "this"), 1)]
            if part == "start":
                sides = [(checkout, cache / "empty", 1) for checkout, cache, _ in sides]
            elif part == "cores":
                sides = [(HERE, Path(caches, "this"), threads) for threads in (1, 2)]
                print("this checkout on one thread, and then on two:")
            rounds = [
                [measure(checkout, part, games.resolve(), *rest) for checkout, *rest in sides]
                for _ in range(ROUNDS.get(part, 1))
            ]
            before, after = (
                {name: statistics.median(run[name] for run in runs) for name in runs[0]}
                for runs in zip(*rounds, strict=True)
            )
            for name, old in before.items():
                print(
                    f"{name:50} {old:12,.1f} {after[name]:12,.1f} {after[name] / (old or np.nan):13.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    typer.run(main)
