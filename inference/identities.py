"""Equations that the trace operations must satisfy for any model."""

import itertools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import both, either, is_float, negate, spread
from ppl.choices import Choices, Entries, Partial, covered, read_choices
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.execution import Mode, compiled, each
from ppl.inference.failures import address_of, blamed, nan_sites
from ppl.inference.gradients import score_gradient
from ppl.inference.summaries import elements
from ppl.interpreter import ControlFlowError, Run
from ppl.keys import Key, derive, derive_many
from ppl.trace import Trace
from ppl.weights import live_in

Findings = dict[str, tuple[Any, str]]
TOLERANCE = 1e-3
_TRIALS = {"eager": 8, "vmap": 64, "sharded": 64, "sequential": 64}


def model_findings(key: Key, model: GenerativeFunction, args: Args, data: Choices, mode: Mode) -> Findings:
    keys = derive_many(key, "trial", _TRIALS[mode])
    given = read_choices(data)
    try:
        eager = [_eager_run(key, model, args, given) for key in keys[: len(keys) if mode == "eager" else 2]]
        traces, errors = compiled(_trials, mode)(keys, model, args, given, mode)
    except ControlFlowError as error:
        return {"compiles": (False, str(error))}
    except IndexError as error:
        return {"indices in range": (False, str(error))}
    gradients = errors.pop("NaN gradient")
    findings = {name: within_tolerance(values) for name, values in errors.items()}
    if mode != "eager":
        traces = jax.tree.map(np.asarray, traces)
        traces = [jax.tree.map(lambda leaf, n=n: leaf[n], traces) for n in range(len(keys))]
        findings["eager against compiled"] = within_tolerance(list(map(distance, eager, traces)))
    possible = [trace for trace in traces if trace.score != -np.inf]
    return findings | {
        "independent draws": _independent(traces, given),
        "indices in range": (True, f"in {len(eager)} eager runs"),
        "valid parameters": _none_of(a for t in possible for a, nan in nan_sites(t).items() if nan),
        "data without NaN": _none_of(a for a, entry in given.items() if _has_nan(entry)),
        "finite gradients": _none_of(address_of(code) for code in np.ravel(gradients) if code),
    }


def _eager_run(key: Key, model: GenerativeFunction, args: Args, given: Entries) -> Trace:
    """An index out of range is an IndexError here, even if it does no harm."""
    run = Run(key, given)
    try:
        return run_model(model, run, args)
    finally:
        if run.stray_indices:
            raise IndexError(run.stray_indices[0])


def _none_of(addresses: Iterable[str | None]) -> tuple[Any, str]:
    culprit = next(iter(addresses), None)
    return culprit is None, "at every address" if culprit is None else f"not at {culprit!r}"


def _has_nan(entry: Partial) -> bool:
    return (
        bool(np.any(both(entry.where, np.isnan(entry.value)))) if is_float(np.asarray(entry.value)) else False
    )


def _nan_gradient(model: GenerativeFunction, trace: Trace, data: Entries) -> Any:
    """The checksum of an address whose gradient is NaN, or 0."""
    latent = [a for a in trace.addresses if is_float(trace[a]) and a not in data]
    try:
        gradients = score_gradient(model, trace, latent) if latent else {}
    except (ValueError, TypeError, NotImplementedError):  # the model is not one for gradient moves
        gradients = {}
    return jnp.asarray(
        blamed({a: jnp.isnan(g).any() & jnp.isfinite(trace.score) for a, g in gradients.items()})
    )


def within_tolerance(errors: Any) -> tuple[Any, str]:
    worst = np.max(errors)
    return worst <= TOLERANCE, f"largest error {worst:.2g} in {np.size(errors)} traces"


def gap(first: Any, second: Any, scale: Any = 0.0) -> jax.Array:
    """An absolute difference, relaxed where float32 cannot hold large totals exactly. NaN if either is."""
    size = jnp.nan_to_num(jnp.abs(first) + scale, posinf=0.0)
    return jnp.where(first == second, 0.0, jnp.abs(first - second) / (1 + 0.01 * size))


def distance(first: Trace, second: Trace) -> jax.Array:
    """How far two traces differ in their live choices and scores."""
    errors = [gap(first.score, second.score)]
    for address in {*first.addresses, *second.addresses}:
        errors.append(changed(first, second, address, True).astype(float))
    return jnp.max(jnp.stack(errors))


