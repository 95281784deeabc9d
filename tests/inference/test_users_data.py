"""The model sees the data as the user gave it: at its precision, with its gaps, and as it is now."""

import types
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from pytest import approx

from ppl import Host, Scan, Vmap, call, factor, gen, observe, sample
from ppl.captures import fingerprint
from ppl.errors import InputError
from ppl.inference import (
    check,
    enumerate_posterior,
    importance,
    kernel,
    load,
    particle_filter,
    posterior_predictive,
    random_walk_mh,
    run_chains,
    run_nuts,
    save,
    smc_step,
    tempered_smc,
)

KEY = jax.random.key(0)
SECONDS = 3 * np.arange(12)
TIMES, YS = 1.7e9 + SECONDS, 0.1 * SECONDS
SLOPE = (SECONDS @ YS) / (1 + SECONDS @ SECONDS)


@gen
def trend(times):
    sample("y", dist.Normal(sample("slope", dist.Normal(0.0, 1.0)) * (times - times[0]), 1.0))


WALK = kernel(random_walk_mh, trend, "slope", 0.03)
ESTIMATES = {
    "importance": lambda t: importance(KEY, trend, (t,), {"y": YS}, 20_000).mean("slope"),
    "tempering": lambda t: tempered_smc(KEY, trend, (t,), {"y": YS}, 500, WALK).mean("slope"),
    "smc": lambda t: smc_step(
        KEY, trend, importance(KEY, trend, (t,), None, 20_000), None, {"y": YS}, kernel=WALK
    ).mean("slope"),
    "nuts": lambda t: run_nuts(KEY, trend, (t,), {"y": YS}, num_draws=300, num_warmup=200)["slope"].mean(),
    "chain": lambda t: run_chains(KEY, WALK, trend.generate(KEY, (t,), {"y": YS})[0], 2000, burn_in=500)[
        "slope"
    ].mean(),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_unix_times_keep_their_differences(name):
    assert ESTIMATES[name](TIMES) == approx(SLOPE, abs=0.004)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    "times", [TIMES.astype(int) * 1000 - 999 * SECONDS, pd.Series(TIMES, index=range(5, 17))]
)
def test_wide_integers_and_series_do_too(times):
    assert ESTIMATES["importance"](times) == approx(SLOPE, abs=0.004)


def test_wide_values_survive_a_filter_a_host_a_file_and_a_prediction(tmp_path):
    seen = []
    host = Host(lambda times: seen.extend(times) or 0 * times)

    @gen
    def tick(before, time):
        observe("gap", dist.Normal(3.0, 1.0), time - before + host(time))
        return time, time

    result = particle_filter(KEY, Scan(tick), (TIMES[0] - 3, TIMES), None, 2)
    assert result.log_evidence == approx(-6 * np.log(2 * np.pi)) and seen == TIMES.tolist()
    save(tmp_path / "state.npz", importance(KEY, trend, (TIMES,), {"y": YS}, 5000))
    replicas = posterior_predictive(KEY, trend, load(tmp_path / "state.npz"))["y"]
    assert replicas.mean((0, 1)) == approx(YS, abs=0.2)


def test_ordinary_data_stays_in_32_bits():
    assert importance(KEY, trend, (SECONDS / 7,), {"y": YS}, 2)["slope"].dtype == np.float32


@gen
def pick():
    return sample("m", dist.DiscreteUniform(0, 4))


@gen
def given():
    sample("y", dist.Normal(pick.body(), 1.0).expand((3,)))


@gen
def passed(ys):
    observe("y", dist.Normal(pick.body(), 1.0).expand((3,)), ys)


@gen
def looped(ys):
    call("each", Vmap(gen(lambda m, y: observe("y", dist.Normal(m, 1.0), y)), (None, 0)), pick.body(), ys)


def mean_of(ys):
    odds = np.exp(-0.5 * ((np.arange(5)[:, None] - np.array(ys)) ** 2).sum(1))
    return odds @ np.arange(5) / odds.sum()


