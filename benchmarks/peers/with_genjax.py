"""GenJAX has no resampler and no SMC or MH loop, so those are plain JAX."""

import genjax
import jax
import jax.numpy as jnp
import numpy as np
from genjax import ChoiceMap, Diff, IndexRequest, Update

from peers.common import EMISSION, SERIES, SYMBOLS, TRANSITION, metropolis, sized, sweep_marginals
from ppl.inference.benchmark import problems as p
from ppl.inference.benchmark.plain_jax import resample, two_modes


@genjax.gen
def linear_gaussian(x):
    x = genjax.normal(p.DECAY * x, 1.0) @ "x"
    genjax.normal(x, p.NOISE) @ "y"
    return x


@sized
def bootstrap_filter(key, count, _):
    def step(x, row):
        y, (move_key, resample_key) = row
        extend = jax.vmap(lambda key, x: linear_gaussian.importance(key, ChoiceMap.kw(y=y), (x,)))
        traces, weights = extend(jax.random.split(move_key, count), x)
        ancestors, gain = resample(resample_key, weights)
        return traces.get_retval()[ancestors], gain

    return jax.lax.scan(step, jnp.zeros(count), (SERIES, jax.random.split(key, (len(SERIES), 2))))[1].sum()


factor = genjax.exact_density(lambda key, weight: 0.0, lambda value, weight: weight, "factor")


@genjax.gen
def tempered(power):
    x = genjax.mv_normal_diag(jnp.zeros(2), jnp.full(2, p.PRIOR_SCALE)) @ "x"
    factor(power * two_modes(x)) @ "likelihood"


@sized
def tempering(key, count, num_powers):
    def walk(trace, keys):
        x = trace.get_choices()["x"] + p.WALK_SCALE * jax.random.normal(keys[0], (2,))
        new, weight, _, _ = trace.update(keys[0], ChoiceMap.kw(x=x))
        return metropolis(keys[1], weight, new, trace), None

    def step(traces, row):
        power, (resample_key, key) = row
        heat = jax.vmap(lambda trace: trace.update(key, ChoiceMap.empty(), Diff.unknown_change((power,)))[:2])
        traces, weights = heat(traces)
        ancestors, gain = resample(resample_key, weights)
        traces, keys = (
            jax.tree.map(lambda leaf: leaf[ancestors], traces),
            jax.random.split(key, (count, p.WALKS_PER_POWER, 2)),
        )
        return jax.vmap(lambda trace, keys: jax.lax.scan(walk, trace, keys)[0])(traces, keys), gain

    start_key, key = jax.random.split(key)
    start = jax.vmap(lambda key: tempered.simulate(key, (np.float32(0),)))(jax.random.split(start_key, count))
    return jax.lax.scan(step, start, (p.powers(num_powers), jax.random.split(key, (num_powers, 2))))[1].sum()


@genjax.scan(n=len(SYMBOLS))
@genjax.gen
def hidden_markov(z, _):
    z = genjax.categorical(logits=jnp.log(TRANSITION)[z]) @ "z"
    genjax.categorical(logits=jnp.log(EMISSION)[z]) @ "y"
    return z, None


@sized
def single_site(key, _, num_sweeps):
    def move(trace, key, site, value):
        new, weight, _, _ = IndexRequest(site, Update(ChoiceMap.kw(z=value))).edit(
            key, trace, Diff.no_change(trace.get_args())
        )
        return metropolis(key, weight, new, trace)

    start, _ = hidden_markov.importance(key, ChoiceMap.kw(z=SYMBOLS, y=SYMBOLS), (jnp.int32(0), None))
    return sweep_marginals(key, move, start, lambda trace: trace.get_choices()[:, "z"], num_sweeps)


TASKS = {"filter": bootstrap_filter, "tempering": tempering, "single-site": single_site}
