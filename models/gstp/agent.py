"""The agent: value iteration, a Boltzmann policy, and the straight runs that its walk falls into."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ppl.models.gstp.grid import MOVES, Cell, Grid, distances

RATIONALITY = 1.5
GOAL_REWARD = 10.0
NO_HEADING = 4


class Agent(NamedTuple):
    """The walk as a chain of runs. A state is (goal, cell, last direction), flattened.

    Run `direction * longest_run + count - 1` is that many moves and then a turn or a goal. The last run is
    "the walk is over", which is certain on a goal and impossible elsewhere.
    """

    prior: Any  # [goal]
    starts: Any  # [goal] -> state
    run_probabilities: Any  # [state, run]
    successors: Any  # [state, run] -> state


def cells(grid: Grid) -> list[Cell]:
    return [(x, y) for x in range(1, grid.width + 1) for y in range(1, grid.height + 1)]


def split_state(grid: Grid, state: Any) -> tuple[Any, ...]:
    """A state's goal, cell index and last direction."""
    return np.unravel_index(state, (len(grid.goals), grid.width * grid.height, NO_HEADING + 1))


def policy(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """P(move | goal, cell), which is 0 on goals, and the cell that each move leads to."""
    index = {cell: i for i, cell in enumerate(cells(grid))}
    inside = distances(grid, grid.start)
    neighbours = [[(x + dx, y + dy) for dx, dy in MOVES] for x, y in index]
    legal = np.array(
        [[n in inside and cell in inside for n in row] for cell, row in zip(index, neighbours, strict=True)]
    )
    following = np.array([[index.get(cell, 0) for cell in row] for row in neighbours])
    goals = [index[goal] for goal in grid.goals]
    legal[goals] = False
    # On a large map the rewards grow, or a near wrong goal would beat the far right one.
    farthest = max(max(distances(grid, goal).values()) for goal in grid.goals)
    arrival = np.zeros((len(goals), len(index)))
    arrival[:, goals] = max(GOAL_REWARD, farthest / 2 + 2) * (2 * np.eye(len(goals)) - 1)
    walking = legal.any(-1)
    values = np.where(walking, -np.inf, np.zeros_like(arrival))
    while True:
        action_values = np.where(legal, (arrival + values)[:, following] - 1, -np.inf)
        values, previous = np.where(walking, action_values.max(-1), 0), values
        if np.array_equal(values, previous):
            break
    odds = np.exp(RATIONALITY * (action_values - values[..., None]))
    return odds / np.maximum(odds.sum(-1, keepdims=True), 1), following


@lru_cache(maxsize=4)
def plan(grid: Grid) -> Agent:
    moves, following = policy(grid)
    num_goals, num_cells, _ = moves.shape
    shape = (num_goals, num_cells, NO_HEADING + 1)
    states = np.arange(np.prod(shape)).reshape(shape)
    over = moves.sum(-1) == 0
    other_direction = ~np.eye(NO_HEADING + 1, 4, dtype=bool)
    turns = np.where(over[..., None], 1, moves @ other_direction.T)  # P(not going on in the last direction)
    chances = np.zeros((*shape, 4, grid.longest_run))
    successors = np.zeros(chances.shape, np.int32)
    for direction in range(4):
        straight, at = np.ones((num_goals, num_cells)), np.arange(num_cells)
        for count in range(grid.longest_run):
            straight, at = straight * moves[:, at, direction], following[at, direction]
            run = (straight * turns[:, at, direction])[..., None] * other_direction[:, direction]
            chances[..., direction, count] = np.divide(run, turns, out=np.zeros(shape), where=turns > 0)
            successors[..., direction, count] = states[:, at, direction, None]
    return Agent(
        np.array(grid.prior),
        states[:, cells(grid).index(grid.start), NO_HEADING],
        np.c_[chances.reshape(states.size, -1), np.repeat(over, NO_HEADING + 1)],
        np.c_[successors.reshape(states.size, -1), states.ravel()],
    )
