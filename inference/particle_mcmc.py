"""MCMC with a particle filter inside: particle marginal MH, and conditional SMC."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist

from ppl import weights
from ppl.arrays import both, either, keep, negate
from ppl.choices import ChoiceError, Partial, Selection, read_selection, selected, within
from ppl.data import takes_data
from ppl.generative import GenerativeFunction
from ppl.inference.execution import Mode, check_count, each, gather, scan, unzip
from ppl.inference.failures import noted
from ppl.inference.filtering import filter_start, follow_back
from ppl.inference.inside_loop import InsideLoop
from ppl.inference.metropolis import jitter, proposal_mh, symmetric_mh
from ppl.inference.resampling import multinomial, normalise
from ppl.keys import Key, derive, derive_many
from ppl.loops import element_of, take
from ppl.observations import latent_part, lost, released
from ppl.statements import factor, sample
from ppl.trace import Trace, total

_SEED = dist.DiscreteUniform(0, 2**16 - 1).expand((4,))


@dataclasses.dataclass(frozen=True)
class Marginal(GenerativeFunction):
    """`prior`, with a likelihood that can only be estimated.

    `estimate(key, retval)` is the logarithm of an unbiased estimate, such as a particle filter's evidence.
    Its randomness is the choice "seed", so the other choices have the exact posterior.
    """

    prior: GenerativeFunction
    estimate: Callable[[Key, Any], Any]

    def body(self, *args: Any) -> Any:
        retval = self.prior.body(*args)
        seed = sample("seed", _SEED).astype(jnp.uint32)
        key = jax.random.wrap_key_data(seed[:2] << 16 | seed[2:], impl="threefry2x32")
        factor("evidence", self.estimate(key, retval))
        return retval


@dataclasses.dataclass(frozen=True)
class _WithSeed(GenerativeFunction):
    proposal: GenerativeFunction

    def body(self, *args: Any) -> None:
        self.proposal.body(*args)
        sample("seed", _SEED)


@takes_data
def particle_mh(
    key: Key, model: Marginal, trace: Trace, move: Selection | GenerativeFunction, scale: Any = 1.0
) -> tuple[Trace, jax.Array]:
    """Propose new parameters together with a new estimate of their likelihood.

    `move` is a selection for a random walk of this `scale`, or a proposal as for `proposal_mh`.
    """
    if isinstance(move, GenerativeFunction):
        return proposal_mh(key, model, trace, _WithSeed(move))

    def propose(key: Key, trace: Trace) -> dict[str, Any]:
        return {
            **jitter(key, trace, latent_part(trace, read_selection(move)), scale),
            "seed": _SEED.sample(derive(key, "seed")),
        }

    return symmetric_mh(key, model, trace, propose)


@takes_data
def conditional_smc(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    selection: Selection,
    num_particles: int,
    *,
    loop: str = "",
    mode: Mode = "vmap",
) -> tuple[Trace, jax.Array]:
    """Redraw the selected choices of the `Scan` called at `loop`, by a filter that keeps the current path.

    In a cycle with moves on the parameters, this is particle Gibbs. `accepted` says whether the path changed.
    """
    check_count("num_particles", num_particles, 2)
    chosen = read_selection(selection)
    inside = InsideLoop(model, released(trace, chosen), loop)
    if outside := [address for address in chosen if not within(address, loop)]:
        raise ChoiceError(f"{outside[0]!r} is not inside the loop at {loop!r}")
    chosen = latent_part(trace, chosen)
    is_reference = jnp.arange(num_particles) == 0

    def advance(state: tuple[Any, Any], index: Any) -> tuple[Any, Any]:
        old, here = inside.element(take(inside.sites, index), index), element_of(chosen, index)

        def extend(key: Key, carry: Any, reference: Any) -> tuple[Any, Any]:
            redrawn = {a: dataclasses.replace(e, where=both(e.where, ~reference)) for a, e in here.items()}
            new = inside.rerun(key, old, carry, index, selection=redrawn)
            return (new.retval, new.sites), _likelihood(old, new, here)

        ancestors = multinomial(derive(key, "resample", index), normalise(state[1])[0]).at[0].set(0)
        keys = derive_many(derive(key, "step", index), "particle", num_particles)
        extended, log_weights = each(mode, extend, keys, gather(mode, state[0], ancestors), is_reference)
        carries, sites = unzip(mode, extended)
        return (carries, log_weights), (ancestors, sites)

    start = filter_start(inside.first_carry, num_particles, mode=mode).carry, jnp.zeros(num_particles)
    (_, log_weights), past = scan(mode, advance, start, inside.length)
    pick = jax.random.categorical(derive(key, "pick"), log_weights)
    lines = follow_back(mode, past, pick[None])
    new, kept = inside.finish(derive(key, "finish"), lines[0] if mode == "eager" else take(lines, 0))
    new = noted(new, "nan_ratios", jnp.isnan(log_weights).any(), lambda: dict.fromkeys(chosen, True))
    return new, kept & (pick != 0)


def _likelihood(old: Trace, new: Trace, selection: dict[str, Partial]) -> jax.Array:
    """The density of what is not selected. A path along which other choices exist is not a candidate."""
    terms = [
        keep(site.value is None or negate(selected(a, selection, site.logp.shape)), new.logp(a))
        for a, site in new.sites.items()
    ]
    return total(
        terms,
        [*terms, weights.impossible_if(either(weights.restructured(old, new, selection), lost(old, new)))],
    )