def changed(first: Trace, second: Trace, address: str, where: Any, tolerance: float = TOLERANCE) -> jax.Array:
    """Whether a choice differs, in existence or value, at any of the elements `where`."""
    if address not in first or address not in second:
        return jnp.any(both(where, (first if address in first else second).live(address)))
    if jax.tree.map(np.shape, first[address]) != jax.tree.map(np.shape, second[address]):
        return jnp.asarray(True)
    live, result = first.live(address), jnp.asarray(False)
    for a, b in zip(*map(jax.tree.leaves, (first[address], second[address])), strict=True):
        differ = ~jnp.isclose(a, b, tolerance, tolerance, equal_nan=True) if is_float(a) else a != b
        result |= jnp.any(both(both(where, live), jnp.asarray(differ)))
    other = second.live(address)
    return result | jnp.any(both(where, either(both(live, negate(other)), both(other, negate(live)))))


def _trials(keys: Key, model: GenerativeFunction, args: Args, data: dict[str, Partial], mode: Mode) -> Any:
    def trial(key: Key) -> tuple[Trace, dict[str, Any]]:
        trace, weight = model.generate(key, args, data)
        trace = trace.replace(
            observed={}
        )  # the identities hold for any choice, and are tested without the data's guard
        return trace.replace(args=()), _errors(key, model, data, trace, weight)

    return each(mode, trial, keys)


def _errors(key: Key, model: GenerativeFunction, data: dict[str, Partial], trace: Trace, weight: Any) -> Any:
    def factors(trace: Trace) -> dict[str, Any]:
        return {address: True for address in trace.sites if address not in trace}

    def observed(trace: Trace) -> dict[str, Any]:
        return {a: covered(a, entry, trace.sites[a].logp.shape) for a, entry in data.items() if a in trace}

    other, _ = model.generate(derive(key, "other"), trace.args, data)
    there, forward, discard = model.update(derive(key, "there"), trace, other.choices)
    back, backward, _ = model.update(derive(key, "back"), there, discard)
    # Redraw a random half of the latent elements.
    flags = {
        a: both(
            jax.random.bernoulli(derive(key, a), 0.5, trace.sites[a].logp.shape),
            negate(observed(trace).get(a, False)),
        )
        for a in trace.addresses
    }
    redrawn, ratio = model.regenerate(derive(key, "redraw"), trace, flags)

    def drawn(trace: Trace, other: Trace) -> jax.Array:
        absent = {address: negate(live_in(other, address, trace)) for address in trace.addresses}
        fits = {a: f for a, f in flags.items() if a in trace and f.shape == trace.sites[a].logp.shape}
        return model.project(trace, absent) + model.project(
            trace, {a: both(f, negate(absent[a])) for a, f in fits.items()}
        )

    size = jnp.abs(trace.score) + jnp.abs(other.score) + jnp.abs(redrawn.score)
    # Weights are not defined from an impossible trace. NaN is not impossible: it is an error.
    possible = trace.score != -np.inf
    both_possible = possible & (other.score != -np.inf)
    expected = redrawn.score - drawn(redrawn, trace) - trace.score + drawn(trace, redrawn)
    return {
        "NaN gradient": _nan_gradient(model, trace, data),
        "assess equals score": gap(model.assess(trace.args, trace.choices)[0], trace.score),
        "generate weight": jnp.where(
            possible, gap(weight, model.project(trace, observed(trace) | factors(trace))), 0
        ),
        "update weight": jnp.where(possible, gap(forward, other.score - trace.score, size), 0),
        "discard round trip": jnp.where(
            both_possible, jnp.maximum(distance(trace, back), gap(forward, -backward, size)), 0
        ),
        "regenerate weight": jnp.where(possible, gap(ratio, expected, size), 0),
    }


def _independent(traces: list[Trace], data: dict[str, Partial]) -> tuple[Any, str]:
    """Two continuous elements that vary, yet are equal in every trace, share their randomness."""
    columns: dict[bytes, list[str]] = {}
    for address in traces[0].addresses:
        usable = all(address in t and is_float(t[address]) for t in traces) and address not in data
        if usable and len({t[address].shape for t in traces}) == 1:
            values = np.stack(
                [np.where(spread(t.live(address), t[address].shape), t[address], 0) for t in traces]
            )
            for name, column in itertools.islice(elements({address: values}, 1), 10_000):
                if len(np.unique(column)) > 0.75 * len(column):
                    columns.setdefault(column.tobytes(), []).append(name)
    twins = next((names for names in columns.values() if len(names) > 1), None)
    return (
        not twins,
        f"{twins[0]} always equals {twins[1]}" if twins else f"{len(columns)} continuous elements",
    )
