"""States saved in version 1 of the format open whole, and go on."""

from pathlib import Path

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import Mask, call, gen, sample
from ppl.inference import kernel, load, mh, random_walk_mh, rejuvenate, repeat, run_chains, save

KEY = jax.random.key(1)


@gen
def with_gaps():
    m = sample("m", dist.Normal(0.0, 1.0))
    sample("y", dist.Normal(m, 1.0).expand((3,)))
    call("b", Mask(gen(lambda: sample("x", dist.Normal(m, 1.0)))), sample("on", dist.Bernoulli(0.5)))


@pytest.mark.parametrize("name", ["vmap", "eager", "chains"])
def test_a_population_still_knows_its_data(name):
    state = load(Path(__file__).parent / "version_1" / "gaps.npz")[name]
    population = state.final if name == "chains" else state
    moved = rejuvenate(KEY, population, repeat(kernel(mh, with_gaps, ["y", "on", "b"]), 6))
    assert (moved["y"][:, ::2] == np.array([4, 2])).all() and (moved["b/x"] == 1.5).all()
    assert (moved["y"][:, 1] != population["y"][:, 1]).any()


@pytest.mark.parametrize("name", ["population", "trace", "chains", "filter"])
def test_released_samples_lose_no_array(name, shared, tmp_path):
    path = shared / "released" / "01cca39" / f"{name}.npz"
    save(tmp_path / "again.npz", load(path))
    with np.load(path) as old, np.load(tmp_path / "again.npz") as new:
        kept = {new[array].tobytes() for array in new}
        assert all(old[a].tobytes() in kept for a in old if a != "outline" and old[a].dtype != bool)


def test_released_chains_go_on(shared):
    @gen
    def model():
        sample("y", dist.Normal(sample("mean", dist.Normal(0.0, 1.0)), 1.0).expand((4,)))

    old = load(shared / "released" / "01cca39" / "chains.npz")
    assert "mean" in old.summary().rows and "mean" in old.to_arviz().posterior and old.divergences == 0
    more = run_chains(KEY, kernel(random_walk_mh, model, "mean"), old, 2000)
    assert more["mean"].mean() == approx(float(more.final.trace(0)["y"].sum()) / 5, abs=0.05)
