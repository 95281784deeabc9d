"""Testing that a kernel leaves a distribution invariant, given exact samples of it.

For any event, an invariant kernel moves as many samples into it as out of it, on average, whether or not it
is reversible. So among independent samples that cross, those that enter are exactly Binomial(n, 1/2). The
events are "a statistic exceeds a threshold", and Bonferroni's bound over them gives the false-alarm rate.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy import stats

from ppl.arrays import both, keep
from ppl.choices import ChoiceError, Entries, Partial, selected
from ppl.generative import GenerativeFunction, run_model
from ppl.inference.execution import compiled, each
from ppl.inference.identities import Findings, changed, distance, within_tolerance
from ppl.inference.kernels import Kernel, repeat
from ppl.inference.population import Population
from ppl.inference.summaries import columns, elements
from ppl.interpreter import Run
from ppl.keys import Key, derive_many
from ppl.observations import marked
from ppl.trace import Datum, Trace

_ELEMENTS = 256  # tested one by one for each address; all of them count towards its sum and its density
_QUANTILES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


def kernel_findings(
    key: Key,
    model: GenerativeFunction,
    kernel: Kernel,
    start: Population,
    observed: Entries,
    num_moves: int,
    false_alarm: float,
) -> Findings:
    try:
        statistics, (altered, error, moved) = compiled(_move, start.mode)(
            key, model, kernel, start, observed, num_moves
        )
    except ChoiceError as refusal:
        if "is observed" not in str(refusal):
            raise
        return {"observations kept": (False, str(refusal))}
    if start.mode == "eager":
        table = columns([row for pair in statistics for row in pair])
        statistics = [{name: column[side::2] for name, column in table.items()} for side in (0, 1)]
    culprits = [address for address, flags in altered.items() if np.any(flags)]
    return {
        "observations kept": (
            not culprits,
            f"it changed {culprits[0]!r}" if culprits else f"{len(observed)} observed",
        ),
        "traces consistent": within_tolerance(error),
        "kernel moves": (np.any(moved), f"{np.mean(moved):.0%} of {len(start):,} samples moved"),
        "invariance": _balance(statistics[0], statistics[1], false_alarm),
    }


def _move(
    key: Key, model: GenerativeFunction, kernel: Kernel, start: Population, observed: Entries, count: int
) -> Any:
    def one(key: Key, particle: Trace) -> tuple[Any, Any]:
        old = start.shared.restore(particle)
        old = old.replace(observed=old.observed or _as_data(old, observed))
        new, _ = repeat(kernel, count)(key, old)
        rerun = run_model(model, Run(key, old=new.sites), old.args, old)
        altered = {prefix: jnp.asarray(False) for prefix in observed}
        for prefix, entry in observed.items():
            for address in old.addresses:
                if (where := selected(address, {prefix: entry}, old.sites[address].logp.shape)) is not False:
                    altered[prefix] |= changed(old, new, address, where, 0)
        moved = jnp.any(jnp.array([changed(old, new, a, True, 0) for a in {*old.addresses, *new.addresses}]))
        return (_statistics(old), _statistics(new)), (altered, distance(new, rerun), moved)

    return each(start.mode, one, derive_many(key, "sample", len(start)), start.particles)


def _as_data(trace: Trace, observed: Entries) -> dict[str, Datum]:
    """Simulated values, marked as an algorithm would mark observations."""
    flags = {
        a: both(selected(a, observed, trace.sites[a].logp.shape), trace.live(a)) for a in trace.addresses
    }
    return marked({}, {a: Partial(trace[a], flag) for a, flag in flags.items()}, trace.sites)


def _statistics(trace: Trace) -> dict[str, Any]:
    """NaN stands for a choice that does not exist."""
    found = {"the score": trace.score}
    for address, site in trace.sites.items():
        found[f"the log density of {address}"] = trace.logp(address).sum()
        if hasattr(site.value, "shape"):
            values = keep(site.live, jnp.asarray(site.value, float), np.nan)
            stride = max(1, -(-values.size // _ELEMENTS))
            name = address if stride == 1 else f"{address}.ravel()[::{stride}]"
            found[name] = values if stride == 1 else values.ravel()[::stride]
            if values.size > 1:
                found[f"the sum of {address}"] = jnp.nansum(values)
    return found


def _balance(before: dict[str, Any], after: dict[str, Any], false_alarm: float) -> tuple[Any, str]:
    events = []
    for (name, old), (_, new) in zip(elements(before, 1), elements(after, 1), strict=True):
        # The thresholds come from samples that are left out of the test, which keeps it exact.
        pilot = max(10, len(old) // 20)
        for label, was, now in _events(name, old[:pilot], old[pilot:], new[pilot:]):
            events.append((label, int((now & ~was).sum()), int((was & ~now).sum())))
    entered, left = np.array([event[1:] for event in events]).T
    p_values = 2 * stats.binom.cdf(np.minimum(entered, left), entered + left, 0.5)
    worst = np.argmin(p_values)
    p_value = min(1.0, p_values[worst] * len(events))
    detail = f"p = {p_value:.2g} over {len(events)} events"
    if p_value > false_alarm:
        return True, detail
    return (
        False,
        f"{detail}: '{events[worst][0]}' became true {entered[worst]} times, and false {left[worst]}",
    )


def _events(name: str, pilot: np.ndarray, old: np.ndarray, new: np.ndarray) -> list[tuple[str, Any, Any]]:
    events = [(f"{name} exists", ~np.isnan(old), ~np.isnan(new))]
    if len(pilot := pilot[np.isfinite(pilot)]):
        levels = np.unique(np.quantile(pilot, _QUANTILES, method="lower"))
        # A margin keeps rounding from carrying a discrete statistic across its own value.
        margins = 1e-3 * (levels[-1] - levels[0]) + 1e-4 * np.abs(levels) + 1e-5 * name.startswith("the ")
        for level in [levels[0] - margins[0] - 1e-30, *(levels + margins)]:
            events.append((f"{name} > {level:.3g}", old > level, new > level))
    return events
