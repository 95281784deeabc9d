"""The jitted engine's speed against the interpreter's, on the same random keys."""

import functools
import math
import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ppl.errors import InputError

from ..native import device_named
from ..rules.grid import Action
from ..syntax.game import MAX_SPRITES, Game
from . import compiled
from .interpreter import interpreter_for
from .size import Size

_SEEDS_APART = 10_000  # each restart takes the next seed


def _cpu_seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    jax.block_until_ready(work())
    return time.process_time() - start


def measure_engine(
    game: Game, batch: int = 256, frames: int = 200, repeats: int = 5, on_gpu: bool = False
) -> dict[str, Any]:
    """Each of `batch` games plays `frames` frames of every level, and restarts when it ends.

    The interpreter plays one of those games in each repeat, and must reach the same score. With `on_gpu` a
    GPU plays them all too, and must reach the CPU's totals.
    """
    actions = np.random.default_rng(0).integers(len(Action), size=(batch, frames), dtype=np.int32)
    seeds = np.arange(batch, dtype=np.int32) * _SEEDS_APART
    engine_seconds = baseline_seconds = compile_seconds = gpu_seconds = 0.0
    for level in range(len(game.levels)):
        start = time.process_time()
        play = _batch_player(game.at(level), level, actions, seeds)
        warm_up = time.process_time() - start
        timings = []
        for repeat in range(repeats):
            lane, clock = repeat % batch, time.process_time()
            score = _interpret(game, level, actions[lane], int(seeds[lane]))
            timings.append((time.process_time() - clock, _cpu_seconds(play)))
            if repeat == 0 and score != int(play().score[lane]):
                raise AssertionError(f"the engine and the interpreter disagree on {game.name}, level {level}")
        baseline, engine = map(statistics.median, zip(*timings, strict=True))
        baseline_seconds, engine_seconds = baseline_seconds + baseline, engine_seconds + engine
        compile_seconds = max(compile_seconds, warm_up - engine)
        gpu_seconds += _time_on_gpu(play, game.name) if on_gpu else 0
    steps = frames * len(game.levels)
    return {
        "game": game.name,
        "dialect": game.dialect,
        "steps_per_cpu_second": batch * steps / engine_seconds,
        "baseline_steps_per_cpu_second": steps / baseline_seconds,
        "ratio": batch * baseline_seconds / engine_seconds,
        "compile_seconds": compile_seconds,
        "batch": batch,
    } | ({"gpu_steps_per_second": batch * steps / gpu_seconds} if on_gpu else {})


def _time_on_gpu(play: "functools.partial[compiled.Totals]", name: str) -> float:
    """Wall time, with one game to a thread."""
    size, *arguments = play.args
    one_game = functools.partial(compiled.play_batch, size, on_gpu=True)
    program, state, actions, seeds = jax.device_put(arguments, device_named("gpu"))
    run = functools.partial(
        jax.jit(jax.vmap(one_game, (None, None, 0, 0))), program, state, actions[:, None], seeds[:, None]
    )
    if not np.array_equal(np.squeeze(run(), -1), play()):
        raise AssertionError(f"the GPU and the CPU disagree on {name}")
    return min(timeit.repeat(lambda: jax.block_until_ready(run()), number=1, repeat=3))


def _batch_player(
    game: Game, level: int, actions: np.ndarray, seeds: np.ndarray
) -> "functools.partial[compiled.Totals]":
    """A warm function that plays the batch, in the smallest size class that does not overflow."""

    def player(size: Size) -> "functools.partial[compiled.Totals]":
        state = compiled.start(size, program, compiled.level_scene(game, level, size), np.int32(0))
        return functools.partial(compiled.play_batch, size, program, state, actions, seeds)

    size, program = compiled.level_size(game, level), compiled.compile_game(game)
    while np.any(player(size)().overflowed):
        if size.rows >= MAX_SPRITES:
            raise InputError(
                f"{game.name}, level {level}: the game passed the limit of {MAX_SPRITES:,} sprites"
            )
        size = size._replace(rows=4 * size.rows)
    return player(size)


def _interpret(game: Game, level: int, actions: np.ndarray, seed: int) -> int:
    episode, score = interpreter_for(game, level, seed), 0
    for action in actions.tolist():
        episode.step(action)
        if episode.won or episode.lost:
            score += math.floor(episode.score)
            episode = interpreter_for(game, level, episode.seed + 1)
    return score + math.floor(episode.score)
