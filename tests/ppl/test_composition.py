"""Combinators nested at random, against the same program written with Python's own loops and branches."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from ppl import Mask, Scan, Switch, Vmap, at, call, factor, gen, sample
from ppl.inference import check

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)
OFFSETS = np.array([0.0, 1.0], np.float32)

shapes = st.recursive(
    st.sampled_from([("normal",), ("factor",)]),
    lambda inner: (
        st.tuples(st.sampled_from(["vmap", "scan", "mask"]), inner)
        | st.tuples(st.sampled_from(["switch", "then"]), inner, inner)
    ),
    max_leaves=3,
)


def build(shape):
    """A model from one number to another."""
    kind, parts = shape[0], [build(part) for part in shape[1:]]

    @gen
    def model(x):
        match kind:
            case "normal":
                return sample("x", dist.Normal(x / 2, 1.0))
            case "factor":
                factor("f", -jnp.abs(x))
                return x
            case "vmap":
                return call("v", Vmap(parts[0]), x + OFFSETS).sum()
            case "scan":
                return call("s", Scan(gen(lambda c, o: (parts[0].body(c + o), None))), x, OFFSETS)[0]
            case "mask":
                return call("m", Mask(parts[0]), sample("on", dist.Bernoulli(0.6)), x)
            case "switch":
                return call("w", Switch(a=parts[0], b=parts[1]), sample("which", dist.Bernoulli(0.6)), x)
        return call("b", parts[1], call("a", parts[0], x))

    return model


def reference(shape, x, trace, path="", index=()):
    """The score and the return value, reading only the choices that plain Python would make."""

    def inner(part, name, x, more=()):
        return reference(shape[part], x, trace, f"{path}{name}/", index + more)

    def read(name):
        return float(np.asarray(trace[path + name])[index])

    match shape[0]:
        case "normal":
            return stats.norm.logpdf(read("x"), x / 2), read("x")
        case "factor":
            return -abs(x), x
        case "vmap":
            return tuple(np.sum([inner(1, "v", x + o, (i,)) for i, o in enumerate(OFFSETS)], 0))
        case "scan" | "then":
            looped = shape[0] == "scan"
            first, x = inner(1, "s", x, (0,)) if looped else inner(1, "a", x)
            second, x = inner(1, "s", x + 1, (1,)) if looped else inner(2, "b", x)
            return first + second, x
        case "mask":
            flag = read("on")
            score, x = inner(1, "m", x) if flag else (0, 0)
        case _:
            flag = read("which")
            score, x = inner(2, "w/b", x) if flag else inner(1, "w/a", x)
    return score + np.log(0.6 if flag else 0.4), x


@settings(max_examples=40)
@given(shapes, st.integers(0, 1000))
def test_scores_and_weights_match_plain_python(shape, seed):
    model, keys = build(shape), jax.random.split(jax.random.key(seed), 3)
    old, other = (model.simulate(key, (jnp.float32(0.5),)) for key in keys[:2])
    new, weight, discard = model.update(keys[2], old, other.choices)
    (before, retval), (after, _) = reference(shape, 0.5, old), reference(shape, 0.5, other)
    assert (old.score, old.retval, new.score, weight) == approx(
        (before, retval, after, after - before), abs=1e-3
    )
    assert model.update(keys[2], new, discard)[1] == approx(before - after, abs=1e-3)


@settings(max_examples=1)
@given(shapes.filter(lambda shape: len(shape) > 1))
@example(("scan", ("switch", ("vmap", ("mask", ("normal",))), ("factor",))))
def test_the_checker_passes_random_models(shape):
    report = check(KEY, build(shape), (jnp.float32(0.5),))
    assert report, report


runs = []


@gen
def sticky(state, _):
    """A change to one step reaches as many later steps as keep their state."""
    runs.append(1)
    fresh = call("new", Mask(gen(lambda: sample("x", dist.Normal()))), sample("jump", dist.Bernoulli(0.4)))
    state = jnp.where(fresh == 0, state, fresh)
    return state, call("ys", Vmap(gen(lambda m: sample("y", dist.Normal(m, 1.0)))), state + OFFSETS)


@gen
def series():
    last, ys = call("s", Scan(sticky, 6), sample("start", dist.Normal()))
    return sample("end", dist.Normal(last + ys.sum(), 1.0))


@pytest.mark.parametrize(
    "edit", [lambda i: {"s/jump": at(i, i % 2)}, lambda i: {"s/ys/y": at((i, i % 2), 0.5)}]
)
def test_an_update_of_one_element_equals_the_whole_update(edit):
    def both(key, index):
        trace = series.simulate(key)
        local, whole = (series.update(KEY, trace, edit(index), args) for args in (None, ()))
        return jax.tree.leaves(local), jax.tree.leaves(whole)

    for local, whole in zip(
        *jax.jit(jax.vmap(both))(jax.random.split(KEY, 70), np.arange(70) % 7), strict=True
    ):
        np.testing.assert_allclose(local, whole, atol=1e-4)


def test_an_update_of_one_element_reruns_only_the_steps_that_it_reaches():
    trace, _ = series.generate(KEY, (), {"s/jump": [0, 1, 0, 1, 0, 0]})
    runs.clear()
    local, weight = series.regenerate(jax.random.key(1), trace, {"s/new/x": at(1)})
    assert len(runs) == 3
    whole, expected = series.regenerate(jax.random.key(1), trace, {"s/new/x": np.arange(6) == 1})
    assert np.array([local.score, weight]) == approx(np.array([whole.score, expected]))
    assert weight != 0
    moved, _, _ = series.update(KEY, trace, {"start": 2.0, "s/ys/y": at(5, OFFSETS)})
    assert moved.score == approx(series.assess((), moved.choices)[0])
