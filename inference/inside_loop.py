"""Kernels that work inside one loop of a model, and answer for the rest of the model once, at the end."""

from typing import Any

import jax
import numpy as np

from ppl.choices import ChoiceError, unknown, within
from ppl.combinators import Scan, Vmap
from ppl.generative import GenerativeFunction, run_model
from ppl.inference.metropolis import accept
from ppl.interpreter import Run
from ppl.keys import Key, derive
from ppl.loops import take
from ppl.trace import Site, Trace
from ppl.weights import regenerate_weight


class InsideLoop:
    """The `Scan` or `Vmap` that a model calls at an address. The empty address is the model itself."""

    def __init__(self, model: GenerativeFunction, trace: Trace, address: str) -> None:
        self.model, self.trace, self.address = model, trace, address
        run = Run(None, old=trace.sites, calls={"": (model, trace.args, True)})
        if address:
            run_model(model, run, trace.args)
        if address not in run.calls:
            raise unknown(address, run.calls.keys() - {""})
        loop, args, self.live = run.calls[address]
        if not isinstance(loop, Scan | Vmap):
            raise ChoiceError(f"{loop!r} is not a Scan or Vmap; pass loop= with the address of a call of one")
        self.first_carry: Any
        self.length, self.step, self.first_carry = loop.unpack(*args)
        self.sites = {a: site for a, site in trace.sites.items() if within(a, address)}

    def element(self, sites: dict[str, Site], index: Any) -> Trace:
        """One element's sites and data, as a trace without arguments or return value."""

        def own(entries: dict[str, Any]) -> dict[str, Any]:
            mine = {address: entry for address, entry in entries.items() if address in sites}
            return jax.tree.map(lambda leaf: take(leaf, index) if np.ndim(leaf) else leaf, mine)

        trace = self.trace
        return Trace(
            (), None, sites, own(trace.powers), observed=own(trace.observed), starts=own(trace.starts)
        )

    def rerun(self, key: Key, old: Trace, carry: Any, index: Any, **edits: Any) -> Trace:
        """An element after a change of carry or of choices. Its return value is the next carry."""
        run = Run(key, old=old.sites, prefix=self.address, live=self.live, **edits)
        new = run_model(lambda: self.step(run, carry, index)[0], run, (), old)
        return new.replace(loops={})

    def finish(self, key: Key, sites: dict[str, Site]) -> tuple[Trace, jax.Array]:
        """Put the loop's new sites into the trace, if the rest of the model accepts them.

        The move that led to them must be reversible for the density of the loop alone.
        """
        old = self.trace
        run = Run(derive(key, "rest"), old=old.sites | sites)
        new = run_model(self.model, run, old.args, old)

        def rest(trace: Trace) -> Trace:
            sites = {a: site for a, site in trace.sites.items() if not within(a, self.address)}
            return trace.replace(sites=sites)

        return accept(derive(key, "accept"), old, new, regenerate_weight(rest(old), rest(new), {}))
