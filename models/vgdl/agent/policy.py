"""A distribution over keys, for fitting people: the worth of each key to each motive, and a noisy choice by those."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl.errors import InputError

from ..perception.tracker import Tracker
from ..rules.grid import Action
from .board import Board
from .exploration import Exploration
from .goals import IDLE, Agenda, Scored
from .knowledge import Knowledge
from .means import Goal
from .objectives import WEIGHTS, Outlook, Waypoint
from .planner import BUDGET, SIGHT, WIN_BUDGET
from .routes import find_route, find_shove
from .tactics import Simulator

HORIZON, FUTURES = 12, 4  # frames, and rollouts for each key
FATAL = 3.0  # what a key that is sure to lose costs, where a wasted one costs 1
TRIED = 6  # of a motive's goals, for one that has a way to it
GRAIN = 4  # worths are rounded to a quarter


@dataclass(frozen=True)
class Policy:
    """How a player chooses keys. Passed as a `planner`, it simulates one."""

    temperature: float = 0.3
    lapse: float = 0.05  # the probability of a key at random
    exploration: float = 0.5  # the weight on finding out, where winning has 1
    advice: float = 1.0  # 0 ignores it, and 1 heeds it as our agent does

    def __post_init__(self) -> None:
        for name, most in (("temperature", 1000), ("lapse", 1), ("exploration", 1000), ("advice", 1)):
            if not isinstance(value := getattr(self, name), int | float) or not 0 <= value <= most:
                raise InputError(f"{name} must be from 0 to {most:,}, not {value!r}")
        if not self.temperature:
            raise InputError("temperature must be above 0")

    def __call__(self, learner: Any) -> Action:
        return Action(learner.rng.choice(len(Action), p=learner.key_probabilities(self)))


def key_odds(worths: Any, temperature: Any, lapse: Any, exploration: Any, advice: Any, xp: Any = np) -> Any:
    """`worths` ends in the axes [unadvised or advised, winning or exploring, key]. The others broadcast over keys."""
    alone, advised = (worths[..., n, 0, :] + exploration * worths[..., n, 1, :] for n in range(2))
    values = ((1 - advice) * alone + advice * advised) / temperature
    odds = xp.exp(values - values.max(-1, keepdims=True))
    return (1 - lapse) * odds / odds.sum(-1, keepdims=True) + lapse / len(Action)


class Appraiser:
    """Judges keys on boards that anyone's play led to, so it assumes nothing of what is pressed next."""

    def __init__(self, frames_per_key: int, exploration: Exploration) -> None:
        self._frames_per_key, self._exploration = frames_per_key, exploration
        self._routes: dict[Goal, tuple[Hashable, list[Waypoint]]] = {}
        self._pressed: tuple[tuple[int, int], int] | None = None
        self._stand = 0, 0

    def begin(self) -> None:
        self._routes, self._pressed = {}, None

    def note(self, key: Action) -> None:
        if key != Action.NOOP:
            self._pressed = self._stand, key

    def worths(self, knowledge: Knowledge, tracker: Tracker, restless: bool) -> np.ndarray:
        """[winning or exploring, key]. The best key has 0."""
        knowledge = replace(knowledge, odds=knowledge.odds.steadied())
        outlook = Outlook(knowledge, board := Board(knowledge.game, tracker), self._frames_per_key)
        for goal, (_, route) in self._routes.items():
            if (
                route
                and self._pressed == (route[0].stand, route[0].key)
                and board.position == route[0].arrive
            ):
                self._routes[goal] = self._layout(outlook) * (len(route) > 1), route[1:]
        self._stand, self._pressed = board.position, None
        agenda = Agenda(outlook, restless, self._exploration)
        winning = self._best(outlook, [entry for entry in agenda.ends() if entry[0] > 0])
        idle = None if outlook.calm else (IDLE, outlook.resting_place())
        worths = np.zeros((2, len(Action)))
        if aim := winning or idle:
            progress, peril = self._appraise(outlook, *aim)
            worths[0] = progress * bool(winning) - FATAL * peril
        if knowledge.may_shoot and tracker.clear_ahead():
            worths[1] = -1.0 * (np.arange(len(Action)) != Action.SHOOT)
        elif aim := self._best(outlook, agenda.worthwhile(agenda.probes())):
            worths[1] = self._appraise(outlook, *aim)[0]
        return np.round(GRAIN * (worths - worths.max(1, keepdims=True))) / GRAIN

    def _best(self, outlook: Outlook, scored: Iterable[Scored]) -> tuple[Goal, np.ndarray | Waypoint] | None:
        for _, goal in sorted(scored, key=lambda entry: -entry[0])[:TRIED]:
            shoved = outlook.aimed_at(goal) & outlook.board.among(goal.shove)
            route = find_shove(outlook, shoved) if goal.shove else []
            if route := route or (self._route(outlook, goal) if outlook.calm else []):
                return goal, route[0]
            if len(targets := outlook.targets(goal, reckless=True)):
                return goal, targets
            if route := self._route(outlook, goal):
                return goal, route[0]
        return None

    def _layout(self, outlook: Outlook) -> tuple[Any, ...]:
        board, knowledge = outlook.board, outlook.knowledge
        stills, reach = outlook.stills[board.kind], np.isfinite(outlook.careful_walk.from_start)
        arrays = board.kind[stills], board.cell[stills], knowledge.untested, reach
        return knowledge.game, *board.held.values(), *(array.tobytes() for array in arrays)

    def _route(self, outlook: Outlook, goal: Goal) -> list[Waypoint]:
        if goal.frees or not (goal.contacts or goal.clear):
            return []
        layout = self._layout(outlook)
        if self._routes.get(goal, [None])[0] != layout:
            decisive = outlook.calm and goal.clear and outlook.roles.must_go[list(goal.clear)].all()
            self._routes[goal] = layout, find_route(outlook, goal, WIN_BUDGET if decisive else BUDGET, 0)
        return self._routes[goal][1]

    def _appraise(self, outlook: Outlook, goal: Goal, way: np.ndarray | Waypoint) -> tuple[Any, Any]:
        """For each key, its progress in wasted keys, from 0 down to -2; and the share of futures in which it loses."""
        simulate = Simulator(outlook.board, *outlook.objective(goal, way), self._frames_per_key, SIGHT)
        keys, futures = np.repeat(np.arange(len(Action)), FUTURES), np.tile(np.arange(FUTURES), len(Action))
        depth = max(HORIZON // self._frames_per_key, 3)
        values = simulate(keys[:, None], depth * self._frames_per_key, futures, futures, num_keys=depth)[0]
        values = values.reshape(len(Action), FUTURES)
        lost = values < WEIGHTS.loss / 4
        means = np.where(lost.all(1), -np.inf, (values * ~lost).sum(1) / np.maximum((~lost).sum(1), 1))
        if lost.all():
            return np.zeros(len(Action)), lost.mean(1)
        gaps = means.max() - means
        real = gaps[np.isfinite(gaps) & (gaps > WEIGHTS.distance / 5)]
        return -np.minimum(gaps / (np.median(real) if len(real) else WEIGHTS.distance), 2), lost.mean(1)
