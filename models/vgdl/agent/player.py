"""The agent: it sees observations, and presses keys."""

from collections.abc import Callable
from typing import Protocol

from ..engine.observation import Observation
from ..language.listening.advice import HeardAdvice
from ..language.listening.trust import trust_in
from ..perception.tracker import Tracker
from ..rules.grid import ARROWS, Action
from ..syntax.game import Game
from ..theory.theorist import Theorist
from .board import Board
from .goals import GIVE_UP, IDLE, PATIENCE
from .knowledge import Knowledge, certainty, knowledge_of
from .means import Goal
from .recommendations import SETBACKS_TO_DOUBT, recommendations_from


class Planning(Protocol):
    goal: Goal

    def begin(self, timeouts: int) -> None: ...

    def choose(self, knowledge: Knowledge, board: Board) -> Action: ...

    def go_on(self, game: Game, tracker: Tracker) -> Action | None:
        """A key that needs no thought, if there is one."""


class Oracle:
    """Stands in for the theorist: it is told the rules, but sees no more of the board."""

    def __init__(self, game: Game, level: Callable[[], int] = lambda: 0) -> None:
        """`level` gives the number of the one that is beginning."""
        self._whole, self._level = game, level
        self.game, self.tracker = game, Tracker(game.vocabulary.dialect)

    def begin(self, observation: Observation, level: int | None = None) -> None:
        self.game = self._whole.at(self._level())
        self.tracker.begin(observation)

    def observe(self, action: Action, observation: Observation) -> None:
        self.tracker.advance(action, observation)

    def think(self) -> None:
        pass


class Agent:
    def __init__(self, mind: Theorist | Oracle, planner: Planning, heard: HeardAdvice | None = None) -> None:
        self.mind, self.planner, self.heard = mind, planner, heard
        self._timeouts = self._setbacks = self._num_colors = 0
        self._doubting, self._way_back = False, Action.NOOP

    @property
    def goal(self) -> str:
        return self.planner.goal.text

    @property
    def is_restless(self) -> bool:
        return self._timeouts > 0

    def begin(self, observation: Observation, level: int | None = None) -> None:
        self.mind.begin(observation, level)
        self.planner.begin(self._timeouts)
        self._doubting |= self._timeouts > 0 or self._setbacks >= SETBACKS_TO_DOUBT

    def observe(self, action: Action, observation: Observation) -> None:
        if action in ARROWS and self.mind.tracker.observation.avatar is not None:
            self._way_back = ARROWS[ARROWS.index(action) ^ 1]  # should it have walked off the board
        self.mind.observe(action, observation)
        if observation.over:
            stuck = (
                observation.cut_off or self.planner.goal.text == GIVE_UP or observation.time > 2 * PATIENCE
            )
            self._timeouts = 0 if observation.won else self._timeouts + stuck
            self._setbacks = 0 if observation.won else self._setbacks + (observation.avatar is not None)
            self.mind.think()

    def knowledge(self, mind: Theorist) -> Knowledge:
        hearsay = trust_in(self.heard, mind).hearsay if self.heard and mind.advice else {}
        advised = recommendations_from(hearsay, mind.tracker, self._doubting, self._setbacks)
        return knowledge_of(mind, advised, self._setbacks)

    def act(self) -> Action:
        mind, tracker = self.mind, self.mind.tracker
        if tracker.observation.avatar is None:
            return self._way_back if tracker.dialect.keeps_outside else Action.NOOP
        if isinstance(mind, Oracle):
            if (key := self.planner.go_on(mind.game, tracker)) is not None:
                return key
            return self.planner.choose(certainty(mind.game, tracker), Board(mind.game, tracker))
        # Watch a level's new colours for a moment before moving among them, and try the shoot key meanwhile.
        strangers, self._num_colors = len(tracker.colors) > self._num_colors, len(tracker.colors)
        if strangers and tracker.observation.time == 0:
            return Action.SHOOT
        mind.think()
        if (key := self.planner.go_on(mind.game, tracker)) is not None:
            return key
        knowledge = self.knowledge(mind)
        if knowledge.may_shoot and tracker.clear_ahead():
            return Action.SHOOT
        grounded = not knowledge.roles.climbs
        if grounded and not tracker.fair_climbs and (climb := tracker.clear_climb()):
            return climb
        board = Board(knowledge.game, tracker)
        key = self.planner.choose(knowledge, board)
        # Advice that leaves nothing to do and nothing to wait for, or takes very long, must be wrong somewhere.
        waiting = (knowledge.roles.lively & (board.counts > 0)).any()
        self._doubting |= (self.planner.goal is IDLE and not waiting) or board.time > PATIENCE
        if self.planner.goal is IDLE:
            mind.ponder()
        return key
