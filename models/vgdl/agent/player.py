"""The agent: it sees observations, and presses keys."""

from typing import Protocol

from ..language.testimony import Counsel
from ..language.trust import trust_in
from ..observation import Observation
from ..syntax.game import Action, Class, Game
from ..theory.learner import Learner
from ..theory.tracker import Tracker
from .board import Board
from .goals import IDLE, PATIENCE, Goal
from .knowledge import Knowledge, certainty, knowledge_of
from .tips import SETBACKS_TO_DOUBT, tips_from


class Planning(Protocol):
    goal: Goal

    def begin(self, timeouts: int) -> None: ...

    def choose(self, knowledge: Knowledge, board: Board) -> Action: ...


class Oracle:
    """Stands in for the learner: it is told the rules, but sees no more of the board."""

    def __init__(self, game: Game) -> None:
        self.game, self.tracker = game, Tracker()

    def begin(self, observation: Observation) -> None:
        self.tracker.begin(observation)

    def observe(self, action: Action, observation: Observation) -> None:
        self.tracker.advance(action, observation)

    def think(self) -> None:
        pass


class Agent:
    def __init__(self, mind: Learner | Oracle, planner: Planning, counsel: Counsel | None = None) -> None:
        self.mind, self.planner, self.counsel = mind, planner, counsel
        self._timeouts = self._setbacks = self._num_colors = 0
        self._doubting = False

    @property
    def goal(self) -> str:
        return self.planner.goal.text

    def begin(self, observation: Observation) -> None:
        self.mind.begin(observation)
        self.planner.begin(self._timeouts)
        self._doubting |= self._timeouts > 0 or self._setbacks >= SETBACKS_TO_DOUBT

    def observe(self, action: Action, observation: Observation) -> None:
        self.mind.observe(action, observation)
        if observation.over:
            self._timeouts = 0 if observation.won else self._timeouts + observation.cut_off
            self._setbacks = 0 if observation.won else self._setbacks + (observation.avatar is not None)
            self.mind.think()

    def act(self) -> Action:
        mind, tracker = self.mind, self.mind.tracker
        if tracker.observation.avatar is None:
            return Action.NOOP
        if isinstance(mind, Oracle):
            return self.planner.choose(certainty(mind.game, tracker), Board(mind.game, tracker))
        # Watch a level's new colours for a moment before moving among them, and try the shoot key meanwhile.
        strangers, self._num_colors = len(tracker.colors) > self._num_colors, len(tracker.colors)
        if strangers and tracker.observation.time == 0:
            return Action.SHOOT
        mind.think()
        hearsay = trust_in(self.counsel, mind).hearsay if self.counsel else {}
        tips = tips_from(hearsay, tracker, self._doubting, self._setbacks)
        knowledge = knowledge_of(mind, tips, self._setbacks)
        if knowledge.may_shoot and tracker.clear_ahead():
            return Action.SHOOT
        grounded = knowledge.game.types[knowledge.roles.avatar].cls == Class.FlakAvatar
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
