"""Rigid-body simulation of the bump, in pymunk. Sizes are in the paper's pixels, 30 to the metre."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import joblib
import pymunk

PIXEL = 1 / 30
TABLE, BLOCK = 200, 20
FALLEN_BELOW = 90
STEPS, STEP_SECONDS = 1000, 1 / 60
PROJECTILE_SPEED = 120.0  # metres a second


class Bump(NamedTuple):
    columns: Sequence[tuple[int, bool, int]]  # height, whether yellow, slot
    from_left: bool
    strength: int  # half the side of the projectile


class Table:
    def __init__(self, bump: Bump) -> None:
        self.space = space = pymunk.Space()
        space.gravity, space.iterations, space.collision_slop = (0, -10), 10, 0.005
        space.sleep_time_threshold, space.idle_speed_threshold = 0.5, 0.03
        self._box(0, -10, 60_000, 20, friction=0.6, kind=pymunk.Body.STATIC)
        self.table = self._box(0, TABLE / 2, TABLE, TABLE, friction=0.2)
        self.blocks = [
            (
                self._box(
                    BLOCK * slot - TABLE / 2, TABLE + BLOCK * (level + 0.5), BLOCK, BLOCK, friction=0.2
                ),
                yellow,
            )
            for height, yellow, slot in bump.columns
            for level in range(height)
        ]
        heading = 1 if bump.from_left else -1
        self.projectile = self._box(-200 * heading, 180, 2 * bump.strength, 2 * bump.strength, friction=0.6)
        self.projectile.velocity = (PROJECTILE_SPEED * heading, 0)

    def _box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        friction: float,
        kind: int = pymunk.Body.DYNAMIC,
    ) -> pymunk.Body:
        body = pymunk.Body(body_type=kind)
        body.position = x * PIXEL, y * PIXEL
        shape = pymunk.Poly.create_box(body, (width * PIXEL, height * PIXEL))
        # Pymunk multiplies the coefficients of two shapes, so each holds a square root.
        shape.density, shape.friction, shape.elasticity = 1, friction**0.5, 0.2**0.5
        self.space.add(body, shape)
        return body

    def run(self, stride: int = 20) -> Iterator[None]:
        """Simulate, pausing every `stride` steps, until nothing that is still on the table can move."""
        for _ in range(STEPS // stride):
            for _ in range(stride):
                self.space.step(STEP_SECONDS)
            yield
            if self.table.is_sleeping and all(body.is_sleeping or _fallen(body) for body, _ in self.blocks):
                return


def _fallen(body: pymunk.Body) -> bool:
    return body.position.y < FALLEN_BELOW * PIXEL


def count_fallen(bump: Bump) -> tuple[int, int]:
    """How many red and how many yellow blocks end on the floor."""
    table = Table(bump)
    for _ in table.run():
        pass
    colours = [yellow for body, yellow in table.blocks if _fallen(body)]
    return colours.count(False), colours.count(True)


def count_fallen_in_parallel(bumps: Sequence[Bump]) -> list[tuple[int, int]]:
    """On every core that this process may use, if there is enough to do."""
    jobs = joblib.Parallel(n_jobs=-1 if len(bumps) >= 32 else 1, batch_size=4)
    return jobs(joblib.delayed(count_fallen)(bump) for bump in bumps)
