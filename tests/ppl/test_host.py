import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import Host, Mask, call, gen, sample
from ppl.errors import InputError
from ppl.inference import importance

KEY = jax.random.key(0)


def counting(function, **options):
    batches = []
    return Host(lambda *rows: batches.append(rows) or function(*rows), **options), batches


@pytest.mark.parametrize("mode", ["vmap", "eager"])
def test_calls_are_batched_merged_and_cached_and_dead_ones_dropped(mode):
    square, simulated = counting(lambda n: n**2, dtype=int)
    length, scored = counting(
        lambda texts, n: [-abs(len(text) - m) for text, m in zip(texts, n, strict=True)]
    )

    @gen
    def model():
        n = sample("n", dist.DiscreteUniform(0, 3))
        sample("said", length.given(call("odd", Mask(gen(square)), n % 2, n)))

    for _ in range(2):
        population = importance(KEY, model, (), {"said": "four"}, 24, mode=mode)
    expected = -np.abs(4 - np.array([0, 1, 0, 9]))[population["n"]]
    assert population.scores == approx(expected - np.log(4))
    assert [sorted(n) for (n,) in simulated] == [[1, 3]]
    assert sorted(n for _, batch in scored for n in batch) == [0, 1, 9]
    assert len(scored) <= 2
    assert scored[0][0][0] == "four"


def test_the_cache_forgets_the_least_recently_used():
    host, batches = counting(lambda x: 2 * x, cache_size=2)
    assert [host(x) for x in (1.0, 2.0, 1.0, 3.0, 1.0, 2.0)] == [2, 4, 2, 6, 2, 4]
    assert [x.item() for (x,) in batches] == [1, 2, 3, 2]
    assert jax.vmap(host)(jnp.arange(5.0)).tolist() == [0, 2, 4, 6, 8]


def test_a_sampler_makes_a_host_site_simulable_alike_in_both_modes():
    noisy = Host(lambda y, x: -0.5 * (y - x) ** 2, sampler=lambda random, x: x + random.normal())
    model = gen(lambda: sample("y", noisy.given(3.0)))
    eager, compiled = model.simulate(KEY), jax.jit(model.simulate)(KEY)
    assert eager["y"] == compiled["y"] != 3
    assert compiled.score == approx(-0.5 * (eager["y"] - 3) ** 2)


def test_a_result_of_the_wrong_shape_is_explained():
    with pytest.raises(InputError, match=r"must return shape \(1,\), not \(\)"):
        Host(lambda x: 0.0)(1.0)


def test_large_arguments_do_not_hang_the_callback():
    total = Host(lambda rows: rows.sum(1))
    run = jax.jit(jax.vmap(lambda row: total(row + 1)))
    assert [run(jnp.full((100, 5000), n, float))[0] for n in range(3)] == [5000, 10_000, 15_000]
