"""Addresses and weights, against values worked out by hand, both eagerly and compiled."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import (
    ChoiceError,
    ControlFlowError,
    Mask,
    Partial,
    Scan,
    Switch,
    Vmap,
    at,
    call,
    condition,
    factor,
    gen,
    observe,
    optional,
    sample,
)
from ppl.errors import InputError
from ppl.inference import mh

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)
AT_ZERO = -0.9189385  # the log density of N(0, 1) at 0


@pytest.fixture(params=["eager", "jit"])
def run(request):
    return lambda function, *args: (jax.jit(function) if request.param == "jit" else function)(*args)


@gen
def normal():
    return sample("x", dist.Normal(0.0, 1.0))


@gen
def parent(scale):
    x = sample("x", dist.Normal(0.0, scale))
    return x + call("child", normal)


@gen
def gated():
    return call("gate", Mask(normal), sample("b", dist.Bernoulli(0.3)))


@gen
def height():
    return sample("h", dist.DiscreteUniform(1, 4))


@gen
def padded_stacks():
    n = sample("n", dist.DiscreteUniform(1, 8))
    call("stacks", Vmap(Mask(height)), jnp.arange(8) < n)


@gen
def python_stacks():
    for i in range(sample("n", dist.DiscreteUniform(1, 8))):
        call(f"stack{i}", height)


def test_every_operation_has_its_weight(run):
    def operations():
        trace, generated = parent.generate(KEY, (1.0,), {"x": 3.0})
        new, updated, discard = parent.update(KEY, trace, {"x": 2.0})
        _, rescaled, _ = parent.update(KEY, new, {}, (2.0,))
        redrawn, regenerated = parent.regenerate(jax.random.key(1), trace, ["child"])
        assessed = parent.assess((1.0,), {"x": 1, "child": {"x": 0}})
        return (
            trace,
            new,
            redrawn,
            discard,
            assessed,
            [generated, updated, rescaled, regenerated, parent.project(trace, "x")],
        )

    trace, new, redrawn, discard, assessed, weights = run(operations)
    assert weights == approx([-5.4189, 2.5, 1.5 - np.log(2), 0, -5.4189], abs=1e-4)
    assert assessed == approx((2 * AT_ZERO - 0.5, 1))
    assert discard == {"x": 3.0}
    assert new["child/x"] == trace["child/x"] != redrawn["child/x"]
    assert trace.retval == approx(3 + trace["child/x"])


@pytest.mark.parametrize(
    "operation",
    [
        lambda trace: parent.generate(KEY, (1.0,), {"xx": 3.0}),
        lambda trace: parent.update(KEY, trace, {"xx": 3.0}),
        lambda trace: parent.assess((1.0,), trace.choices | {"xx": 3.0}),
        lambda trace: parent.regenerate(KEY, trace, ["xx"]),
        lambda trace: parent.project(trace, ["x", "xx"]),
        lambda trace: mh(KEY, parent, trace, ["xx"]),
        lambda trace: trace["xx"],
    ],
)
def test_a_misspelt_address_is_named_with_a_suggestion(run, operation):
    with pytest.raises(ChoiceError, match=r"'xx'.*did you mean 'x'"):
        run(operation, parent.simulate(KEY, (1.0,)))


def test_a_misspelt_address_inside_combinators_is_named(run):
    with pytest.raises(ChoiceError, match=r"'stacks/hh'.*'stacks/h'"):
        run(lambda: padded_stacks.generate(KEY, (), {"stacks/hh": np.ones(8, int)}))


def test_an_optional_address_may_be_absent():
    trace, _ = python_stacks.generate(KEY, (), {"n": 1})
    assert python_stacks.project(trace, [optional("stack5"), optional("stack0")]) == approx(-np.log(4))


def test_assess_needs_every_live_choice(run):
    with pytest.raises(ChoiceError, match="'child/x'"):
        run(lambda: parent.assess((1.0,), {"x": 0.0}))
    assert jax.jit(lambda b: gated.assess((), {"b": b})[0])(1) == -np.inf
    assert run(lambda b: gated.assess((), {"b": b})[0], 0) == approx(np.log(0.7))


@pytest.mark.parametrize(
    "second",
    [
        lambda: sample("a/x", dist.Normal()),
        lambda: factor("a/x", 0.0),
        lambda: call("a", normal),
        lambda: call("a", Vmap(normal, length=2)),
    ],
)
def test_an_address_used_twice_is_named(run, second):
    twice = gen(lambda: (sample("a/x", dist.Normal()), second()))
    with pytest.raises(ChoiceError, match="'a/x' is used twice"):
        run(twice.simulate, KEY)


def test_removed_choices_are_discarded_and_can_be_restored():
    trace, _ = python_stacks.generate(KEY, (), {"n": 3})
    small, weight, discard = python_stacks.update(KEY, trace, {"n": 1})
    assert discard == {"n": 3, "stack1/h": trace["stack1/h"], "stack2/h": trace["stack2/h"]}
    restored, back, _ = python_stacks.update(KEY, small, discard)
    assert (weight, back) == approx((2.7726, -2.7726), abs=1e-4)
    assert restored.choices == trace.choices


def test_masked_choices_are_discarded_and_can_be_restored(run):
    def there_and_back():
        trace, _ = padded_stacks.generate(KEY, (), {"n": 3})
        small, weight, discard = padded_stacks.update(KEY, trace, {"n": 1})
        return trace, weight, discard, *padded_stacks.update(KEY, small, discard)[:2]

    trace, weight, discard, restored, back = run(there_and_back)
    assert (weight, back) == approx((2.7726, -2.7726), abs=1e-4)
    assert np.flatnonzero(discard["stacks/h"].where).tolist() == [1, 2]
    assert (restored["stacks/h"] == trace["stacks/h"]).all()


def test_flipping_a_mask(run):
    def flips():
        on, _, _ = gated.update(KEY, gated.simulate(KEY), {"b": 1, "gate/x": 0.0})
        off, closing, _ = gated.update(KEY, on, {"b": 0})
        free, opening, _ = gated.update(KEY, off, {"b": 1})
        given, dead = (gated.update(KEY, off, {"b": b, "gate/x": 0.0})[1] for b in (1, 0))
        return free["gate/x"], [closing, opening, given, dead]

    revived, weights = run(flips)
    assert revived != 0
    assert weights == approx([1.7662, -0.8473, -1.7662, -np.inf], abs=1e-4)


@pytest.mark.parametrize("padding", [0.0, 50.0, np.nan])
@pytest.mark.parametrize("loop", [Vmap(Mask(normal)), Scan(gen(lambda c, on: (c, Mask(normal).body(on))))])
def test_padding_never_counts(run, loop, padding):
    def args(n):
        return (np.arange(5) < n,) if isinstance(loop, Vmap) else (0.0, np.arange(5) < n)

    def shrink(values):
        trace, weight = loop.generate(KEY, args(2), {"x": Partial(values, np.arange(5) < 2)})
        return weight, loop.update(KEY, trace, {}, args(1))[2]

    weight, discard = run(shrink, np.array([0, 0, padding, padding, padding]))
    assert weight == approx(2 * AT_ZERO)
    assert np.flatnonzero(discard["x"].where).tolist() == [1]


def test_a_loop_can_change_length(run):
    loop = Vmap(gen(lambda mean: sample("x", dist.Normal(mean, 1.0))))

    def resize():
        trace, _ = loop.generate(KEY, (np.zeros(2),), {"x": [0.0, 0.0]})
        return loop.update(KEY, trace, {"x": at(2, 0.0)}, (np.zeros(4),)), loop.update(
            KEY, trace, {}, (np.zeros(1),)
        )

    (longer, grown, nothing), (_, shrunk, discard) = run(resize)
    assert (grown, shrunk) == approx((AT_ZERO, -AT_ZERO))
    assert np.flatnonzero(longer["x"]).tolist() == [3]
    assert not np.any([entry.where for entry in nothing.values()])
    assert np.flatnonzero(discard["x"].where).tolist() == [1]


def test_a_kept_value_outside_its_new_support_is_impossible(run):
    model = gen(lambda: sample("pick", dist.DiscreteUniform(1, sample("n", dist.DiscreteUniform(1, 8)))))
    trace, _ = model.generate(KEY, (), {"n": 5, "pick": 5})
    assert run(lambda n: model.update(KEY, trace, {"n": n})[1], 3) == -np.inf


def test_a_kept_value_of_the_wrong_shape_is_named():
    model = gen(lambda: sample("v", dist.Normal(np.zeros(sample("n", dist.DiscreteUniform(1, 8))), 1.0)))
    trace, _ = model.generate(KEY, (), {"n": 5})
    with pytest.raises(ChoiceError, match=r"'v'.*\(3,\).*kept.*\(5,\)"):
        model.update(KEY, trace, {"n": 3})
    assert model.update(KEY, trace, {"n": 1, "v": [0.0]})[1] == approx(AT_ZERO - model.project(trace, "v"))


@pytest.mark.parametrize(
    "model",
    [
        gen(lambda: sample("x", dist.Normal(np.zeros(3), 1.0))),
        gen(lambda: sample("x", dist.Normal(np.zeros(3), 1.0).to_event(1))),
        Vmap(normal, length=3),
        Scan(gen(lambda c, _: (c, normal.body())), 3),
    ],
)
def test_values_are_never_broadcast(run, model):
    args = (0.0,) if isinstance(model, Scan) else ()
    assert run(lambda x: model.generate(KEY, args, {"x": x})[1], np.zeros(3)) == approx(3 * AT_ZERO)
    for shape in [(3, 1), (1,), (), (4,)]:
        with pytest.raises(ChoiceError, match=r"'x'.*shape.*shape"):
            run(lambda x: model.generate(KEY, args, {"x": x}), np.zeros(shape))


def test_factors_count_as_observations(run):
    @gen
    def model():
        b = sample("b", dist.Bernoulli(0.5))
        call("bonus", Mask(gen(lambda: factor("f", -2.0))), b)
        observe("y", dist.Normal(0.0, 1.0), 0.0)
        condition("not minus", b >= 0)

    def weights(key):
        trace, generated = model.generate(KEY, (), {"b": 0})
        new, regenerated = model.regenerate(key, trace, "b")
        return generated, model.update(KEY, trace, {"b": 1})[1], regenerated, new["b"]

    generated, updated, regenerated, b = run(jax.vmap(weights), jax.random.split(KEY, 8))
    assert (generated[0], updated[0]) == approx((np.log(0.5) + AT_ZERO, -2))
    assert 0 < b.sum() < 8
    assert regenerated == approx(-2 * b)


def test_a_small_weight_survives_a_huge_score(run):
    model = gen(lambda: (factor("huge", -1e6), normal.body()))
    trace, _ = model.generate(KEY, (), {"x": 0.0})
    assert run(lambda: model.update(KEY, trace, {"x": 0.2})[1]) == approx(-0.02, abs=1e-6)


def test_no_two_draws_share_a_key():
    @gen
    def step(carry, _):
        sample("a", dist.Normal())
        call("sub", Vmap(Vmap(normal, length=4), length=4))
        return carry, call("p", normal)

    traces = jax.jit(jax.vmap(lambda key: Scan(step, 4).simulate(key, (0,))))(jax.random.split(KEY, 4000))
    draws = np.concatenate([np.reshape(traces[a], (4000, -1)) for a in traces.addresses], 1)
    assert np.abs(np.corrcoef(draws.T) - np.eye(72)).max() < 0.08
    assert traces.score == approx(-0.5 * (draws**2).sum(1) + 72 * AT_ZERO, rel=1e-5)


def test_recursion_runs_eagerly():
    @gen
    def count():
        return 1 + call("more", count) if sample("go", dist.Bernoulli(0.5)) else 0

    trace, weight = count.generate(KEY, (), {"go": 1, "more/go": 1, "more/more/go": 0})
    assert (trace.retval, weight) == approx((2, 3 * np.log(0.5)))


def test_python_control_flow_inside_a_loop_runs_eagerly():
    loop = Vmap(gen(lambda: call("then", normal) if sample("b", dist.Bernoulli(0.5)) else 0.0), length=2)
    trace, _ = loop.generate(KEY, (), {"b": [0, 0]})
    new, weight, _ = loop.update(KEY, trace, {"b": at(1, 1), "then/x": at(1, 0.0)})
    assert weight == approx(AT_ZERO)
    assert new.live("then/x").tolist() == [False, True]


@pytest.mark.parametrize("model", [python_stacks, gen(lambda: 1 if normal.body() > 0 else 0)])
def test_python_control_flow_under_jit_says_what_to_use(model):
    with pytest.raises(ControlFlowError, match=r"Switch or Mask.*eager"):
        jax.jit(model.simulate)(KEY)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sample("x", dist.Normal()), "no model is running"),
        (lambda: normal(), "simulate"),
        (lambda: parent.simulate(KEY, 1.0), "tuple"),
        (lambda: gen(lambda: sample(3, dist.Normal())).simulate(KEY), "not an address"),
        (lambda: gen(lambda: sample("x", normal)).simulate(KEY), "use call"),
        (lambda: gen(lambda: call("x", print)).simulate(KEY), "@gen"),
        (lambda: normal.generate(KEY, (), {"x": "three"}), "'x' needs a number"),
        (lambda: Vmap(normal).simulate(KEY), "length="),
        (lambda: Vmap(normal, length=2).generate(KEY, (), {"x": at(2, 0.0)}), "'x' has elements 0 to 1"),
        (lambda: Scan(gen(lambda c, x: c), 2).simulate(KEY, (0.0,)), "pair"),
        (lambda: Mask(normal).simulate(KEY, (np.ones(2),)), r"Vmap\(Mask"),
        (lambda: Switch(a=normal, b=gen(lambda: None)).simulate(KEY, (0,)), "same structure"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_trace_prints_as_a_table_and_text_stays_text():
    trace, _ = gen(lambda: call("<b>\x1b", padded_stacks)).generate(KEY, (), {"<b>\x1b/n": 2})
    assert "- - - - - -]" in repr(trace)
    assert f"{-np.log(8 * 16):.4g}" in repr(trace)
    assert "\x1b" not in repr(trace)
    assert "<b>" not in trace._repr_html_()


def test_an_eager_scan_may_carry_any_python_value():
    @gen
    def spell(so_far, _):
        letter = "ab"[sample("letter", dist.Bernoulli(0.5))]
        return so_far + letter, letter

    trace, _ = Scan(spell, 3).generate(KEY, ("",), {"letter": [0, 1, 1]})
    text, letters = Scan(spell, 3).update(KEY, trace, {"letter": at(1, 0)})[0].retval
    assert (trace.retval[0], text, letters.tolist()) == ("abb", "aab", ["a", "a", "b"])
