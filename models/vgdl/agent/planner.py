"""The default planner: take the best goal that has a way to it, by search or by rollouts."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..perception.tracker import Tracker
from ..rules.grid import CELL, VECTORS, Action
from ..syntax.game import Game
from .board import Board
from .exploration import Exploration, Probe
from .goals import FIDGET, GIVE_UP, IDLE, Agenda
from .knowledge import Knowledge
from .means import Goal
from .navigator import Navigator
from .objectives import Outlook, Waypoint
from .routes import find_route, find_shove
from .search import LONGEST_FLIGHT
from .tactics import Simulator, Tactician

# Expansions in one search. A win in a still world is worth thinking about; all else is tried again later.
WIN_BUDGET, BUDGET = 12_000, 1_500
MAX_EFFORT, KEYS_OF_EFFORT = (
    250,
    60,
)  # frames, or key presses, with no progress before other goals get their turn
MAX_WAIT = 300  # frames without a safe way to the goal, before a dangerous one will do
SEARCH_PERIOD = 12  # frames
SIGHT = 5  # cells, past which rollouts take what has come to rest to stay so
FIDGETS = 40  # in one episode
STALLED = 25  # key presses with no progress, before it looks further ahead
COAST, LONGEST_REST = (
    4,
    100,
)  # frames between decisions: far from danger, and with nothing to do in a still world
SECOND_WIND = 16  # frames with nothing to do, before the goals that got nowhere have another turn
DESPAIR = 40  # frames with nothing to do in a still world, before it gives the attempt up
ALLY_WAIT = 100  # frames to give an ally for clearing each obstacle


def available_keys(knowledge: Knowledge) -> list[Action]:
    return [Action.NOOP, *knowledge.roles.keys]


class Planner:
    def __init__(self, rng: np.random.Generator, frames_per_key: int, exploration: Exploration) -> None:
        self._rng, self._frames_per_key, self._exploration = rng, frames_per_key, exploration
        self._remaining = np.zeros(0, int)  # the cells of the still sprites that it was last trying to clear
        self.begin(0)

    def begin(self, timeouts: int) -> None:
        """Start an episode, after `timeouts` earlier ones on this level ran out of time."""
        self.goal = IDLE
        self._timeouts = timeouts
        # The nearest first may have led to a dead end, so start with what was left over then.
        self._leftovers = self._remaining if timeouts else self._remaining[:0]
        self._tactician, self._navigator = Tactician(self._rng), Navigator(self._rng, self._frames_per_key)
        self._route: list[Waypoint] = []
        self._basis: Hashable = None
        self._expected: tuple[int, int] | None = None
        self._failures: set[Hashable] = set()
        self._effort: Counter[Goal] = Counter()
        self._records: dict[Goal, tuple[Any, ...]] = {}
        self._next_search: dict[Goal, int] = {}
        self._last_safe_way, self._freed_at, self._stills = 0, -ALLY_WAIT, 0
        self._chosen_at = self._busy_at = self._forgiven_at = self._coast_until = 0
        self._coasting_on: Game | None = None
        self._resting, self._was_calm, self._calm_at = False, False, -MAX_WAIT
        self._fidgets = FIDGETS * (self._exploration(Probe(FIDGET.text, 0.0, 0.0, 0.0)) > -np.inf)

    def go_on(self, game: Game, tracker: Tracker) -> Action | None:
        """Far from danger, a plan holds for a few frames; and where nothing can happen, for longer."""
        same, self._coasting_on = game is self._coasting_on, game
        if not same or tracker.observation.time >= self._coast_until:
            return None
        return Action.NOOP if self._resting else self._tactician.go_on()

    def choose(self, knowledge: Knowledge, board: Board) -> Action:
        outlook = Outlook(knowledge, board, self._frames_per_key)
        basis = knowledge.game, knowledge.untested.tobytes(), knowledge.untested_bare.tobytes()
        # The search waited for whatever it set flying, and what that did may not be what it foresaw.
        was_calm, self._was_calm = self._was_calm, outlook.calm
        if basis != self._basis or self._expected not in (None, board.position) or was_calm != outlook.calm:
            self._route = []
        if outlook.calm:
            self._calm_at = board.time
        elif board.time - self._calm_at <= LONGEST_FLIGHT and outlook.is_harmless_flight:
            return Action.NOOP
        self._basis, self._expected, self._coast_until = basis, None, 0
        if self._is_spent(self.goal):
            self._route, self._navigator.keys = [], self._navigator.keys[:0]
        if (key := self._navigator.next_key(outlook, self.goal)) is not None:
            self._note_effort(outlook)
            return key
        self.goal, way = self._pick_goal(outlook)
        self._note_effort(outlook)
        if (key := self._navigator.next_key(outlook, self.goal)) is not None:
            return key
        self._resting = outlook.calm and self.goal is IDLE
        if self._resting:
            self._coast_until = board.time + min(board.time - self._busy_at, LONGEST_REST)
            return Action.NOOP
        if outlook.calm and isinstance(way, Waypoint):
            key = self._walk(outlook, way)
        else:
            simulate = Simulator(board, *outlook.objective(self.goal, way), self._frames_per_key, SIGHT)
            key = self._tactician.choose(simulate, available_keys(knowledge), outlook.threatened)
            self._coast_until = board.time + min(COAST, outlook.respite) * (not self._route)
        if self._route and (board.position, key) == (self._route[0].stand, self._route[0].key):
            self._expected = self._route.pop(0).arrive
        return key

    def _note_effort(self, outlook: Outlook) -> None:
        """Progress is one fewer to remove, one more in hand, or getting nearer than ever since."""
        goal, board = self.goal, outlook.board
        elapsed, self._chosen_at = board.time - self._chosen_at, board.time
        if goal is IDLE:
            if board.time - max(self._busy_at, self._forgiven_at) >= SECOND_WIND:
                self._effort, self._forgiven_at = Counter(), board.time
            return
        self._busy_at = self._busy_at if goal.text in (GIVE_UP, FIDGET.text) else board.time
        if not (goal.contacts or goal.shove or goal.clear or goal.frees):
            return
        left = board.counts[list(goal.clear or (goal.touch + goal.shoot) * bool(goal.frees))].sum() - sum(
            board.held.values()
        )
        walk = outlook.hopeful_walk if self._navigator.is_busy else outlook.walk
        distance = walk.from_start[board.cell[outlook.aimed_at(goal)]].min(initial=np.inf)
        state = left, len(self._route), distance
        most, *rest = self._records.setdefault(goal, state)
        if state < (most, *rest) or not self._effort[goal]:
            self._effort[goal], self._records[goal] = 0, state
        else:
            self._records[goal] = left, *rest
        self._effort[goal] += elapsed

    def _is_spent(self, goal: Goal) -> bool:
        return self._effort[goal] > min(
            MAX_EFFORT, KEYS_OF_EFFORT * self._frames_per_key * (3 if goal.clear else 1)
        )

    def _pick_goal(self, outlook: Outlook) -> tuple[Goal, np.ndarray | Waypoint]:
        board = outlook.board
        stalled = self._effort[self.goal] > STALLED * self._frames_per_key and self.goal.shove
        if (
            self._route
            and not stalled
            and np.isfinite(outlook.careful_walk.from_start[board.cell_at(*self._route[0].stand)])
        ):
            return self.goal, self._route[0]
        self._route = []
        agenda = Agenda(outlook, self._timeouts > 0, self._exploration)
        for goal in agenda:
            if not self._is_spent(goal) and (found := self._find_way(outlook, goal)):
                return found
            if goal.frees and self._ally_at_work(outlook):
                break
        # Nothing is left to try, and nothing will change by itself. The theory may be wrong, or the level spoilt.
        if outlook.calm and board.time - self._busy_at >= DESPAIR:
            if self._fidgets and (self._timeouts or not agenda.giving_up()) and self._fidget(outlook):
                return FIDGET, self._route[0]
            if (last := agenda.giving_up()) and len(targets := outlook.targets(last)):
                return last, targets
        return IDLE, outlook.resting_place()

    def _fidget(self, outlook: Outlook) -> bool:
        """Plan to walk into something harmless, from a random side."""
        board, self._fidgets = outlook.board, self._fidgets - 1
        distance, kinds = outlook.careful_walk.from_start, board.kind
        sprites = np.flatnonzero(
            outlook.fixtures & ~outlook.feared[kinds] & (board.x % CELL == 0) & (board.y % CELL == 0)
        )
        keys = [key for key in outlook.roles.keys if key != Action.SHOOT]
        options = [
            (n, key, board.x[n] - CELL * dx, board.y[n] - CELL * dy)
            for n in sprites
            for key in keys
            for dx, dy in [VECTORS[key - Action.UP]]
        ]
        barred = board.covered(outlook.fixtures)
        options = [
            o for o in options if np.isfinite(distance[cell := board.cell_at(*o[2:])]) and not barred[cell]
        ]
        if options:
            odds = np.array([1 / board.counts[kinds[option[0]]] ** 2 for option in options])
            _, key, x, y = map(int, options[self._rng.choice(len(options), p=odds / odds.sum())])
            self._route = [Waypoint((x, y), key, (x, y))]
        return bool(options)

    def _find_way(self, outlook: Outlook, goal: Goal) -> tuple[Goal, np.ndarray | Waypoint] | None:
        """The goal to pursue for the sake of this one, and where to head."""
        board = outlook.board
        stalled = self._effort[goal] > STALLED * self._frames_per_key and not outlook.calm
        shoves = goal.shove and not (stalled and goal.touch)
        self._route = find_shove(outlook, outlook.aimed_at(goal) & board.among(goal.shove)) if shoves else []
        if self._route or (outlook.calm and self._search(outlook, goal)):
            self._freed_at = board.time if goal.frees else self._freed_at
            return goal, self._route[0]
        reckless = board.time - self._last_safe_way > MAX_WAIT
        if len(targets := outlook.targets(goal, reckless)):
            self._last_safe_way = self._last_safe_way if reckless else board.time
            self._freed_at = board.time if goal.frees else self._freed_at
            stills = targets[outlook.stills[board.kind[targets]]]
            if goal.clear:
                self._remaining = board.cell[stills]
            if (
                (len(stills) or goal.dares)
                and goal.touch
                and (stalled or outlook.knowledge.setbacks % 3 == 2)
            ):
                self._navigator.plan(outlook, goal)
            urgent = stills[(board.cell[stills, None] == self._leftovers).any(1)]
            return goal, urgent if len(urgent) else targets
        if len(outlook.targets(goal, reckless=True)):
            return None
        if not outlook.calm and self._search(outlook, goal):
            return goal, self._route[0]
        distant = outlook.distant_targets(goal)
        if len(obstacle := outlook.obstacle_before(distant)):
            kind = int(board.kind[obstacle[0]])
            self._effort[goal] += 1
            return Goal(
                f"shoot a way through, to {goal.text}", ((outlook.roles.shot or 0, kind),), shoot=(kind,)
            ), obstacle
        return (
            (goal, distant)
            if len(distant) and not outlook.calm and self._navigator.plan(outlook, goal)
            else None
        )

    def _ally_at_work(self, outlook: Outlook) -> bool:
        """Whether one was set free just now, or has been clearing things since."""
        board, stills = outlook.board, int(outlook.board.counts[outlook.stills].sum())
        at_work = board.time - self._freed_at < ALLY_WAIT
        if at_work and stills < self._stills:
            self._freed_at = board.time
        self._stills = stills
        return at_work

    def _search(self, outlook: Outlook, goal: Goal) -> bool:
        board = outlook.board
        stills = outlook.fixtures
        layout = board.kind[stills].tobytes(), board.cell[stills].tobytes(), tuple(board.held.values())
        attempt = hash((goal, self._basis, layout, np.isfinite(outlook.walk.from_start).tobytes()))
        if (
            (goal.contacts or goal.clear)
            and not goal.frees
            and attempt not in self._failures
            and self._may_search(outlook, goal)
        ):
            decisive = goal.clear and outlook.roles.must_go[list(goal.clear)].all()
            budget = (WIN_BUDGET if decisive else BUDGET) * min(1 + self._timeouts, 4)
            self._route = find_route(outlook, goal, budget, int(self._rng.integers(2**30)))
            if not self._route:
                self._failures.add(attempt)
        return bool(self._route)

    def _may_search(self, outlook: Outlook, goal: Goal) -> bool:
        """Among movers the layout keeps changing, so a goal is searched for only now and then."""
        time = outlook.board.time
        if not outlook.calm and time < self._next_search.get(goal, 0):
            return False
        self._next_search[goal] = time + SEARCH_PERIOD
        return True

    def _walk(self, outlook: Outlook, waypoint: Waypoint) -> Action:
        """In a still world there is nothing to dodge."""
        board = outlook.board
        if not self._route:
            return Action.NOOP
        if board.position == waypoint.stand:
            return Action(waypoint.key)
        distance = outlook.careful_walk.to_nearest(np.array([board.cell_at(*waypoint.stand)]))
        x, y = np.array(board.position)[:, None] + CELL * np.array(VECTORS).T
        return Action(Action.UP + distance[board.cell_at(x, y)].argmin())
