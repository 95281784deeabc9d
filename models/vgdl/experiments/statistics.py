"""Summaries of an experiment's runs, and differences between its conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .designs import Design
from .store import StoredRun
from .trial import Outcome


class Estimate(NamedTuple):
    value: float
    low: float | None  # a 95% interval, which takes two runs in every cell, and some that differ
    high: float | None


class Effect(NamedTuple):
    condition: str
    against: str
    games: int
    nauc: Estimate
    lives_lost: Estimate
    frames_ratio: Estimate


class Comparison(NamedTuple):
    """Conditions that were all played on these games."""

    games: tuple[str, ...]
    conditions: list[str]


class Warned(NamedTuple):
    """Deaths by one colour in each run of our agent, by whether a message warned of it."""

    game: str
    color: str
    unwarned: list[int]
    warned: list[int]


def difference(cells: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Estimate:
    """The condition's coefficient in a least-squares fit with an intercept for each game.

    `cells` holds each game's values in the condition and out of it. The interval is Welch's, from the variance
    within cells. Runs that do not vary at all say nothing of how much others would, so they give no interval.
    """
    weights = np.array([len(ours) * len(theirs) / (len(ours) + len(theirs)) for ours, theirs in cells])
    value = float(np.average([np.mean(ours) - np.mean(theirs) for ours, theirs in cells], weights=weights))
    sizes = np.array([[len(values) for values in cell] for cell in cells])
    if sizes.min() < 2:
        return Estimate(value, None, None)
    variances = np.array([[np.var(values, ddof=1) for values in cell] for cell in cells])
    parts = (weights / weights.sum())[:, None] ** 2 * variances / sizes
    if parts.sum() < 1e-20:
        return Estimate(value, None, None)
    freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(parts.sum()))
    return Estimate(value, value - margin, value + margin)


def lives_to_levels(outcome: Outcome) -> list[float]:
    """The life in which each level was won, or infinity."""
    curve = outcome.curve
    return [
        next((life for life, won in enumerate(curve, start=1) if won > level), np.inf)
        for level in range(outcome.levels)
    ]


def _mean_length(lists: Sequence[Sequence[str] | None]) -> float | None:
    return None if None in lists else float(np.mean([len(items or ()) for items in lists]))


class Results:
    """An experiment's runs, by game and condition."""

    def __init__(self, design: Design, runs: Sequence[StoredRun]) -> None:
        self.design = design
        self.games = sorted({run.slot.game for run in runs}, key=str.lower)
        self.conditions = [name for name in design.conditions if any(r.slot.condition == name for r in runs)]
        self.runs = [run for name in self.conditions for run in runs if run.slot.condition == name]
        self.runs.sort(key=lambda run: (run.slot.game.lower(), run.slot.seed))

    def outcomes(self, condition: str, game: str | None = None) -> list[Outcome]:
        return [o for slot, _, o in self.runs if slot.condition == condition and game in (None, slot.game)]

    def values(self, measure: str, condition: str, game: str | None = None) -> list[float]:
        return [getattr(outcome, measure) for outcome in self.outcomes(condition, game)]

    def games_of(self, condition: str) -> tuple[str, ...]:
        return tuple(game for game in self.games if self.outcomes(condition, game))

    def comparisons(self) -> list[Comparison]:
        """Each set of games that some condition covers, the largest first, with all the conditions that do."""
        covered = {name: self.games_of(name) for name in self.conditions}
        return [
            Comparison(games, [name for name in self.conditions if set(games) <= set(covered[name])])
            for games in sorted(dict.fromkeys(covered.values()), key=len, reverse=True)
        ]

    def means(self, condition: str, games: Sequence[str]) -> dict[str, Any]:
        """With the same weight for every game. CPU time is left out where it may include a warm-up."""
        outcomes = [outcome for game in games for outcome in self.outcomes(condition, game)]
        finished = sum(outcome.levels_won == outcome.levels for outcome in outcomes)
        means = {
            measure: float(np.mean([np.mean(self.values(measure, condition, game)) for game in games]))
            for measure in ("nauc", "lives_lost", "levels_won", "cpu_seconds")
        }
        means["efficiency"] = float(
            np.median([np.median(self.values("efficiency", condition, game)) for game in games])
        )
        untimed = {"cpu_seconds": None} if any(o.compile_seconds is None for o in outcomes) else {}
        return {"games": len(games), "runs": len(outcomes), "finished": finished, **means, **untimed}

    def effect(self, condition: str, against: str, game: str | None = None) -> Effect | None:
        games = [name for name in self.games if game in (None, name)]
        games = [name for name in games if self.outcomes(condition, name) and self.outcomes(against, name)]

        def estimate(measure: str) -> Estimate:
            return difference(
                [(self.values(measure, condition, g), self.values(measure, against, g)) for g in games]
            )

        if not games:
            return None
        logs = [
            [np.log(np.maximum(self.values("frames", c, g), 1)) for c in (condition, against)] for g in games
        ]
        ratio = Estimate._make(None if log is None else float(np.exp(log)) for log in difference(logs))  # type: ignore[arg-type]
        return Effect(condition, against, len(games), estimate("nauc"), estimate("lives_lost"), ratio)

    def effects(self) -> list[Effect]:
        pairs = [*((name, self.conditions[0]) for name in self.conditions[1:]), *self.design.contrasts]
        return [effect for pair in dict.fromkeys(pairs) if (effect := self.effect(*pair))]

    def warnings(self) -> list[Warned]:
        table: dict[tuple[str, str], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for slot, configuration, outcome in self.runs:
            for color, deaths in outcome.deaths.items() if configuration.get("player") == "agent" else ():
                table[slot.game, color][color in outcome.warned].append(deaths)
        return [Warned(*key, *cells) for key, cells in table.items()]

    def teachers(self) -> Iterator[dict[str, Any]]:
        """For each condition and each of its teachers, means of what the agent made of them."""
        for condition in self.conditions:
            lists = [outcome.trust for outcome in self.outcomes(condition)]
            for place in range(max(map(len, lists))):
                rows = [trust[place] for trust in lists if place < len(trust)]
                rated = [row.reliability for row in rows if row.reliability is not None]
                yield {
                    "condition": condition,
                    "teacher": place + 1,
                    "runs": len(rows),
                    "rated": len(rated),
                    "reliability": float(np.mean(rated)) if rated else None,
                } | {
                    name: _mean_length([getattr(row, name) for row in rows])
                    for name in ("claims", "confirmed", "refuted", "untested")
                }

    def summary(self) -> dict[str, Any]:
        both = [(row.warned, row.unwarned) for row in self.warnings() if row.warned and row.unwarned]
        return {
            "conditions": {
                name: self.means(name, self.games_of(name)) | {"game_names": self.games_of(name)}
                for name in self.conditions
            },
            "comparisons": [
                {"games": games, "conditions": {name: self.means(name, games) for name in names}}
                for games, names in self.comparisons()
            ],
            "effects": [
                effect._asdict() | {name: getattr(effect, name)._asdict() for name in Effect._fields[3:]}
                for effect in self.effects()
            ],
            "deaths_when_warned": difference(both)._asdict() if both else None,
            "teachers": list(self.teachers()),
            "games": {
                game: {
                    name: self.means(name, [game]) for name in self.conditions if self.outcomes(name, game)
                }
                for game in self.games
            },
        }
