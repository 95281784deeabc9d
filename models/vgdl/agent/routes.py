"""From a goal to a route, by search in a frozen copy of the world."""

import numpy as np

from ..rules.grid import CELL, VECTORS, Action, unpack
from .board import bits, padded
from .imagination import frozen_program
from .means import Goal
from .objectives import FAR, Outlook, Waypoint
from .roles import Roles
from .search import MAX_WANTED, Quest, search

TOOL_COST = 40  # of a contact that only makes something needed for another
TOOL_DEPTH = 3


def _wanted_contacts(roles: Roles, goal: Goal) -> list[tuple[int, int, int]]:
    """The contacts that the goal needs, then those that make their ingredients, and so on."""
    kinds = np.arange(len(roles.pushable))
    controllable = roles.pushable | (kinds == roles.avatar) | (roles.flies & np.isin(kinds, roles.becomes))
    feasible = roles.removes & (controllable | controllable[:, None])
    layer = [*goal.contacts, *((a, b) for a in goal.clear for b in np.flatnonzero(feasible[a]).tolist())]
    wanted: dict[tuple[int, int], int] = {}
    for depth in range(TOOL_DEPTH + 1):
        layer = [pair for pair in layer if pair not in wanted]
        wanted |= dict.fromkeys(layer, depth * TOOL_COST)
        makers = feasible & np.isin(roles.becomes, [kind for pair in layer for kind in pair])
        layer = [(a, b) for a, b in np.argwhere(makers).tolist()]
    return [(*pair, cost) for pair, cost in wanted.items()][:MAX_WANTED]


def find_shove(outlook: Outlook, sprites: np.ndarray) -> list[Waypoint]:
    """The nearest place from which to walk into one of the flagged sprites with an empty cell behind it."""
    board = outlook.board
    occupied = board.covered(outlook.fixtures)
    sprites = np.flatnonzero(sprites & (board.x % CELL == 0) & (board.y % CELL == 0))
    options = []
    for key in (key for key in outlook.roles.keys if key != Action.SHOOT):
        dx, dy = CELL * np.array(VECTORS[key - Action.UP])
        x, y = board.x[sprites], board.y[sprites]
        distance = outlook.careful_walk.from_start[board.cell_at(x - dx, y - dy)]
        # Off the board, a cell clamps to the sprite's own, which is occupied.
        free = ~occupied[board.cell_at(x + dx, y + dy)] & ~occupied[board.cell_at(x - dx, y - dy)]
        if any(board.held.values()):  # the touch may use something up, so it had better open a way
            distance = distance + FAR * np.isfinite(outlook.walk.from_start[board.cell_at(x + dx, y + dy)])
        options += [
            (distance[i], key, x[i] - dx, y[i] - dy) for i in np.flatnonzero(free & np.isfinite(distance))
        ]
    if not options or not _strides(outlook):
        return []
    _, chosen, *stand = map(int, min(options))
    return [Waypoint((stand[0], stand[1]), chosen, (stand[0], stand[1]))]


def _strides(outlook: Outlook) -> bool:
    """Whether each key press takes the avatar from one cell to the next."""
    player = outlook.roles.player
    on_grid = not any(coordinate % CELL for coordinate in outlook.board.position)
    return on_grid and player.step == CELL and player.cooldown <= outlook.frames_per_key


def find_route(outlook: Outlook, goal: Goal, budget: int, seed: int) -> list[Waypoint]:
    """The key presses that matter, in order, or none if the search finds no way."""
    board, roles, knowledge = outlook.board, outlook.roles, outlook.knowledge
    sprites = outlook.fixtures | roles.is_player[board.kind]
    kept = ~roles.moves | (np.bincount(board.kind[sprites], minlength=len(roles.moves)) > 0)
    fleeting = roles.flies & ~roles.spawns & (board.counts == 0)  # what a contact may set off
    kept |= fleeting & np.isin(np.arange(len(kept)), roles.becomes)
    wanted = [row for row in _wanted_contacts(roles, goal) if kept[row[0]] and kept[row[1]]]
    within_reach = np.bincount(
        board.kind[np.isfinite(outlook.hopeful_walk.from_start[board.cell])], minlength=len(kept)
    ).astype(bool)
    remaining = (board.among(goal.clear) & sprites).sum()
    if not any(within_reach[a] and within_reach[b] for a, b, _ in wanted) or (goal.clear and not remaining):
        return []

    touched = [a + b - roles.avatar for a, b, cost in wanted if roles.avatar in (a, b) and not cost]
    homing = np.zeros(board.size.cells, np.int32)
    if (destinations := board.cell[board.among(touched)]).size:
        homing[: board.width * board.height] = np.minimum(outlook.hopeful_walk.to_nearest(destinations), 500)
    fatal = roles.kills[roles.avatar]
    approachable = (roles.pushable | roles.portal | roles.removes[:, roles.avatar]) & ~fatal
    approachable[touched] = True
    changeable = roles.removes.any(1) | (roles.bounces.any(1) & ~roles.is_player)
    changeable[roles.becomes[roles.becomes >= 0]] = True
    program, num_goal_rules = frozen_program(knowledge, goal, kept, fleeting)
    quest = Quest(
        num_goal_rules=np.int32(num_goal_rules),
        approachable=bits(approachable & ~roles.is_player),
        changeable=bits(changeable & ~roles.is_player),
        must_go=bits(np.isin(np.arange(len(kept)), goal.clear)),
        fleeting=bits(fleeting),
        remaining_cost=np.int32(min(200, 3000 // max(remaining, 1))),
        num_wanted=np.int32(len(wanted)),
        wanted=padded(wanted, MAX_WANTED, 3),
        homing=homing,
        strides=np.bool_(_strides(outlook)),
        frames_per_key=np.int32(outlook.frames_per_key),
        budget=np.int32(budget),
        seed=np.int32(seed),
    )
    length, stands, keys, arrivals = search(board.size, program, board.situation(sprites), quest)
    return [Waypoint(unpack(stands[i]), int(keys[i]), unpack(arrivals[i])) for i in reversed(range(length))]
