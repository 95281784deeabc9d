"""Every kernel must pass the checker, and the checker must catch planted bugs."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import ChoiceError, Mask, Scan, Vmap, at, call, condition, factor, gen, optional, sample
from ppl.errors import InputError
from ppl.inference import (
    accept,
    check,
    conditional_smc,
    cycle,
    gibbs,
    hmc,
    importance,
    involutive_mh,
    kernel,
    mala,
    mh,
    mixture,
    nuts,
    proposal_mh,
    random_walk_mh,
    rejection,
    rejuvenate,
    repeat,
    run_chains,
    score_gradient,
    single_site_mh,
    surrogate_mh,
    tune_nuts,
)
from ppl.inference.benchmark import problems, tasks
from ppl.inference.invariance import _balance

KEY = jax.random.key(0)


def check_kernel(model, move, observed=("y",), args=(), **options):
    return check(KEY, model, args, observed, move, identities=False, **options)


@gen
def scale():
    x = sample("x", dist.Exponential(1.0))
    sample("y", dist.Normal(x, 1.0))


@gen
def drift(trace):
    sample("x", dist.Normal(0.5 * trace["x"] + 0.2, 0.7))


@gen
def log_step(_):
    sample("u", dist.Normal(0.0, 0.8))


def stretch(trace, move):
    return {"x": trace["x"] * jnp.exp(move["u"])}, {"u": -move["u"]}


@gen
def extra():
    return sample("z", dist.Normal(1.0, 1.0))


@gen
def gated():
    b = sample("b", dist.Bernoulli(0.3))
    limit = sample("limit", dist.Uniform(1.0, 2.0))
    x = sample("x", dist.Uniform(0.0, limit))
    c = sample("c", dist.Categorical(jnp.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]])))
    sample("y", dist.Normal(x + c.sum() + call("extra", Mask(extra), b & (x > 0.3)), 1.0))


@gen
def flip(trace):
    sample("b", dist.Bernoulli(jnp.where(trace["b"], 0.1, 0.7)))


@gen
def link(state, _):
    moves = sample("moves", dist.Bernoulli(0.6))
    state = state + call("step", Mask(extra), moves)
    sample("y", dist.Normal(state, 1.0))
    return state, None


@gen
def chain():
    last, _ = call("t", Scan(link, 4), 0.0)
    sample("y", dist.Normal(last, 2.0))


def toggle(_, element):
    return {"t/moves": 1 - element["t/moves"]}


SEEN = ("y", "t/y")
CORRECT = {
    "resimulation": (gated, kernel(mh, gated, {"b": True, "c": at(1)})),
    "custom proposal": (scale, kernel(proposal_mh, scale, drift)),
    "proposal that changes structure": (gated, kernel(proposal_mh, gated, flip)),
    "random walk that changes structure": (gated, kernel(random_walk_mh, gated, ["x", "extra"], 0.5)),
    "involution": (scale, kernel(involutive_mh, scale, log_step, stretch)),
    "gibbs": (gated, mixture(kernel(gibbs, gated, "c"), kernel(gibbs, gated, "b"), weights=[1, 2])),
    "mala and hmc": (scale, cycle(kernel(mala, scale, "x", 0.9), kernel(hmc, scale, "x", 0.5, 3))),
    "nuts": (gated, kernel(nuts, gated, ["x", "limit", "extra"], 0.5, max_tree_depth=3)),
    "single site": (chain, kernel(single_site_mh, chain, ["t/moves", "t/step"], 3, loop="t"), SEEN),
    "single site, symmetric": (chain, kernel(single_site_mh, chain, toggle, 3, loop="t"), SEEN),
    "conditional smc": (chain, kernel(conditional_smc, chain, ["t/moves", "t/step"], 3, loop="t"), SEEN),
    "reversible jump": (
        tasks.polynomial,
        kernel(involutive_mh, tasks.polynomial, tasks.birth_or_death, tasks.jump),
        ["y"],
        (problems.polynomial_data()[0][:2],),
    ),
}


@pytest.mark.parametrize("name", CORRECT)
def test_our_kernels_leave_the_posterior_invariant(name):
    report = check_kernel(*CORRECT[name])
    assert report, report


@gen
def branching():
    count = 1 + sample("more", dist.Bernoulli(0.5))
    total = sum(sample(f"x{i}", dist.Normal(1.0, 1.0)) for i in range(count))
    sample("y", dist.Normal(total, 1.0))


def test_kernels_run_on_a_model_with_python_control_flow():
    both = ["x0", optional("x1")]
    moves = (
        kernel(gibbs, branching, "more"),
        kernel(mh, branching, "more"),
        kernel(random_walk_mh, branching, both),
    )
    report = check(KEY, branching, (), ["y"], cycle(*moves), num_moves=1, mode="eager")
    assert report, report
    trace, _ = branching.generate(KEY, (), {"more": 1, "x0": 0.0, "x1": 1.0, "y": 3.0})
    assert score_gradient(branching, trace, both) == approx({"x0": 3.0, "x1": 2.0})
    new, accepted = mala(KEY, branching, trace, both, 0.01)
    assert accepted
    assert 0 < abs(new["x0"]) < 0.05


def without_hastings(key, trace):
    proposal_key, accept_key = jax.random.split(key)
    new, weight, _ = scale.update(key, trace, drift.simulate(proposal_key, (trace,)).choices)
    return accept(accept_key, trace, new, weight)


def with_one_key(key, trace):
    new, weight, _ = scale.update(key, trace, {"x": trace["x"] + jax.random.normal(key)})
    return accept(key, trace, new, weight)


def with_a_stale_score(key, trace):
    x = trace.sites["x"]
    return trace.replace(sites=trace.sites | {"x": x._replace(value=x.value + 0.1)}), True


@pytest.mark.parametrize(
    ("move", "finding"),
    [
        (without_hastings, "invariance"),
        (kernel(involutive_mh, scale, log_step, stretch, jacobian=False), "invariance"),
        (with_one_key, "invariance"),
        (kernel(mh, scale, "y"), "observations kept"),
        (with_a_stale_score, "traces consistent"),
        (lambda key, trace: (trace, True), "kernel moves"),
    ],
)
def test_the_checker_catches_planted_bugs(move, finding):
    report = check_kernel(scale, move)
    assert not report
    assert finding in report.failed


def test_the_false_alarm_rate_holds_for_a_kernel_that_is_not_reversible():
    random = np.random.default_rng(0)
    starts = [random.integers(3, size=200) for _ in range(300)]
    alarms = [not _balance({"x": x}, {"x": (x + 1) % 3}, 0.1)[0] for x in starts]
    assert 0 < np.mean(alarms) < 0.1


def test_the_checker_catches_broken_models():
    hidden = np.random.default_rng(0)
    impure = gen(lambda: sample("x", dist.Normal(hidden.normal(), 1.0)))
    assert {"assess equals score", "eager against compiled"} <= set(check(KEY, impure).failed)
    copies = gen(lambda: sample("b", dist.Delta(sample("a", dist.Normal()))))
    assert "independent draws" in check(KEY, copies, mode="eager").failed
    assert check(KEY, branching).failed == ["compiles"]


@gen
def conditioned():
    dice = sample("dice", dist.DiscreteUniform(1, 4).expand((2,)))
    condition("high", dice.sum() > 4)
    factor("bias", -0.5 * dice[0])


def test_a_model_with_factors_is_checked_from_exact_samples():
    assert check_kernel(conditioned, kernel(mh, conditioned, "dice"), ())

    def ignoring_the_weight(key, trace):
        new, weight = conditioned.regenerate(key, trace, "dice")
        return accept(key, trace, new, jnp.where(weight > -np.inf, 0, weight))

    exact = rejection(KEY, conditioned, (), None, 3000)
    assert check_kernel(conditioned, ignoring_the_weight, (), posterior=exact).failed == ["invariance"]
    with pytest.raises(InputError, match="needs exact samples"):
        check_kernel(scale, without_hastings, {"y": 1.0})


def test_a_symmetric_proposal_is_accepted_by_the_change_in_score():
    walk = gen(lambda trace: sample("x", dist.Normal(trace["x"], 1.0)))
    trace, _ = scale.generate(KEY, (), {"x": 1.0, "y": 0.0})
    moved = jax.jit(jax.vmap(lambda key: proposal_mh(key, scale, trace, walk)[1]))(
        jax.random.split(KEY, 50_000)
    )
    x = np.linspace(0, 8, 8001)
    chance = np.exp(problems.log_normal(x, 1, 1) + np.minimum(0, 1.5 - x - x**2 / 2))
    assert moved.mean() == approx(np.trapezoid(chance, x), abs=0.008)


def test_an_involutive_move_runs_the_model_once_and_never_copies_its_arguments():
    runs = []

    @gen
    def model(big):
        runs.append(1)
        table = sample("table", dist.Categorical(jnp.ones((4, 3))))
        factor("fit", big[table].sum())

    @gen
    def pick(_):
        sample("entry", dist.Categorical(jnp.ones(4))), sample("value", dist.Categorical(jnp.ones(3)))

    def swap(trace, move):
        entry = move["entry"]
        return {"table": at(entry, move["value"])}, {"entry": entry, "value": trace["table"][entry]}

    population = importance(KEY, model, (jnp.zeros(7919),), None, 8)
    runs.clear()
    moves = lambda p, count: rejuvenate(KEY, p, repeat(kernel(involutive_mh, model, pick, swap), count))  # noqa: E731
    program = str(jax.make_jaxpr(moves)(population, 3))
    assert len(runs) == 1
    assert "[7919]" in program
    assert "[8,7919]" not in program


@pytest.mark.parametrize(
    ("move", "message"),
    [
        (kernel(mh, scale, "y"), "'y' is observed"),
        (repeat(kernel(random_walk_mh, scale, ["y"]), 2), "'y' is observed"),
        (kernel(proposal_mh, scale, gen(lambda _: sample("y", dist.Normal()))), "'y' is observed"),
        (kernel(gibbs, scale, "x"), "'x' cannot be enumerated"),
        (kernel(proposal_mh, scale, gen(lambda _: factor("f", 0.0))), "has a factor at .f."),
        (kernel(single_site_mh, scale, "x", 3), "not a Scan or Vmap"),
        (kernel(involutive_mh, scale, log_step, lambda t, m: ({"x": 1.0}, {})), "no value is given for 'u'"),
    ],
)
def test_a_kernel_that_cannot_be_right_is_refused(move, message):
    with pytest.raises(ChoiceError, match=message):
        rejuvenate(KEY, importance(KEY, scale, (), {"y": 1.0}, 4), move)


def test_an_involution_may_not_hide_its_jacobian_in_a_return_value():
    trace = extra.simulate(KEY)
    with pytest.raises(InputError, match="not from retval"):
        involutive_mh(KEY, extra, trace, log_step, lambda t, m: ({"z": t.retval * 2}, {"u": m["u"]}))


def test_tuned_nuts_finds_a_conjugate_posterior():
    @gen
    def counts():
        shares = sample("shares", dist.Dirichlet(jnp.ones(3)))
        call("draws", Vmap(gen(lambda: sample("k", dist.Categorical(shares))), length=5))

    trace, _ = counts.generate(KEY, (), {"draws/k": [0, 0, 0, 0, 1]})
    trace, move = tune_nuts(KEY, counts, trace, "shares", 200)
    shares = np.asarray(run_chains(KEY, move, trace, 3000)["shares"])
    assert shares.mean((0, 1)) == approx(np.array([5, 2, 1]) / 8, abs=0.015)


@pytest.mark.parametrize("honest", [True, False])
def test_a_chain_on_a_rough_density_is_corrected_by_the_model(honest):
    def rough(x):
        return -((x - 2.0) ** 2)

    def propose(key, trace):
        def step(x, key):
            new = x + jax.random.normal(jax.random.fold_in(key, 0))
            return jnp.where(jnp.log(jax.random.uniform(key)) < rough(new) - rough(x), new, x), None

        x = jax.lax.scan(step, trace["x"], jax.random.split(key, 5))[0]
        return {"x": x}, (rough(x) - rough(trace["x"])) * honest

    assert bool(check_kernel(scale, lambda key, trace: surrogate_mh(key, scale, trace, propose))) == honest
