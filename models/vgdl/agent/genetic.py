"""The paper's planner: sample a subgoal by its value, evolve key sequences for it, and look ahead for safety."""

from dataclasses import replace

import numpy as np

from ..perception.tracker import Tracker
from ..rules.grid import Action
from ..syntax.game import Game
from .board import Board
from .exploration import Exploration, Probe
from .goals import IDLE
from .knowledge import Knowledge
from .means import Goal
from .objectives import Outlook
from .planner import available_keys
from .rollouts import Weights
from .tactics import Simulator

POPULATION, GENERATIONS, PLAN_KEYS = 150, 3, 10
LOOKAHEADS, LOOKAHEAD_KEYS = 10, 3
MAX_REPLANS = 9
GOAL_KEYS = 20  # a subgoal is kept for this many key presses
WIN_VALUE, PROTECT_VALUE, TOOL_VALUE, COLLECT_VALUE = 10, 8, 6, 2
END_REWARD = 100


def _text(knowledge: Knowledge, one: int, other: int) -> str:
    return "bring {} to {}".format(*(knowledge.game.types[kind].color.lower() for kind in (one, other)))


def subgoal_values(knowledge: Knowledge, board: Board, exploration: Exploration) -> np.ndarray:
    """For each [kind the player can move, other kind]: exploration value plus exploitation value."""
    roles = knowledge.roles
    removes, created = roles.removes, np.where(roles.removes, roles.becomes, -1)
    raiders = removes[roles.protected].any(0) & ~roles.is_player
    tools = removes[roles.must_go].any(0) | roles.pushable
    uses = [
        (WIN_VALUE, removes & roles.must_go[:, None]),
        (PROTECT_VALUE, (removes & raiders[:, None]) | ((created >= 0) & roles.protected[created])),
        (TOOL_VALUE, (created >= 0) & tools[created]),
        (COLLECT_VALUE, roles.collects | (roles.points > 0)),
    ]
    use = np.max([value * (flags | flags.T) for value, flags in uses], axis=0)
    present = (board.counts > 0) & ~roles.is_player & ~roles.is_shot
    movable = (roles.pushable & present) | roles.is_shot | (np.arange(len(present)) == roles.avatar)
    values = np.zeros(use.shape)
    for a, b in np.argwhere(movable[:, None] & present & ~np.diag(board.counts < 2)):
        probe = Probe(_text(knowledge, a, b), float(knowledge.odds.disagreement[a, b]), 0.0, 0.0)
        values[a, b] = max(exploration(probe), 0) + use[a, b]
    values[roles.avatar] *= ~roles.deadly(board.held)
    return values


class GeneticPlanner:
    def __init__(self, rng: np.random.Generator, frames_per_key: int, exploration: Exploration) -> None:
        self._rng, self._frames_per_key, self._exploration = rng, frames_per_key, exploration
        self.begin(0)

    def begin(self, timeouts: int) -> None:
        self.goal = IDLE
        self._plan = np.zeros(0, int)
        self._keys_left = self._tests = self._future = 0
        self._game: Game | None = None

    def choose(self, knowledge: Knowledge, board: Board) -> Action:
        # The paper's agent takes no precautions against what it has not tested.
        bold = replace(knowledge, cautious=False)
        simulate = self._simulator(Outlook(bold, board, self._frames_per_key))
        for _ in range(MAX_REPLANS):
            if len(self._plan) >= LOOKAHEAD_KEYS and self._holds_up(simulate):
                break
            self._plan = self._evolve(simulate, np.array(available_keys(knowledge)))
        key, self._plan = self._plan[0], self._plan[1:]
        self._keys_left -= 1
        return Action(key)

    def go_on(self, game: Game, tracker: Tracker) -> None:
        """It thinks at every key."""

    def _simulator(self, outlook: Outlook) -> Simulator:
        knowledge, board = outlook.knowledge, outlook.board
        pair = self.goal.contacts[0] if self.goal.contacts else None
        values = subgoal_values(knowledge, board, self._exploration)
        # The types of a new theory may be in another order, so a goal does not outlive its theory.
        expired = self._keys_left <= 0 or knowledge.game is not self._game
        if expired or not pair or not values[pair] or knowledge.tests[pair] > self._tests:
            self._sample_goal(outlook, values)
        targets = outlook.targets(self.goal, reckless=True)
        program, objective = outlook.objective(
            self.goal, targets if len(targets) else outlook.resting_place()
        )
        progress, discount = 1 / (board.width + board.height), 0.95 ** (1 / self._frames_per_key)
        weights = Weights(*map(np.float32, (END_REWARD, -END_REWARD, 1, 1, progress, 0, discount)))
        objective = objective._replace(weights=weights, valued=np.int32(0), threats=np.int32(0))
        if len(targets) and knowledge.roles.pushable[self.goal.contacts[0][0]]:
            others = np.flatnonzero(
                (board.kind == self.goal.contacts[0][1]) & (np.arange(len(board.kind)) != targets[0])
            )
            apart = np.abs(board.x[others] - board.x[targets[0]]) + np.abs(
                board.y[others] - board.y[targets[0]]
            )
            cargo, destination = np.int32(targets[0]), np.int32(others[apart.argmin()])
            objective = objective._replace(num_targets=np.int32(1), cargo=cargo, cargo_goal=destination)
        return Simulator(board, program, objective, self._frames_per_key)

    def _sample_goal(self, outlook: Outlook, values: np.ndarray) -> None:
        knowledge, roles = outlook.knowledge, outlook.roles
        self.goal, self._plan, self._keys_left, self._game = IDLE, self._plan[:0], GOAL_KEYS, knowledge.game
        values = values.copy()
        while values.any():
            one, other = divmod(
                int(self._rng.choice(values.size, p=values.ravel() / values.sum())), len(values)
            )
            goal = Goal(_text(knowledge, one, other), ((one, other),))
            if one == roles.shot:
                goal = replace(goal, shoot=(other,))
            else:
                goal = replace(goal, touch=(other if one == roles.avatar else one,))
            if len(outlook.targets(goal, reckless=True)):
                self.goal, self._tests = goal, knowledge.tests[one, other]
                return
            values[one, other] = 0

    def _evolve(self, simulate: Simulator, keys: np.ndarray) -> np.ndarray:
        rng, elite = self._rng, POPULATION // 10
        self._future = int(rng.integers(2**31))
        plans = rng.choice(keys, (POPULATION, PLAN_KEYS))
        for generation in range(GENERATIONS):
            if generation:
                parents = np.resize(plans[:elite], plans.shape)
                cuts = np.where(
                    np.arange(POPULATION) < elite, PLAN_KEYS, rng.integers(PLAN_KEYS, size=POPULATION)
                )
                plans = np.where(np.arange(PLAN_KEYS) < cuts[:, None], parents, rng.choice(keys, plans.shape))
            plans = plans[np.argsort(-simulate.exactly(plans, self._future), kind="stable")]
        return plans[0]

    def _holds_up(self, simulate: Simulator) -> bool:
        """Whether the next keys never lose, and do as well in some other future as in the one planned for."""
        futures = np.append(self._future, self._rng.integers(2**31, size=LOOKAHEADS))
        planned, *others = simulate.exactly(np.tile(self._plan[:LOOKAHEAD_KEYS], (len(futures), 1)), futures)
        return bool(min(others) > -END_REWARD / 2 and planned <= max(others) + 1e-6)
