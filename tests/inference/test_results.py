"""Chains, their diagnostics and exports, saving, and sharding."""

import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import gen, sample
from ppl.errors import InputError
from ppl.inference import cycle, importance, kernel, load, mh, random_walk_mh, run_chains, save

KEY = jax.random.key(0)


@gen
def model():
    x = sample("x", dist.Normal(0.0, 1.0))
    sample("y", dist.Normal(x, 1.0))


MOVES = cycle(kernel(mh, model, "x"), kernel(random_walk_mh, model, "x", 2.0))


@pytest.fixture(scope="module")
def start():
    return importance(KEY, model, (), {"y": 2.0}, 4)


@pytest.fixture(scope="module")
def chains(start):
    return run_chains(KEY, MOVES, start, 4000, burn_in=100)


def test_diagnostics_tell_mixed_chains_from_stuck_ones(start, chains):
    row = chains.summary()["x"]
    assert (row["mean"], row["sd"], row["r_hat"]) == approx((1, 0.5**0.5, 1), abs=0.03)
    assert 2000 < row["ess"] < 16_000
    assert chains.acceptance[:, 1].mean() == approx(2 / np.pi * np.arctan(0.5**0.5), abs=0.02)
    crawl = cycle(kernel(random_walk_mh, model, "x", 0.001))
    assert run_chains(KEY, crawl, start, 100).summary()["x"]["r_hat"] > 2


def test_chains_continue_from_a_file_and_with_a_progress_bar_as_if_unbroken(start, chains, tmp_path, capsys):
    save(tmp_path / "chains", run_chains(KEY, MOVES, start, 4000, burn_in=7))
    rest = run_chains(KEY, MOVES, load(tmp_path / "chains"), 93, progress=True)
    assert (rest["x"] == chains["x"][:, -93:]).all()
    assert "sampling" in capsys.readouterr().err


def test_eager_chains_record_choices_that_come_and_go():
    maybe = gen(lambda: sample("b", dist.Bernoulli(0.5)) and sample("x", dist.Normal()))
    chains = run_chains(KEY, kernel(mh, maybe, "b"), maybe.simulate(KEY), 30, thin=2, mode="eager")
    assert 0 < chains.summary()["x"]["exists"] == chains["b"].mean() < 1


def test_plots_and_exports_hold_the_draws(start, chains):
    assert (chains.plot().axes[0].lines[2].get_ydata() == chains["x"][2]).all()
    assert sum(bar.get_height() for bar in start.plot("x").axes[0].patches) == approx(1)
    pytest.importorskip("arviz")
    assert (chains.to_arviz().posterior["x"].values == chains["x"]).all()
    assert set(start.to_arviz(KEY).posterior["x"].values[0]) <= set(np.asarray(start["x"]))


class Scene(NamedTuple):
    heights: np.ndarray


def test_a_type_of_the_users_own_must_be_named_to_be_loaded(tmp_path):
    trace = gen(lambda scene, text: scene).simulate(KEY, (Scene(np.arange(3)), "tall"))
    save(tmp_path / "trace", {"trace": trace, "key": KEY})
    with pytest.raises(InputError, match="Scene"):
        load(tmp_path / "trace")
    loaded = load(tmp_path / "trace", [Scene])
    assert (loaded["trace"].retval.heights.tolist(), loaded["trace"].args[1], loaded["key"]) == (
        [0, 1, 2],
        "tall",
        KEY,
    )
    with pytest.raises(InputError, match="function cannot be saved"):
        save(tmp_path / "trace", lambda: 0)


def test_a_bad_file_is_refused(tmp_path):
    path = tmp_path / "state"
    save(path, np.arange(100))
    whole = path.read_bytes()
    with pytest.raises(InputError, match="larger than"):
        load(path, max_bytes=100)

    def archive(**arrays):
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    future = np.frombuffer(b'{"format": "hearsay-state", "version": 3}', np.uint8)
    for data in (b"", b"text", whole[:200], archive(outline=np.array([print])), archive(outline=future)):
        path.write_bytes(data)
        with pytest.raises(InputError, match=r"state: (this is not|saved in format version 3)"):
            load(path)
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "absent")


SCRIPT = """
import sys
import jax, numpy as np, numpyro.distributions as dist
from ppl import at, gen, sample
from ppl.inference import importance, kernel, load, mh, save, smc_step

@gen
def model():
    sample("y", dist.Normal(sample("x", dist.Normal()), 1.0).expand((10,)))

@jax.jit
def step(key, population, t):
    key, seen = jax.random.fold_in(key, t), {"y": at(t, t / 5)}
    return smc_step(key, model, population, None, seen, kernel=kernel(mh, model, "x"))

if sys.argv[1] == "resume":
    key, population = load("halfway")
else:
    key = jax.random.key(0)
    population = importance(key, model, (), {"y": at(0, 0.0)}, 4000, mode="sharded")
for t in range(int(population.health.step) + 1, 10):
    population = step(key, population, t)
    if t == 5:
        save("halfway", (key, population))
assert population.particles["x"].sharding.shard_shape((4000,)) == (2000,)
np.save(sys.argv[1], [*np.asarray(population["x"]), population.log_evidence, population.mean("x")])
"""


def test_a_run_sharded_over_devices_resumes_in_a_new_process(tmp_path):
    environment = os.environ | {
        "JAX_NUM_CPU_DEVICES": "2",
        "JAX_PLATFORMS": "cpu",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    for part in ("unbroken", "resume"):
        subprocess.run([sys.executable, "-c", SCRIPT, part], cwd=tmp_path, env=environment, check=True)
    unbroken = np.load(tmp_path / "unbroken.npy")
    assert (unbroken == np.load(tmp_path / "resume.npy")).all()
    assert unbroken[-1] == approx(9 / 11, abs=0.03)
