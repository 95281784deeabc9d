"""The bundled tasks, each a model and an algorithm as a user of the library would write them."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import Mask, Partial, Scan, Trace, Vmap, call, factor, gen, sample
from ppl.inference import (
    Kernel,
    cycle,
    involutive_mh,
    kernel,
    particle_filter,
    random_walk_mh,
    repeat,
    run_chains,
    single_site_mh,
    tempered_smc,
)
from ppl.inference.benchmark import plain_jax
from ppl.inference.benchmark import problems as p
from ppl.inference.benchmark.harness import Task
from ppl.inference.execution import compiled
from ppl.keys import Key, uniform


@gen
def linear_gaussian(x: Any, _: None) -> tuple[Any, None]:
    x = sample("x", dist.Normal(p.DECAY * x, 1.0))
    sample("y", dist.Normal(x, p.NOISE))
    return x, None


def filter_task(length: int = 100) -> Task:
    """The evidence of a linear Gaussian series. A step is one move of the kernel, if any, per observation."""
    series, model = jnp.asarray(p.linear_gaussian_series(length)), Scan(linear_gaussian, length)

    def run(move: Kernel | None, key: Key, count: int, steps: int) -> Any:
        move = move and repeat(move, steps)
        return particle_filter(
            key, model, (0.0,), {"y": series}, count, kernel=move, ess_threshold=1
        ).log_evidence

    baselines = {"jax": functools.partial(plain_jax.bootstrap_filter, series)}
    return Task("filter", linear_gaussian, run, p.kalman(np.asarray(series))[0], None, 10_000, 1, baselines)


@gen
def two_modes() -> None:
    x = sample("x", dist.Normal(jnp.zeros(2), p.PRIOR_SCALE))
    factor("likelihood", plain_jax.two_modes(x))


def tempering_task() -> Task:
    """The evidence of a posterior with two modes. A step is one power of the likelihood."""

    def run(move: Kernel, key: Key, count: int, steps: int) -> Any:
        return tempered_smc(key, two_modes, (), None, count, move, powers=p.powers(steps)).log_evidence

    walk = repeat(kernel(random_walk_mh, two_modes, ["x"], p.WALK_SCALE), p.WALKS_PER_POWER)
    return Task(
        "tempering", two_modes, run, p.two_modes_evidence(), walk, 10_000, 20, {"jax": plain_jax.tempering}
    )


@gen
def hidden_markov(z: Any, _: None) -> tuple[Any, None]:
    z = sample("z", dist.Categorical(jnp.asarray(p.TRANSITION)[z]))
    sample("y", dist.Categorical(jnp.asarray(p.EMISSION)[z]))
    return z, None


def any_state(key: Key, _: Trace) -> dict[str, Any]:
    return {"z": (p.STATES * uniform(key)).astype(int)}


def single_site_task(length: int = 200) -> Task:
    """The marginals of a hidden Markov model. A particle is a chain, and a step is `length` moves."""
    series, model = jnp.asarray(p.hidden_markov_series(length)), Scan(hidden_markov, length)

    def estimate(move: Kernel, key: Key, count: int, steps: int) -> Any:
        start, _ = model.generate(key, (0,), {"y": series, "z": series})

        def chain(key: Key) -> Any:
            draws = run_chains(key, move, start, steps, record=lambda trace: {"z": trace["z"]})["z"]
            return jax.nn.one_hot(draws[0], p.STATES).mean(0)

        return plain_jax.over_chains(chain, key, count)

    def run(*args: Any) -> Any:
        return compiled(estimate)(*args)

    sweep, exact = kernel(single_site_mh, model, any_state, length), p.forward_backward(np.asarray(series))
    baselines = {"jax": functools.partial(plain_jax.single_site, series)}
    return Task("single-site", model, run, exact, sweep, 1, 250, baselines, error_norm=1)


@gen
def standard_normal() -> Any:
    return sample("value", dist.Normal(0.0, 1.0))


@gen
def polynomial(design: Any) -> None:
    terms = sample("terms", dist.DiscreteUniform(1, p.MAX_TERMS))
    beta = call("beta", Vmap(Mask(standard_normal)), jnp.arange(p.MAX_TERMS) < terms)
    sample("y", dist.Normal(design @ beta, p.NOISE))


@gen
def birth_or_death(_: Trace) -> None:
    call("noise", Mask(standard_normal), sample("birth", dist.Bernoulli(0.5)))


def jump(trace: Trace, move: Trace) -> tuple[dict[str, Any], dict[str, Any]]:
    birth, terms = move["birth"] == 1, trace["terms"]
    born = Partial(
        jnp.full(p.MAX_TERMS, p.BIRTH_SCALE * move["noise/value"]), birth & (np.arange(p.MAX_TERMS) == terms)
    )
    noise = Partial(trace["beta/value"][terms - 1] / p.BIRTH_SCALE, ~birth)
    return {"terms": terms + 2 * birth - 1, "beta/value": born}, {"birth": ~birth, "noise/value": noise}


def trans_dimensional_task() -> Task:
    """The number of terms of a polynomial. A step is a birth or death, and then a random walk."""
    design, ys = p.polynomial_data()
    moves = cycle(
        kernel(involutive_mh, polynomial, birth_or_death, jump),
        kernel(random_walk_mh, polynomial, ["beta"], p.TERM_WALK_SCALE),
    )
    task = Task.from_model(
        "trans-dimensional",
        polynomial,
        (design,),
        {"y": ys},
        lambda trace: jax.nn.one_hot(trace["terms"] - 1, p.MAX_TERMS),
        moves,
        exact=p.posterior_of_terms(design, ys),
        num_steps=1000,
    )
    return dataclasses.replace(
        task, baselines={"jax": functools.partial(plain_jax.reversible_jump, (design, ys))}
    )
