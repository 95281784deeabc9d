"""A task for the kernel benchmark: the rules of a tiny game, under a prior narrow enough to enumerate."""

import itertools
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import softmax

from ppl import Trace
from ppl.inference.benchmark import Task

from ..engine.session import Session
from ..native.scalar import on_cpu
from ..rules.catalogue import vocabulary_of
from ..rules.dialects import COLAS
from ..rules.grid import Action
from ..syntax.parser import parse_game
from . import likelihood
from .assertions import Assertion, Entry, judge, packed
from .edits import Aim, aim_at
from .focus import everywhere
from .guide import guide_from
from .model import Evidence, game_model
from .space import Field, Part, Tables, Theory, plainest, space_of
from .steps import sweeping
from .theorist import Theorist

_GAME = """BasicGame dialect=colas
    SpriteSet
        you > MovingAvatar
        coin > Immovable
        wall > Immovable
    LevelMapping
        c > coin
    InteractionSet
        you wall > stepBack
        coin you > killSprite
    TerminationSet
        SpriteCounter stype=coin win=True
"""
_PAIRS = (0, 0, 1, 2), (1, 2, 0, 0)  # the avatar with the wall and the coin, and they with it
_ODDS = {"nothing": 0.4, "stepBack": 0.3, "killSprite": 0.3}
_MUST_GO = 0.3


def _effects() -> dict[int, float]:
    return {space_of(vocabulary_of(COLAS.name)).index(name): odds for name, odds in _ODDS.items()}


def tiny_problem() -> tuple[tuple[Any, ...], Aim]:
    """The arguments of `game_model` after a bump into a wall and one of two coins, and an aim for its moves."""
    session, theorist = Session(parse_game(_GAME, ["wAcc"]), 0), Theorist()
    theorist.begin(session.observe())
    for action in (Action.LEFT, Action.RIGHT):
        theorist.observe(action, session.step(action))

    color, pair, clock = (np.zeros_like(t) + (np.arange(t.shape[-1]) == 0) for t in theorist.tables.plain)
    color[Field.WIN, :2] = 1 - _MUST_GO, _MUST_GO
    pair[0, Part.EFFECT, list(_effects())] = list(_effects().values())
    prior = Tables.independent(color, pair, clock)
    known = replace(theorist.known, met=np.zeros_like(theorist.known.met))
    known.met[_PAIRS] = True
    experience = theorist.witness.experience()
    coins_win = Assertion(0, [[Entry(0, (2, Field.WIN), (1,))]], confidence=0.6)
    args = prior, Evidence(known, experience, packed([coins_win], prior, known.capacity))
    aim = aim_at(
        guide_from(theorist.space, prior, known.capacity, theorist.witness),
        known,
        (1, everywhere(theorist.witness, known.capacity)),
    )
    return jax.tree.map(jnp.asarray, (args, aim))


def features(theory: Theory) -> jax.Array:
    """Which effect each pair has, and which colours must go."""
    effects = theory.rules[(*_PAIRS, 0, Part.EFFECT)][:, None] == np.array(list(_effects()))
    return jnp.concatenate([effects.ravel(), theory.colors[1:3, Field.WIN] == 1]).astype(float)


@on_cpu
def exact_features(prior: Tables, evidence: Evidence) -> np.ndarray:
    """Their posterior means, from every one of the 324 theories."""
    (known, experience, assertions), rows, scores = evidence[:3], [], []
    for *effects, wall_goes, coin_goes in itertools.product(*[_effects()] * 4, (0, 1), (0, 1)):
        theory = plainest(known.capacity)
        theory.rules[(*_PAIRS, 0, Part.EFFECT)], theory.colors[1:3, Field.WIN] = (
            effects,
            (wall_goes, coin_goes),
        )
        odds = [_effects()[effect] for effect in effects]
        odds += [_MUST_GO if goes else 1 - _MUST_GO for goes in (wall_goes, coin_goes)]
        terms = likelihood.fit(theory, known, experience), judge(theory, assertions)
        rows.append(features(theory))
        scores.append(sum(float(term.log_likelihood) for term in terms) + np.log(odds).sum())
    return softmax(scores) @ np.array(rows)


def rules_task() -> Task:
    """The posterior over a tiny game's rules, by the game learner's own moves."""
    args, aim = tiny_problem()

    def statistic(trace: Trace) -> jax.Array:
        return features(trace.retval.theory)

    move, exact = sweeping(aim, 10), exact_features(*args)
    return Task.from_model(
        "rules",
        game_model,
        args,
        None,
        statistic,
        move,
        exact=exact,
        num_particles=20,
        num_steps=40,
    )
