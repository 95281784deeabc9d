"""From a goal to the objective that rollouts are scored by: targets, distances to them, and threats."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np

from ..rules.grid import CELL, pack
from ..syntax.game import MAX_TYPES
from .board import Board, bits, padded
from .fields import Walk
from .imagination import live_program
from .knowledge import Knowledge
from .means import Goal
from .roles import REWARD
from .rollouts import MAX_TARGETS, NO_SPRITE, OPEN, Objective, Weights

WEIGHTS = Weights(win=10, loss=-20, goal=2, point=REWARD, distance=0.05, protected=8, discount=0.85**0.25)
# How near a threat is felt, in cells, and the cost of each cell nearer.
HUNTER_BERTH, WANDERER_BERTH, NEST_BERTH = (4, 0.3), (3, 0.08), (2, 1.0)
SWARM_TOLL = 3.0  # for each random killer within a cell
MAX_SWARM_TOLL = 20.0  # a way that pays more is not worth taking while there is anything else to do
FAR = 60.0
MAX_FREED = 24  # movers whose way is looked at


@dataclass(frozen=True)
class Waypoint:
    stand: tuple[int, int]
    key: int
    arrive: tuple[int, int]


class Outlook:
    """One decision's view of the board."""

    def __init__(self, knowledge: Knowledge, board: Board, frames_per_key: int) -> None:
        self.knowledge, self.board, self.frames_per_key = knowledge, board, frames_per_key
        roles = self.roles = knowledge.roles
        others = ~roles.is_player & ~roles.is_shot
        self.feared = (roles.deadly(board.held) | knowledge.suspect) & others
        self.calm = not (roles.lively & (board.counts > 0)).any()
        self.stills = ~roles.moves & others
        self.fixtures = self.stills[board.kind] | (board.settled & others[board.kind])  # by sprite

    def _cells(self, kinds: np.ndarray) -> np.ndarray:
        return self.board.covered(kinds[self.board.kind] & self.fixtures)

    def _around(self, kinds: np.ndarray) -> np.ndarray:
        """For each cell, the number of sprites of these kinds on it or beside it."""
        board = self.board
        sprites = kinds[board.kind]
        grid = np.zeros((board.height + 2, board.width + 2), int)
        grid[1:-1, 1:-1] = np.bincount(board.cell[sprites], minlength=board.width * board.height).reshape(
            board.height, -1
        )
        return (
            grid[1:-1, 1:-1] + grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
        ).ravel()

    @cached_property
    def _toll(self) -> np.ndarray:
        roles = self.roles
        spends = roles.spends[:, roles.avatar]
        changes = roles.removes[:, roles.avatar]
        harms = roles.gain_by(roles.avatar, roles.worth + roles.protected) < 0
        toll = 2.0 * self._cells(changes) + 3.0 * self._around(roles.offspring(self.feared) & self.stills)
        toll[self._cells(self.feared | roles.blocks[roles.avatar] | roles.pushable | spends | harms)] = np.inf
        return toll

    @cached_property
    def _swarm(self) -> np.ndarray:
        return SWARM_TOLL * self._around(self.roles.wanders & self.feared)

    @property
    def threatened(self) -> bool:
        """Whether something feared, whose moves are not certain, is within a few cells."""
        board, erratic = self.board, self.feared & (self.roles.wanders | self.roles.chases)
        apart = np.abs(board.x - board.position[0]) + np.abs(board.y - board.position[1])
        return bool((erratic[board.kind] & (apart < 3.5 * CELL)).any())

    @property
    def is_harmless_flight(self) -> bool:
        """Whether all that stirs is known to fly straight, and not to kill."""
        stirring = self.roles.lively & (self.board.counts > 0)
        return bool((self.roles.flies & ~self.roles.lethal)[stirring].all())

    @property
    def respite(self) -> int:
        """The frames before the avatar could come close to something feared whose moves are not certain."""
        board, roles = self.board, self.roles
        pace = np.array([sprite.step / max(sprite.cooldown, 1) for sprite in self.knowledge.game.types])
        apart = np.abs(board.x - board.position[0]) + np.abs(board.y - board.position[1]) - 2.5 * CELL
        frames = apart / (pace[roles.avatar] / self.frames_per_key + pace[board.kind])
        uncertain = (self.feared & (roles.wanders | roles.chases)) | roles.offspring(self.feared)
        return int(frames[uncertain[board.kind]].min(initial=FAR))

    @cached_property
    def walk(self) -> Walk:
        return Walk(self.board, self.roles, self._toll + self._swarm)

    @cached_property
    def careful_walk(self) -> Walk:
        """One that touches nothing at all on the way, as the search assumes."""
        touchable = self.roles.interacts[self.roles.avatar] | self.feared
        return Walk(self.board, self.roles, np.where(self._cells(touchable), np.inf, self._swarm))

    @cached_property
    def hopeful_walk(self) -> Walk:
        """One that crosses whatever might be got out of the way."""
        roles = self.roles
        clearable = roles.pushable | roles.bounces[roles.pushable].any(0) | roles.spares[roles.avatar]
        clearable |= roles.removes[:, ~roles.lively].any(1) | roles.moves
        obstacles = self.feared | roles.blocks[roles.avatar] | roles.pushable | self.knowledge.untested_bare
        toll = 4.0 * self._cells(obstacles | roles.lethal)
        toll[self._cells(obstacles & ~clearable)] = np.inf
        return Walk(self.board, roles, toll)

    def targets(self, goal: Goal, reckless: bool = False) -> np.ndarray:
        """The goal's nearest sprites that can be walked to or shot at."""
        board, distance = self.board, self.walk.from_start[self.board.cell]
        touch, shoot = (board.among(kinds) & self.aimed_at(goal) for kinds in (goal.touch, goal.shoot))
        if self._swarm.any() and touch.any() and not reckless:
            plain = Walk(board, self.roles, self._toll).from_start[board.cell]
            touch &= ~self.stills[board.kind] | (distance <= plain + MAX_SWARM_TOLL)
        apart = (np.abs(board.x - board.position[0]) + np.abs(board.y - board.position[1])) / CELL
        in_range = self.roles.moves[board.kind] | (self.shot_range > 2 * CELL)
        distance = np.where(np.isinf(distance) & shoot & in_range, apart + FAR / 4, distance)
        candidates = np.flatnonzero((touch | shoot) & np.isfinite(distance))
        return candidates[np.argsort(distance[candidates], kind="stable")[:MAX_TARGETS]]

    def aimed_at(self, goal: Goal) -> np.ndarray:
        """Flags for the sprites that the goal heads for."""
        board = self.board
        flags = board.among(goal.touch + goal.shoot + goal.shove)
        return flags & self._in_the_way_of(board.among(goal.frees)) if goal.frees else flags

    def _in_the_way_of(self, movers: np.ndarray) -> np.ndarray:
        """Flags for what is beside the movers: on any side, or for a chaser on the side of its nearest target."""
        board, flags = self.board, np.zeros(len(movers), bool)
        for mover in np.flatnonzero(movers)[:MAX_FREED].tolist():
            kind, dx, dy = board.kind[mover], board.x - board.x[mover], board.y - board.y[mover]
            beside = (np.abs(dx) + np.abs(dy) <= 1.5 * CELL) & self.roles.blocks[kind, board.kind]
            sought = np.flatnonzero(board.among(self.roles.sought_by(kind)) & self.roles.chases[kind])
            if len(sought) and not self.knowledge.game.types[kind].fleeing:
                nearest = sought[np.hypot(dx[sought], dy[sought]).argmin()]
                beside &= dx * dx[nearest] + dy * dy[nearest] > 0
            flags |= beside
        return flags

    def distant_targets(self, goal: Goal) -> np.ndarray:
        """Those that could be walked to if whatever may give way did."""
        distance = self.hopeful_walk.from_start[self.board.cell]
        candidates = np.flatnonzero(self.aimed_at(goal) & np.isfinite(distance))
        return candidates[np.argsort(distance[candidates], kind="stable")[:MAX_TARGETS]]

    def obstacle_before(self, targets: np.ndarray) -> np.ndarray:
        """The first thing on the way to these that the avatar can shoot away, if there is one."""
        board, roles = self.board, self.roles
        if roles.shot is None or not len(targets):
            return targets[:0]
        onward, so_far = self.hopeful_walk.to_nearest(board.cell[targets]), self.walk.from_start[board.cell]
        barring = (
            self.fixtures
            & np.isinf(self._toll[board.cell])
            & (roles.removes[:, roles.shot] & ~roles.protected)[board.kind]
        )
        cost = np.where(barring, onward[board.cell] + so_far / 2, np.inf)
        return np.flatnonzero(np.isfinite(cost) & (cost == cost.min()))[:1]

    @cached_property
    def shot_range(self) -> int:
        if self.roles.shot is None:
            return 0
        return 20 * CELL if self.roles.moves[self.roles.shot] else 2 * CELL

    def resting_place(self) -> Waypoint:
        """The reachable cell nearest to the centre, from which most can be reached or escaped."""
        board = self.board
        y, x = np.divmod(np.arange(board.width * board.height), board.width)
        cost = np.abs(x - (board.width - 1) / 2) + np.abs(y - (board.height - 1) / 2) + self._toll
        cell = np.where(np.isfinite(self.walk.from_start), cost, np.inf).argmin()
        place = int(x[cell]) * CELL, int(y[cell]) * CELL
        return Waypoint(place, OPEN, place)

    def objective(
        self, goal: Goal, targets: np.ndarray | Waypoint, hopeful: bool = False
    ) -> tuple[jax.Array, Objective]:
        """The program to imagine, and what to aim for in it."""
        board, roles = self.board, self.roles
        program, num_goal_rules = live_program(self.knowledge, goal)
        if isinstance(targets, Waypoint):
            walk = self.walk if targets.key == OPEN else self.careful_walk
            sprites, (x, y), final_key = np.array([NO_SPRITE]), np.array([targets.stand]).T, targets.key
            shoot_at = np.zeros(1, bool)
        else:
            walk = self.hopeful_walk if hopeful else self.walk
            sprites, x, y, final_key = targets, board.x[targets], board.y[targets], OPEN
            shoot_at = (board.among(goal.shoot) & ~board.among(goal.touch))[targets]
        cells = board.cell_at(x, y)
        rows, columns = np.divmod(np.arange(len(walk.toll)), board.width)
        straight = np.abs(columns - columns[cells, None]) + np.abs(rows - rows[cells, None])
        walking = walk.to_each(cells)
        detour = np.where(np.isinf(walking[:, walk.start, None]), 0, np.minimum(walking - straight, 4 * FAR))
        barred = np.isinf(walk.toll)
        barred[cells[~shoot_at]] = False
        worth, unwanted = (
            roles.worth.copy(),
            list(goal.clear or (goal.touch + goal.shoot) * bool(goal.frees or not goal.contacts)),
        )
        worth[unwanted] -= worth[unwanted] == 0
        reach, berth, unease = self._threat_table().T
        return program, Objective(
            weights=Weights(*map(np.float32, WEIGHTS)),
            num_goal_rules=np.int32(num_goal_rules),
            worth=padded(worth, MAX_TYPES, dtype=np.float32),
            valued=bits(worth),
            protected=bits(roles.protected),
            threats=bits((self.feared & roles.lively) | roles.offspring(self.feared)),
            fliers=bits(~roles.wanders & ~roles.chases),
            reach=padded(reach, MAX_TYPES),
            berth=padded(berth, MAX_TYPES, dtype=np.float32),
            unease=padded(unease, MAX_TYPES, dtype=np.float32),
            num_targets=np.int32(len(sprites)),
            target=padded(sprites, MAX_TARGETS),
            target_pos=padded(pack(x, y), MAX_TARGETS),
            shoot_at=padded(shoot_at, MAX_TARGETS),
            detour=padded(detour, MAX_TARGETS, board.size.cells, dtype=np.float32),
            barred=padded(barred, board.size.cells),
            range=np.int32(self.shot_range),
            aims=np.bool_(roles.traits[roles.avatar].aims),
            final_key=np.int32(final_key),
            cargo=np.int32(NO_SPRITE),
            cargo_goal=np.int32(NO_SPRITE),
        )

    def _threat_table(self) -> np.ndarray:
        rows, roles = [], self.roles
        for kind, sprite in enumerate(self.knowledge.game.types):
            moves = -(-self.frames_per_key // max(sprite.cooldown, 1)) * self.roles.moves[kind]
            hunts = roles.chases[kind] and (roles.avatar in roles.sought_by(kind) or roles.lethal[kind])
            berth, unease = NEST_BERTH if roles.spawns[kind] and not roles.moves[kind] else (0, 0.0)
            if roles.wanders[kind] or roles.chases[kind]:
                berth, unease = HUNTER_BERTH if hunts else WANDERER_BERTH
            rows.append((moves * sprite.step, berth, unease))
        return np.array(rows)
