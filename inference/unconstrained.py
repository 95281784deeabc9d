"""Selected continuous choices as one vector without constraints."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from ppl import density
from ppl.arrays import Flag, both, is_float, keep, last_axes, negate, spread
from ppl.choices import ChoiceError, Entries, Partial, selected
from ppl.density import Distribution
from ppl.generative import GenerativeFunction, run_model
from ppl.interpreter import Run, current_run
from ppl.keys import Key
from ppl.trace import Trace, total
from ppl.weights import restructured, update_weight

_FREE = "/(unconstrained)"  # the suffix of a scratch site that goes through loops beside each moved choice


def continuous_choices(trace: Trace, selection: Entries) -> dict[str, Flag]:
    """Where each selected choice is both selected and live."""
    flags = {a: selected(a, selection, trace.sites[a].logp.shape) for a in trace.addresses}
    flags = {a: both(flag, trace.live(a)) for a, flag in flags.items() if flag is not False}
    for address in flags:
        if not is_float(trace[address]):
            raise ChoiceError(f"{address!r} is not continuous; move it with mh or gibbs")
    return flags


def bijection(address: str, distribution: Distribution) -> Any:
    try:
        return density.bijection(distribution)
    except NotImplementedError:
        raise ChoiceError(f"the support of {address!r} has no unconstrained form; move it with mh") from None


class Space:
    """`start` is the trace's own point. Only the coordinates where `active` holds have any effect."""

    def __init__(self, key: Key, model: GenerativeFunction, trace: Trace, flags: dict[str, Flag]) -> None:
        self.key, self.model, self.trace, self.flags = key, model, trace, flags
        sites = run_model(model, Run(None, old=trace.sites, visitor=self._unconstrain), trace.args).sites
        free = {address: keep(flag, sites[address + _FREE].value) for address, flag in flags.items()}
        self.start, self.unravel = ravel_pytree(free)
        active = [jnp.ravel(spread(flags[address], free[address].shape)) for address in sorted(flags)]
        self.active = True if all(flag is True for flag in flags.values()) else jnp.concatenate(active)

    def _unconstrain(self, address: str, distribution: Distribution, _: Flag) -> None:
        if address in self.flags:
            run = current_run()
            free = bijection(address, distribution).inv(run.old[address].value)
            run.record(address + _FREE, free, jnp.zeros(distribution.batch_shape))

    def _constrain(self, address: str, distribution: Distribution, fresh: Flag) -> Any:
        if address not in self.flags:
            return None
        run, transform = current_run(), bijection(address, distribution)
        free = run.given[address + _FREE].value
        value = transform(free)
        volume = jnp.asarray(transform.log_abs_det_jacobian(free, value))
        volume = volume.sum(last_axes(volume, len(distribution.batch_shape)))
        run.record(address + _FREE, free, keep(fresh, jnp.broadcast_to(volume, distribution.batch_shape)))
        return value

    def place(self, point: jax.Array) -> tuple[Trace, jax.Array]:
        """The trace at a point, and the log density there, up to a constant."""
        old, selection = self.trace, {address: Partial(None, flag) for address, flag in self.flags.items()}
        given = {address + _FREE: Partial(values, True) for address, values in self.unravel(point).items()}
        run = Run(self.key, given, old.sites, selection, visitor=self._constrain)
        whole = run_model(self.model, run, old.args, old)
        new = whole.replace(sites={a: s for a, s in whole.sites.items() if a not in given})
        terms = [update_weight(old, new, {}), *(whole.sites[a].logp for a in given if a in whole.sites)]
        # These moves cannot add or remove choices, so they stay among traces of the same structure.
        return new, keep(negate(restructured(old, new)), total(terms, terms), -np.inf)

    def suspects(self, coordinates: Any) -> dict[str, Any]:
        """Whether each address has any of the flagged coordinates."""
        return {a: part.any() for a, part in self.unravel(coordinates.astype(self.start.dtype)).items()}
