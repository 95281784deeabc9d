"""A task for the kernel benchmark: the rules of a tiny game, under a prior narrow enough to enumerate."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial as Bound
from scipy.special import softmax

from ppl import Trace
from ppl.inference.benchmark import Task

from .engine.scalar import on_cpu
from .engine.session import Session
from .syntax.game import Action, Effect
from .syntax.parser import parse_game
from .theory import likelihood, memory
from .theory.guide import guide_from
from .theory.learner import Learner
from .theory.model import game_model
from .theory.proposals import Aim, aim_anywhere, hastings_move
from .theory.space import Field, Part, Prior, Theory
from .theory.testimony import Assertion, Entry, Told, testimony_of

_GAME = """BasicGame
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
_EFFECTS: dict[int, float] = {Effect.nothing: 0.4, Effect.stepBack: 0.3, Effect.killSprite: 0.3}
_MUST_GO = 0.3


def tiny_problem() -> tuple[tuple[Any, ...], Aim]:
    """The arguments of `game_model` after a bump into a wall and one of two coins, and an aim for its moves."""
    session, learner = Session(parse_game(_GAME, ["wAcc"]), 0), Learner()
    learner.begin(session.observe())
    for action in (Action.LEFT, Action.RIGHT):
        learner.observe(action, session.step(action))
    learner.check_predictions()

    prior = Prior(*(np.zeros_like(table) + (np.arange(table.shape[-1]) == 0) for table in learner.prior))
    prior.color[Field.WIN, :2] = 1 - _MUST_GO, _MUST_GO
    prior.pair[0, Part.EFFECT, list(_EFFECTS)] = list(_EFFECTS.values())
    cast = learner.cast._replace(met=np.zeros_like(learner.cast.met))
    cast.met[_PAIRS] = True
    clips = learner.store.clips
    experience = likelihood.experience_of(
        clips, learner.tallies, learner.capacity, memory.size_for(clips), None, 0
    )
    coins_win = Assertion(0, [[Entry(0, (2, Field.WIN), (1,))]], confidence=0.6)
    args = prior, cast, experience, testimony_of([coins_win], prior)
    aim = aim_anywhere(guide_from(prior, learner.tallies, learner.tracker))
    return jax.tree.map(jnp.asarray, (args, aim))


def features(theory: Theory) -> jax.Array:
    """Which effect each pair has, and which colours must go."""
    effects = theory.rules[(*_PAIRS, 0, Part.EFFECT)][:, None] == np.array(list(_EFFECTS))
    return jnp.concatenate([effects.ravel(), theory.colors[1:3, Field.WIN] == 1]).astype(float)


@on_cpu
def exact_features(prior: Prior, cast: Any, experience: Any, testimony: Any) -> np.ndarray:
    """Their posterior means, from every one of the 324 theories."""
    capacity, rows, scores = len(cast.seen), [], []

    @jax.jit
    def evaluate(theory: Theory, cast: Any, experience: Any) -> tuple[jax.Array, jax.Array]:
        fit = likelihood.fit(theory, cast, experience)
        return features(theory), fit.log_likelihood + Told(theory).log_prob(testimony)

    for *effects, wall_goes, coin_goes in itertools.product(*[_EFFECTS] * 4, (0, 1), (0, 1)):
        shapes = (capacity, len(Field)), (capacity, capacity + 1, *prior.pair.shape[:2]), len(prior.clock)
        theory = Theory(*(np.zeros(shape, np.int32) for shape in shapes))
        theory.rules[(*_PAIRS, 0, Part.EFFECT)], theory.colors[1:3, Field.WIN] = (
            effects,
            (wall_goes, coin_goes),
        )
        odds = [_EFFECTS[effect] for effect in effects]
        odds += [_MUST_GO if goes else 1 - _MUST_GO for goes in (wall_goes, coin_goes)]
        row, score = evaluate(theory, cast, experience)
        rows.append(row)
        scores.append(float(score) + np.log(odds).sum())
    return softmax(scores) @ np.array(rows)


def rules_task() -> Task:
    """The posterior over a tiny game's rules, by the game learner's own moves."""
    args, aim = tiny_problem()

    def statistic(trace: Trace) -> jax.Array:
        return features(trace.retval.theory)

    move, exact = Bound(hastings_move, aim), exact_features(*args)
    return Task.from_model(
        "rules",
        game_model,
        args,
        None,
        statistic,
        move,
        exact=exact,
        num_particles=20,
        num_steps=200,
        mode="sequential",
    )
