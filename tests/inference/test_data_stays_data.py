"""No move changes what was observed, however the trace reached it."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import ChoiceError, Mask, Partial, Scan, Switch, Vmap, at, call, gen, sample
from ppl.inference import (
    conditional_smc,
    cycle,
    enumerate_posterior,
    gibbs,
    hmc,
    importance,
    kernel,
    load,
    mh,
    nuts,
    particle_filter,
    proposal_mh,
    random_walk_mh,
    rejuvenate,
    repeat,
    resample,
    run_chains,
    save,
    single_site_mh,
    smc_step,
    tempered_smc,
    tune_nuts,
)

KEY = jax.random.key(0)
VALUES, SEEN = np.array([4.0, 0.0, 2.0], np.float32), np.array([True, False, True])
GAPPY = {"y": Partial(VALUES, SEEN)}


@gen
def batch():
    sample("y", dist.Normal(sample("m", dist.Normal(0.0, 1.0)), 1.0).expand((3,)))


@gen
def step(x, _):
    x = sample("x", dist.Normal(x, 1.0))
    sample("y", dist.Normal(x, 1.0))
    return x, x


@gen
def nudge(trace):
    sample("y", dist.Normal(trace["y"], 1.5))


MOVES = {
    "mh": kernel(mh, batch, "y"),
    "mh at": cycle(*(kernel(mh, batch, {"y": at(i)}) for i in range(3))),
    "walk": kernel(random_walk_mh, batch, "y", 1.5),
    "proposal": kernel(proposal_mh, batch, nudge),
    "hmc": kernel(hmc, batch, "y", 0.4, 4),
    "nuts": kernel(nuts, batch, ["m", "y"], 0.4),
}


@pytest.mark.parametrize("name", MOVES)
def test_a_selection_over_data_imputes_only_the_gap(name):
    move = repeat(cycle(MOVES[name], kernel(random_walk_mh, batch, "m")), 30)
    moved = rejuvenate(KEY, importance(KEY, batch, (), GAPPY, 2000), move)
    assert (np.asarray(moved["y"])[:, SEEN] == VALUES[SEEN]).all()
    assert [moved["m"].mean(), moved["y"][:, 1].mean(), moved["y"][:, 1].var()] == approx(
        [2, 2, 4 / 3], abs=0.12
    )


def saved_and_loaded(trace, folder):
    save(folder / "trace.npz", trace)
    return load(folder / "trace.npz")


ROUTES = {
    "generate": lambda _: batch.generate(KEY, (), GAPPY)[0],
    "masked array": lambda _: batch.generate(KEY, (), {"y": np.ma.masked_array(VALUES, ~SEEN)})[0],
    "population": lambda _: importance(KEY, batch, (), GAPPY, 2).trace(1),
    "eager population": lambda _: importance(KEY, batch, (), GAPPY, 2, mode="eager").trace(1),
    "one by one": lambda _: smc_step(
        KEY, batch, importance(KEY, batch, (), {"y": at(0, 4.0)}, 2), None, {"y": at(2, 2.0)}
    ).trace(0),
    "tempering": lambda _: tempered_smc(KEY, batch, (), GAPPY, 8, MOVES["mh"], powers=[0.5, 1]).trace(0),
    "tuning": lambda _: tune_nuts(KEY, batch, ROUTES["generate"](_), ["m", "y"], 20)[0],
    "update": lambda _: batch.update(KEY, ROUTES["generate"](_), {"y": at(1, 7.0)})[0],
    "file": lambda folder: saved_and_loaded(ROUTES["population"](folder), folder),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_trace_keeps_knowing_its_data(route, tmp_path):
    trace = ROUTES[route](tmp_path)
    for regenerate in (batch.regenerate, jax.jit(batch.regenerate, static_argnums=2)):
        redrawn = regenerate(jax.random.key(7), trace, "y")[0]["y"]
        assert (redrawn == trace["y"]).tolist() == SEEN.tolist()


@gen
def group():
    call("g", Vmap(gen(lambda: step.body(0.0, None)[0]), length=3))


def test_a_whole_value_moves_only_by_its_own_name():
    trace, _ = group.generate(KEY, (), {"g/y": VALUES})
    assert (group.regenerate(KEY, trace, "g/y")[0]["g/y"] != VALUES).all()
    with pytest.raises(ChoiceError, match=r"'g' takes in 'g/y'.*Partial\(value, True\)"):
        mh(KEY, group, trace, "g")
    trace, _ = group.generate(KEY, (), {"g/y": Partial(VALUES, True)})
    moved, _ = group.regenerate(jax.random.key(1), trace, "g")
    assert (moved["g/y"] == VALUES).all() and (moved["g/x"] != trace["g/x"]).all()


def test_observations_cannot_be_moved_even_by_name():
    with pytest.raises(ChoiceError, match="'g/y' is observed"):
        mh(KEY, group, importance(KEY, group, (), {"g/y": VALUES}, 1).trace(0), "g/y")


@pytest.mark.parametrize("move", [kernel(single_site_mh, Scan(step, 3), ["x", "y"], 9), None])
def test_moves_inside_a_loop_keep_to_the_gaps(move):
    model = Scan(step, 3)
    move = move or kernel(conditional_smc, model, ["x", "y"], 8)
    start = particle_filter(KEY, model, (0.0,), GAPPY, 2000, history=True).population
    moved = rejuvenate(KEY, resample(KEY, start), repeat(move, 5))
    covariance = np.minimum.outer([1, 2, 3], [1, 2, 3]) + np.eye(3)
    exact = covariance[1, SEEN] @ np.linalg.solve(covariance[SEEN][:, SEEN], VALUES[SEEN])
    assert (np.asarray(moved["y"])[:, SEEN] == VALUES[SEEN]).all()
    assert moved.mean("y")[1] == approx(exact, abs=0.15)


leaf = gen(lambda mean: sample("x", dist.Normal(mean, 1.0)))


@gen
def masked():
    call("b", Mask(leaf), sample("on", dist.Bernoulli(0.5)), 10.0)


@gen
def switched():
    call("s", Switch(a=leaf, b=leaf), sample("on", dist.Bernoulli(0.5)), 10.0)


@gen
def branching():
    if sample("on", dist.Bernoulli(0.5)):
        call("b", leaf, 10.0)


@pytest.mark.parametrize(("model", "address"), [(masked, "b/x"), (switched, "s/b/x"), (branching, "b/x")])
def test_a_branch_with_data_is_never_left_and_never_redrawn(model, address):
    trace, _ = model.generate(KEY, (), {"on": 1, address: 9.5})
    for n in range(6):
        trace, _ = (gibbs if n % 2 else mh)(jax.random.key(n), model, trace, "on")
        assert (trace["on"], trace[address]) == (1, 9.5)
    off, _, _ = model.update(KEY, trace, {"on": 0})
    assert model.update(KEY, off, {"on": 1})[0][address] == 9.5


@gen
def count_or_length():
    counted = sample("counted", dist.Bernoulli(0.3))
    size = sample("size", dist.Poisson(2.0) if counted else dist.Exponential(1.0))
    sample("y", dist.Normal(size, 2.0))


def test_a_choice_that_changes_its_family_is_a_new_choice():
    exact = importance(KEY, count_or_length, (), {"y": 2.0}, 600, mode="eager").mean("counted")
    start = count_or_length.generate(KEY, (), {"y": 2.0})[0]
    move = cycle(kernel(mh, count_or_length, "counted"), kernel(mh, count_or_length, "size"))
    chains = run_chains(KEY, move, start, 600, mode="eager")
    assert chains["counted"].mean() == approx(exact, abs=0.08)


@gen
def bits():
    sample("bits", dist.Bernoulli(jnp.array([0.2, 0.8])[sample("z", dist.Bernoulli(0.5))]).expand((3,)))


def test_gibbs_over_a_partly_observed_choice_matches_enumeration():
    data = {"bits": Partial(np.ones(3, int), SEEN)}
    move = repeat(cycle(kernel(gibbs, bits, "bits"), kernel(gibbs, bits, "z")), 10)
    moved = rejuvenate(KEY, importance(KEY, bits, (), data, 4000), move)
    assert moved["bits"].mean(0) == approx(enumerate_posterior(bits, (), data).mean("bits"), abs=0.025)
