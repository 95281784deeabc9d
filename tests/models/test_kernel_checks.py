"""The checker and the benchmark tasks, on the case studies' own models and moves."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ppl.inference import check, cycle, kernel, rejection
from ppl.inference.benchmark import compare
from ppl.models import kernel_tasks
from ppl.models.blockworld import prediction, story
from ppl.models.blockworld.notation import parse_program
from ppl.models.gstp import particles
from ppl.models.gstp.agent import NO_HEADING, plan
from ppl.models.gstp.grid import PAPER_GRID
from ppl.models.gstp.story import described_walk

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("quick_compiles")


def assert_right(model, args, *moves):
    exact = rejection(KEY, model, args, None, 4000, batch_size=20_000)
    report = check(KEY, model, args, (), cycle(*(kernel(move, model) for move in moves)), posterior=exact)
    assert report, report


def test_the_moves_on_a_described_walk_are_right():
    agent = jax.tree.map(jnp.asarray, plan(PAPER_GRID))
    shape = 3, NO_HEADING + 1, agent.successors.shape[1]
    likelihoods = jnp.asarray(np.random.default_rng(0).uniform(0.05, 1, shape))
    assert_right(described_walk, (agent, likelihoods, 2, 0.2), particles._redraw_goal, particles._redraw_from)


def test_the_moves_on_a_described_scene_are_right():
    args = story.encode(parse_program("#[red block] > #[yellow block]; #[left block] > 2")), False
    assert_right(story.world, args, prediction._redraw_some, prediction._shuffle)


@pytest.mark.parametrize("make", [kernel_tasks.goal_task, kernel_tasks.blocks_task])
def test_a_case_study_task_reaches_its_answer(make):
    assert compare(make(), seeds=1).rows[0].error < 0.03
