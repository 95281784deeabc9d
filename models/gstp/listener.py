"""From a description to a posterior over goals, exactly or by a particle filter."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from ppl.errors import InputError
from ppl.inference import exact_filter, forward_filter
from ppl.models.gstp.agent import NO_HEADING, cells, plan, split_state
from ppl.models.gstp.everyday import MAX_MOVES, read_everyday
from ppl.models.gstp.grid import PAPER_GRID, Cell, Grid
from ppl.models.gstp.particles import filter_phrases
from ppl.models.gstp.story import as_read, leg, legs_of
from ppl.models.gstp.vocabulary import is_everyday
from ppl.models.gstp.wording import Reading, read_triples, split_triples

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

MAX_CHARACTERS = 2000
_PATHS = 50


class GoalPosterior(NamedTuple):
    phrases: list[str]  # as understood, in walking order
    history: (
        np.ndarray
    )  # P(goal) before any phrase, after each, and then given that the walk is over, if it is
    paths: list[tuple[int, list[Cell]]]  # posterior samples: a goal, and the corners of the walk so far

    @property
    def posterior(self) -> np.ndarray:
        return self.history[-1]


def infer_goal(
    text: str,
    grid: Grid = PAPER_GRID,
    *,
    finished: bool = False,
    lm: "LanguageModel | None" = None,
    reader: str = "auto",
    particles: int | None = None,
    rejuvenation: int = 0,
    seed: int = 0,
) -> GoalPosterior:
    """Which goal the described walk is heading for. `finished` says that it has arrived.

    Inference is exact unless a number of `particles` is given; they get `rejuvenation` MH sweeps after each
    phrase. `reader` is "paper" for three-word phrases, "everyday", or "auto". `lm` is the former's noise
    model.
    """
    if rejuvenation and particles is None:
        raise InputError("rejuvenation needs a number of particles")
    reading = _read(text, grid, lm, reader)
    tables = [
        np.c_[
            np.einsum("ld,c->ldc", p.direction, p.length).reshape(NO_HEADING + 1, -1),
            np.zeros(NO_HEADING + 1),
        ]
        for p in reading.phrases
    ]
    if tables and (finished or reading.arrived):  # silence is one more phrase, which only "over" explains
        tables.append(np.zeros_like(tables[0]))
        tables[-1][:, -1] = 1
    if particles is None or not tables:
        history, states = _exactly(grid, tables, reading.omission_rate, seed)
    else:
        history, states = _by_filter(grid, tables, reading.omission_rate, seed, particles, rejuvenation)
    goals, places, _ = split_state(grid, states)
    corners = cells(grid)
    paths = [
        (int(goal[-1]), [grid.start, *(corners[i] for i in row)])
        for goal, row in zip(goals, places, strict=True)
    ]
    return GoalPosterior([phrase.text for phrase in reading.phrases], history, paths)


def _read(text: str, grid: Grid, lm: "LanguageModel | None", reader: str) -> Reading:
    if reader not in ("auto", "paper", "everyday"):
        raise InputError(f"the reader must be auto, paper or everyday, not {reader!r}")
    if not text.strip() or len(text) > MAX_CHARACTERS:
        raise InputError(f"a description must have between 1 and {MAX_CHARACTERS:,} characters")
    form = split_triples(text)
    if reader == "paper" and form is None:
        raise InputError('the paper\'s sentences look like "The agent went 2 left, moved one north."')
    if form and (reader == "paper" or (reader == "auto" and not any(map(is_everyday, form[0])))):
        reading = Reading(read_triples(form[0][: MAX_MOVES + 1], grid.longest_run, lm), form[1], 0.0)
    else:
        reading = read_everyday(text, grid.longest_run)
    if len(reading.phrases) > MAX_MOVES:
        raise InputError(f"a description may have at most {MAX_MOVES} moves")
    return reading


def _exactly(
    grid: Grid, tables: list[np.ndarray], omission_rate: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    agent = plan(grid)
    initial = np.bincount(agent.starts, agent.prior, len(agent.successors))
    try:
        result = forward_filter(initial, [])
        if tables:
            result = exact_filter(
                leg, initial, legs_of(np.stack(tables), len(tables), omission_rate, np), (agent, as_read)
            )
    except InputError:
        raise InputError("no walk on this map fits the description") from None
    history = result.beliefs[::2].reshape(len(tables) + 1, len(grid.goals), -1).sum(-1)
    return history, result.sample_paths(np.random.default_rng(seed), _PATHS)


def _by_filter(
    grid: Grid, tables: list[np.ndarray], omission_rate: float, seed: int, particles: int, rejuvenation: int
) -> tuple[np.ndarray, np.ndarray]:
    return filter_phrases(
        jax.random.key(seed), plan(grid), np.stack(tables), omission_rate, particles, rejuvenation, _PATHS
    )
