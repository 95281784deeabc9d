"""Benchmark tasks from the case studies."""

import jax
import jax.numpy as jnp
import numpy as np

from ppl import Trace
from ppl.inference import cycle, kernel, mh
from ppl.inference.benchmark import Task
from ppl.models.blockworld.notation import parse_program
from ppl.models.blockworld.scene import MAX_COLUMNS
from ppl.models.blockworld.story import encode, one_to_eight, world
from ppl.models.gstp.agent import NO_HEADING, plan
from ppl.models.gstp.grid import PAPER_GRID
from ppl.models.gstp.story import described_walk

_BLOCKS = 12


def goal_task() -> Task:
    """The goal of a walk on the paper's map, after one phrase that probably means a run to the east."""
    agent = jax.tree.map(jnp.asarray, plan(PAPER_GRID))
    by_run = np.append(np.repeat([0.05, 0.85, 0.05, 0.05], PAPER_GRID.longest_run), 0)
    args = agent, jnp.tile(by_run, (1, NO_HEADING + 1, 1)), 1, 0.1
    moves = cycle(kernel(mh, described_walk, ["start", "legs"]), kernel(mh, described_walk, "legs"))

    def goal(trace: Trace) -> jax.Array:
        return jax.nn.one_hot(trace["start/goal"], len(agent.prior))

    return Task.from_model("goal", described_walk, args, None, goal, moves)


def blocks_task() -> Task:
    """The number of columns in a scene, given the number of blocks."""
    heights, totals, fits = np.append(0, one_to_eight(0.7).probs), np.ones(1), []  # type: ignore[attr-defined]
    for _ in range(MAX_COLUMNS):
        totals = np.convolve(totals, heights)
        fits.append(totals[_BLOCKS] if len(totals) > _BLOCKS else 0.0)
    odds = np.asarray(one_to_eight(0.5).probs) * fits  # type: ignore[attr-defined]

    def columns(trace: Trace) -> jax.Array:
        return jax.nn.one_hot(trace["scene/extra_columns"], MAX_COLUMNS)

    def redraw(key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
        pick_key, key = jax.random.split(key)
        heights = jax.random.bernoulli(pick_key, 0.5, (MAX_COLUMNS,))
        return mh(key, world, trace, {"scene/extra_columns": True, "scene/columns/height": heights})

    args = encode(parse_program(f"#[block] = {_BLOCKS}")), False
    return Task.from_model(
        "blocks", world, args, None, columns, redraw, exact=odds / odds.sum(), num_particles=500
    )
