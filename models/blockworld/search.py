"""A quick search for any scene that fits a program, so that a contradiction is refused before sampling."""

import numpy as np

from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.scene import LAST_SLOT, MAX_COLUMNS, MAX_HEIGHT, Scene

_CLIMBERS, _STEPS = 512, 600


def has_a_scene(program: Program) -> bool:
    """Hill climbing on the gap to the conditions. True is certain; False means that none was found."""
    rng, slots = np.random.default_rng(0), np.arange(LAST_SLOT + 1)
    shape = (_CLIMBERS, len(slots))
    columns, gap = np.zeros((2, *shape), int), np.full(_CLIMBERS, np.inf)
    for _ in range(_STEPS):
        fresh = np.stack(
            [
                rng.integers(1, MAX_HEIGHT + 1, shape) * rng.integers(2, size=shape),
                rng.integers(2, size=shape),
            ]
        )
        height, yellow = proposed = np.where(rng.random(columns.shape) < 0.12, fresh, columns)
        count = (height > 0).sum(-1)
        new_gap = program.gap(Scene(height, yellow, np.broadcast_to(slots, shape)))
        allowed = (count > 0) & (count <= MAX_COLUMNS)
        if (new_gap[allowed] == 0).any():
            return True
        moves = allowed & (new_gap <= gap + rng.exponential(0.3, _CLIMBERS))
        columns[:, moves], gap[moves] = proposed[:, moves], new_gap[moves]
    return False