@pytest.mark.parametrize("mode", ["vmap", "eager"])
@pytest.mark.parametrize(
    ("data", "present"),
    [
        ([1.0, 4, 2], [1, 4, 2]),
        (pd.Series([1.0, 4, 2], index=[7, 0, 3]), [1, 4, 2]),
        (np.ma.masked_equal([1.0, -999, 2], -999), [1, 2]),
        (pd.Series([1, pd.NA, 2], dtype="Int64"), [1, 2]),
    ],
)
def test_containers_and_gaps(data, present, mode):
    for model in (passed, looped):
        assert enumerate_posterior(model, (data,), mode=mode).mean("m") == approx(mean_of(present), abs=1e-4)
    if mode == "vmap":
        assert importance(KEY, given, (), {"y": data}, 20_000).mean("m") == approx(mean_of(present), abs=0.03)


def test_computing_with_gaps_is_refused():
    model = gen(lambda xs: sample("y", dist.Normal(jnp.sum(xs), 1.0)))
    with pytest.raises(InputError, match="missing values"):
        importance(KEY, model, (np.ma.masked_equal([1.0, -999], -999),), None, 2)


LEVEL = 0.0


class Study:
    def __init__(self):
        self.level = 0.0

    def read(self):
        return self.level


def test_what_a_model_reads_is_read_anew(monkeypatch):
    array, table, study, frame = np.zeros(1), {"k": [0.0]}, Study(), pd.DataFrame({"a": [0.0]})
    settings, cell = types.SimpleNamespace(level=0.0), 0.0
    host = Host(lambda rows: 0 * rows + settings.level)

    @gen
    def model():
        mean = LEVEL + array[0] + table["k"][0] + study.read() + frame["a"].sum() + cell + host(1.0)
        sample("x", dist.Normal(mean, 1e-3))

    def mean():
        return round(importance(KEY, model, (), None, 2).mean("x").item())

    means = [mean()]
    for change in (
        lambda: monkeypatch.setitem(globals(), "LEVEL", 1.0),
        lambda: array.fill(1),
        lambda: table["k"].insert(0, 1.0),
        lambda: setattr(study, "level", 1.0),
        lambda: frame.update({"a": [1.0]}),
        lambda: setattr(settings, "level", 1.0),
    ):
        change()
        means.append(mean())
    cell = 1.0
    assert [*means, mean()] == list(range(8))


def test_an_unchanged_model_is_traced_once():
    runs = []
    model = gen(lambda: runs.append(sample("x", dist.Normal(TIMES.size, 1.0)).shape))
    for _ in range(3):
        importance(KEY, model, (), None, 2)
    assert len(runs) == 1


@gen
def grouped(groups):
    sample("y", dist.Normal(sample("a", dist.Normal(jnp.zeros(3), 3.0))[groups], 1.0))


def test_a_global_that_only_shares_an_addresss_name_is_not_watched(monkeypatch):
    model = gen(lambda: sample("LEVEL", dist.Normal(0.0, 1.0)))
    before = fingerprint(model)
    monkeypatch.setitem(globals(), "LEVEL", 5.0)
    assert fingerprint(model) == before


def test_an_index_past_the_end_is_refused():
    args, data = (np.array([1, 2, 3]),), {"y": np.zeros(3)}
    with pytest.raises(InputError, match=r"test_users_data.py:\d+: index 3 is out of bounds"):
        grouped.generate(KEY, args, data)
    with pytest.raises(InputError, match=r"'y'.*index past the end"):
        importance(KEY, grouped, args, data, 10)
    with pytest.raises(InputError, match="'y'"):
        run_nuts(KEY, grouped, args, data)
    assert check(KEY, grouped, args, ["y"]).failed == ["indices in range"]
    assert jnp.arange(3)[5] == 2


def test_numpyro_statements_count():
    @gen
    def model():
        m = numpyro.sample("m", dist.DiscreteUniform(0, 4))
        with numpyro.plate("rows", 2):
            numpyro.sample("y", dist.Normal(m, 1.0), obs=np.array([1.0, 4]))
            factor("half", -0.25 * (m - 2) ** 2)
        numpyro.factor("last", -0.5 * (m - 3) ** 2)

    assert enumerate_posterior(model).mean("m") == approx(mean_of([1, 4, 2, 3]), abs=1e-4)


def test_numpyros_validation_is_left_as_it_is():
    flags = []
    with warnings.catch_warnings(action="error"):
        gen(lambda: flags.append(dist.Normal._validate_args) or sample("x", dist.Normal(0.0, -1.0))).simulate(
            KEY
        )
    assert flags == [dist.Normal._validate_args]
    with pytest.raises(ValueError, match="scale"):
        dist.Normal(0.0, -1.0, validate_args=True)
