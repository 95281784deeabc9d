"""Keeping the placeholders of dead choices out of a statistic that is any function of a trace."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import choose, last_axes, lead
from ppl.choices import ChoiceError
from ppl.jax_internals import traced
from ppl.trace import Trace


def defined(over: Callable[..., Any], function: Callable[[Trace], Any], particles: Any) -> tuple[Any, Any]:
    """`over(function)`, which stacks the results for all particles, and where each owes nothing to a placeholder.

    To find out, the function also runs with the placeholders far below and far above any likely value.
    """
    values = over(function)
    traces = particles if isinstance(particles, list) else [particles]
    masked = {
        a for trace in traces for a, site in trace.sites.items() if site.mask is not None and a in trace
    }
    if not masked:
        return values, jax.tree.map(lambda _: True, values)

    def disturbed(trace: Trace, shift: int) -> Any:
        sites = dict(trace.sites)
        for address in masked & sites.keys():
            if hasattr(value := sites[address].value, "dtype") and value.dtype.kind in "biuf":
                other = (value + np.int32(shift)).astype(value.dtype) if value.dtype != bool else ~value
                sites[address] = sites[address]._replace(value=choose(sites[address].live, value, other))
        return function(trace.replace(sites=sites))

    others = [over(lambda trace, shift=shift: disturbed(trace, shift)) for shift in (-1_000_003, 1_000_003)]
    dead = {a: ~jnp.asarray(over(lambda t, a=a: a in t and t.live(a)), bool) for a in masked}

    def exists(value: Any, *alternatives: Any) -> Any:
        same = jnp.isclose(jnp.stack(alternatives), value, 0, 0, equal_nan=True).all(0)
        explained = same
        for flags in dead.values():
            aligned = flags.shape == value.shape[: flags.ndim]
            explained |= lead(flags if aligned else flags.all(last_axes(flags, 1)), value.ndim)
        if not traced(explained) and not explained.all():
            raise ChoiceError(
                f"the function mixes live and dead elements of {' or '.join(map(repr, sorted(masked)))}. Say what a "
                "dead one is worth, as in jnp.where(trace.live(address), trace[address], 0)"
            )
        return same

    return values, jax.tree.map(exists, values, *others)
