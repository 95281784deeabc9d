"""The next frame, as theories from the posterior would have it."""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np

from ..engine import compiled
from ..engine.observation import Observation
from ..engine.session import Session
from ..engine.size import Size
from ..native import kernel
from ..rules.grid import Action
from ..theory.model import sorts_of
from ..theory.space import EDGE_SORT, Part, Theory
from ..theory.theorist import Theorist
from .board import Board, Situation, imagine


@kernel(static=1)
def _imagined(size: Size, program: jax.Array, situation: Situation) -> jax.Array:
    state = imagine(size, program, situation)
    world = compiled.new_world(size, program)
    return world.memory.run(lambda: world.memory.write_block(0, state))


def next_frames(theorist: Theorist, action: Action, draws: int) -> Iterator[tuple[float, Observation]]:
    """A frame from each theory, with its weight. New sprites get the ids after the last that is on the board."""
    now, known = theorist.tracker.observation, theorist.known
    rng = np.random.default_rng([theorist.seed, 6, theorist.witness.frames])
    for weight, theory in zip(*theorist.draw(draws), strict=True):
        theory = _with_unmet_drawn(theorist, theory, rng)
        game = theorist.game_of(theory, replace(known, met=known.seen[:, None] & np.append(known.seen, True)))
        board = Board(game, theorist.tracker)
        state = _imagined(board.size, compiled.compile_game(game), board.situation())
        frame = Session.midway(game, now.shape, board.size, state, int(rng.integers(2**31))).step(action)
        ids = np.append(now.ids, now.ids.max(initial=-1) + 1 + np.arange(frame.ids.max(initial=0) + 1))
        avatar = None if frame.avatar is None else int(ids[frame.avatar])
        yield float(weight), replace(frame, ids=ids[frame.ids].astype(np.int32), avatar=avatar)


def _with_unmet_drawn(theorist: Theorist, theory: Theory, rng: np.random.Generator) -> Theory:
    """Two colours may meet for the first time in this very frame, and their rules are then as the prior has them."""
    tables, known = theorist.tables, theorist.known
    sorts = sorts_of(theory.colors, known, np)
    odds = np.tile(tables.pair, (*known.met.shape, 1, 1, 1))
    odds[:, :, 0, Part.EFFECT] = tables.contacts[sorts[:, None], np.append(sorts, EDGE_SORT)]
    marks = odds.cumsum(-1)
    drawn = (marks <= rng.random((*odds.shape[:-1], 1)) * marks[..., -1:]).sum(-1).astype(np.int32)
    return theory._replace(rules=np.where(known.met[..., None, None], theory.rules, drawn))
