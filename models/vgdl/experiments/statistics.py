"""Summaries of an experiment's runs, and differences between its conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .designs import Design
from .store import StoredRun
from .trial import Outcome

RESAMPLES = 4000


class Estimate(NamedTuple):
    value: float
    low: float | None  # a 95% interval, which takes two runs in every cell
    high: float | None


class Effect(NamedTuple):
    condition: str
    against: str
    games: int
    nauc: Estimate
    lives_lost: Estimate


class Warned(NamedTuple):
    """Deaths by one colour in each run of our agent, by whether a message warned of it."""

    game: str
    color: str
    unwarned: list[int]
    warned: list[int]


def difference(cells: Sequence[tuple[Sequence[float], Sequence[float]]]) -> Estimate:
    """The condition's coefficient in a least-squares fit with an intercept for each game.

    `cells` holds each game's values in the condition and out of it. The interval is from a bootstrap within
    cells. It draws n - 1 of a cell's n runs, since drawing n makes small cells look too certain.
    """
    weights = [len(ours) * len(theirs) / (len(ours) + len(theirs)) for ours, theirs in cells]
    value = float(np.average([np.mean(ours) - np.mean(theirs) for ours, theirs in cells], weights=weights))
    if any(len(values) < 2 for cell in cells for values in cell):
        return Estimate(value, None, None)
    rng = np.random.default_rng(0)

    def means(values: Sequence[float]) -> np.ndarray:
        return rng.choice(values, (RESAMPLES, len(values) - 1)).mean(axis=1)

    draws = np.average([means(ours) - means(theirs) for ours, theirs in cells], axis=0, weights=weights)
    return Estimate(value, *np.quantile(draws, [0.025, 0.975]).tolist())


def lives_to_levels(outcome: Outcome) -> list[float]:
    """The life in which each level was won, or infinity."""
    curve = outcome.curve
    return [
        next((life for life, won in enumerate(curve, start=1) if won > level), np.inf)
        for level in range(outcome.levels)
    ]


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

    def means(self, condition: str, game: str | None = None) -> dict[str, Any]:
        """Over one game, or else with the same weight for every game."""
        games = [name for name in self.games if game in (None, name) and self.outcomes(condition, name)]
        outcomes = self.outcomes(condition, game)
        finished = sum(outcome.levels_won == outcome.levels for outcome in outcomes)
        return {"games": len(games), "runs": len(outcomes), "finished": finished} | {
            measure: float(np.mean([np.mean(self.values(measure, condition, name)) for name in games]))
            for measure in ("nauc", "lives_lost", "levels_won", "cpu_seconds")
        }

    def effect(self, condition: str, against: str, game: str | None = None) -> Effect | None:
        games = [name for name in self.games if game in (None, name)]
        games = [name for name in games if self.outcomes(condition, name) and self.outcomes(against, name)]

        def estimate(measure: str) -> Estimate:
            return difference(
                [(self.values(measure, condition, g), self.values(measure, against, g)) for g in games]
            )

        return (
            Effect(condition, against, len(games), estimate("nauc"), estimate("lives_lost"))
            if games
            else None
        )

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
                yield {
                    "condition": condition,
                    "teacher": place + 1,
                    "reliability": float(np.mean([row.reliability for row in rows])),
                    "claims": float(np.mean([len(row.claims) for row in rows])),
                    "refuted": float(np.mean([len(row.refuted) for row in rows])),
                }

    def summary(self) -> dict[str, Any]:
        both = [(row.warned, row.unwarned) for row in self.warnings() if row.warned and row.unwarned]
        return {
            "conditions": {name: self.means(name) for name in self.conditions},
            "effects": [
                effect._asdict() | {"nauc": effect.nauc._asdict(), "lives_lost": effect.lives_lost._asdict()}
                for effect in self.effects()
            ],
            "deaths_when_warned": difference(both)._asdict() if both else None,
            "teachers": list(self.teachers()),
            "games": {
                game: {name: self.means(name, game) for name in self.conditions if self.outcomes(name, game)}
                for game in self.games
            },
        }
