"""Keeping the games whose every level the oracle wins, and random keys rarely do."""

from dataclasses import replace

import numpy as np

from ppl.errors import InputError

from ..agent.goals import IDLE
from ..agent.match import Limits, Progress
from ..agent.run import Run
from ..engine import compiled
from ..rules.dialects import COLAS
from ..rules.grid import Action
from ..syntax.game import Game
from .levels import draw_level, mapping_of
from .themes import THEMES, draw_rules

FRAMES = 500  # that the oracle, and random keys, have for a level
RANDOM_TRIES, RARELY = 64, 0.1
LEVEL_COUNTS = (1, 2, 3, 4, 6)
MAX_LEVELS, MAX_DRAWS = 20, 5000


class _GaveUp(Exception):
    pass


def random_win_rate(game: Game, rng: np.random.Generator) -> float:
    """The share of episodes won on the first level. It is 1 if the sprite table overflows."""
    scored = replace(
        game,
        rules=tuple(replace(rule, score=0) for rule in game.rules),
        endings=tuple(replace(ending, score=int(ending.win)) for ending in game.endings),
    )
    size, program = compiled.level_size(game, 0), compiled.compile_game(scored)
    start = compiled.start(size, program, compiled.level_scene(game, 0, size), np.int32(0))
    actions = np.zeros((RANDOM_TRIES, FRAMES), np.int32)
    actions[:, ::4] = rng.integers(len(Action), size=(RANDOM_TRIES, FRAMES // 4))
    seeds = rng.integers(2**30, size=RANDOM_TRIES, dtype=np.int32)
    wins, ended, overflowed = map(np.asarray, compiled.play_batch(size, program, start, actions, seeds))
    return 1.0 if overflowed.any() else float(wins.sum() / np.maximum(ended, 1).sum())


def _oracle_wins(game: Game, seed: int) -> bool:
    waits = any(ending.win and not ending.types for ending in game.endings)
    idle_since = 0

    def watch(progress: Progress) -> None:
        nonlocal idle_since
        idle_since = idle_since if progress.goal == IDLE.text else progress.observation.time
        if progress.observation.time - idle_since > 20 and not waits:
            raise _GaveUp

    try:
        return Run(game, Limits(1, FRAMES), seed, oracle=True).play(watch).levels_won == 1
    except (_GaveUp, InputError):
        return False


def _is_fair(game: Game, rng: np.random.Generator) -> bool:
    seeds = rng.integers(2**31, size=2).tolist()
    return random_win_rate(game, rng) <= RARELY and all(_oracle_wins(game, seed) for seed in seeds)


def generate_game(
    seed: int = 0, *, theme: str | None = None, levels: int | None = None, dialect: str = COLAS.name
) -> Game:
    """A new game. Unless they are given, the theme and the number of levels go round with the seed."""
    theme = list(THEMES)[seed % len(THEMES)] if theme is None else theme.lower()
    levels = LEVEL_COUNTS[seed % len(LEVEL_COUNTS)] if levels is None else levels
    if theme not in THEMES:
        raise InputError(f"unknown theme {theme!r}; expected one of {', '.join(THEMES)}")
    if not 1 <= levels <= MAX_LEVELS:
        raise InputError(f"levels must be from 1 to {MAX_LEVELS}, not {levels}")
    rng = np.random.default_rng([seed % 2**32, 4])
    for _ in range(MAX_DRAWS):
        drawn, names = draw_rules(rng, theme, levels, dialect)
        games = [replace(game, name=f"{theme}{seed}", mapping=mapping_of(names)) for game in drawn]
        kept: list[tuple[str, ...]] = []
        failures = 0
        while len(kept) < levels and failures <= 2 * len(kept):
            level = draw_level(rng, game := games[len(kept)], names, theme)
            if _is_fair(replace(game, levels=(level,)), rng):
                kept.append(level)
            else:
                failures += 1
        if len(kept) == levels:
            return replace(games[0], levels=tuple(kept), by_level=tuple(games) * (len(set(games)) > 1))
    raise InputError(f"none of {MAX_DRAWS} draws was worth playing; try another seed")
