"""A distribution over keys, for fitting people: the worth of each key to each motive, and a noisy choice by those."""

import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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
RIVALS = 3  # probes that a key may serve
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
    """`worths` begins with the axes [unadvised or advised, winning or exploring, key], and the result with the key."""
    alone, advised = (worths[n, 0] + exploration * worths[n, 1] for n in range(2))
    values = ((1 - advice) * alone + advice * advised) / temperature
    odds = xp.exp(values - values.max(0))
    return (1 - lapse) * odds / odds.sum(0) + lapse / len(Action)


class _Option(NamedTuple):
    score: float
    progress: np.ndarray  # by key
    peril: np.ndarray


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
        worths = np.zeros((2, len(Action)))
        if winning := next(self._options(outlook, (entry for entry in agenda.wins() if entry[0] > 0)), None):
            worths[0] = winning.progress - FATAL * winning.peril
        elif not outlook.calm:
            worths[0] = -FATAL * self._appraise(outlook, IDLE, outlook.resting_place())[1]
        inquiries = self._options(outlook, agenda.worthwhile(agenda.inquiries()))
        if knowledge.may_shoot and tracker.clear_ahead():
            worths[1] = -1.0 * (np.arange(len(Action)) != Action.SHOOT)
        elif rivals := list(itertools.islice(inquiries, RIVALS)):
            # A key is as good as the best goal that it serves, less what that falls short of the best of all.
            gaps = [(rivals[0].score - rival.score) / max(abs(rivals[0].score), 1e-6) for rival in rivals]
            worths[1] = np.max(
                [rival.progress - gap for rival, gap in zip(rivals, gaps, strict=True) if gap < 1], 0
            )
        return np.round(GRAIN * (worths - worths.max(1, keepdims=True))) / GRAIN

    def _options(self, outlook: Outlook, scored: Iterable[Scored]) -> Iterator[_Option]:
        """The goals that some key would bring nearer, best first. In a still world, waiting never does."""
        for score, goal in sorted(scored, key=lambda entry: -entry[0])[:TRIED]:
            if (way := self._way(outlook, goal)) is not None:
                option = _Option(score, *self._appraise(outlook, goal, way))
                if option.progress[Action.NOOP] < 0 or not outlook.calm:
                    yield option

    def _way(self, outlook: Outlook, goal: Goal) -> np.ndarray | Waypoint | None:
        route = (
            find_shove(outlook, outlook.aimed_at(goal) & outlook.board.among(goal.shove))
            if goal.shove
            else []
        )
        if route := route or (self._route(outlook, goal) if outlook.calm else []):
            return route[0]
        targets = outlook.targets(goal, reckless=True)
        return targets if len(targets) else next(iter(self._route(outlook, goal)), None)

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
