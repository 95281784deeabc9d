"""The library's SMC steps, with this model's moves."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial as Bound

from ppl import GenerativeFunction, Trace
from ppl.inference import Kernel, Population, mh, rejuvenate, repeat, resample, smc_step, surrogate_mh

from .edits import Aim
from .model import Evidence, Rules, address_of_theory, as_choices, game_model
from .sweep import Manner, Target, sweep

SHORT_CHAIN = 24  # edits, where the model may have terms that the chain knows nothing of


def _edit(
    model: GenerativeFunction,
    prefix: str,
    rules: Rules,
    evidence: Evidence,
    chain: Any,
    key: jax.Array,
    trace: Trace,
) -> tuple[Trace, jax.Array]:
    """A native chain of edits proposes, and the model itself has the last word."""

    def propose(key: jax.Array, trace: Trace) -> tuple[dict[str, Any], Any]:
        swept = sweep(
            jax.random.bits(key).view(np.int32), rules.theory, Target(rules.tables, *evidence[:3]), *chain
        )
        return as_choices(swept.theory, evidence.known, prefix), swept.gain

    return surrogate_mh(key, model, trace, propose)


def _sweep(chain: Any, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    return _edit(game_model, address_of_theory(trace), trace.retval, trace.args[1], chain, key, trace)


def _sweep_and_redraw(chain: Any, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    """Then each other choice of the prior is redrawn."""
    trace, accepted = _sweep(chain, key, trace)
    for number, address in enumerate(
        a for a in trace.addresses if not a.startswith(address_of_theory(trace))
    ):
        trace = mh(jax.random.fold_in(key, number), game_model, trace, [address])[0]
    return trace, accepted


def sweeping(aim: Aim, moves: int, manner: Manner = Manner.METROPOLIS, prior: Any = None) -> Kernel:
    """For `game_model`, with that `prior`."""
    if isinstance(prior, GenerativeFunction):
        chain = aim, np.int32(min(moves, SHORT_CHAIN)), np.int32(manner)
        return repeat(Bound(_sweep_and_redraw, chain), np.int32(-(-moves // SHORT_CHAIN)))
    return Bound(_sweep, (aim, np.int32(moves), np.int32(manner)))


def _nested(
    model: Any, address: str | None, rules: Any, evidence: Evidence, chain: Any, key: jax.Array, trace: Trace
) -> tuple[Trace, jax.Array]:
    prefix = address_of_theory(trace) if address is None else f"{address}/"
    return _edit(model, prefix, rules(trace) if rules else trace.retval, evidence, chain, key, trace)


def sweeping_within(
    model: GenerativeFunction,
    evidence: Evidence,
    aim: Aim,
    moves: int,
    address: str | None,
    rules: Callable[[Trace], Rules] | None,
) -> Kernel:
    """For a model of the user's."""
    return Bound(
        _nested, model, address, rules, evidence, (aim, np.int32(moves), np.int32(Manner.METROPOLIS))
    )


def weighted_step(key: jax.Array, population: Population, args: Any, aim: Aim, moves: int) -> Population:
    return smc_step(key, game_model, population, args, kernel=sweeping(aim, moves, prior=args[0]))


def paper_step(key: jax.Array, population: Population, args: Any, aim: Aim, moves: int) -> Population:
    """Algorithm 1: uncorrected moves, then resampling on the whole joint probability."""
    update_key, move_key, resample_key = jax.random.split(key, 3)
    population = smc_step(update_key, game_model, population, args, ess_threshold=0.0)
    population = rejuvenate(move_key, population, sweeping(aim, moves, Manner.UNCORRECTED, args[0]))
    return resample(resample_key, population.replace(log_weights=jax.nn.log_softmax(population.scores)))
