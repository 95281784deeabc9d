"""Running a generative function once for each element, as `Vmap` and `Scan` do."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import both, numpy_for, resize, spread, stack, staging
from ppl.choices import ChoiceError, Partial, check_index, within
from ppl.interpreter import Run
from ppl.keys import derive
from ppl.trace import Site

# Runs the body for one element: (that element's run, carry, index) -> (carry, output).
Step = Callable[[Run, Any, Any], tuple[Any, Any]]


class Loop:
    """One call of a looping combinator, with the part of the enclosing run that concerns it."""

    def __init__(self, run: Run, length: int, step: Step) -> None:
        self.run, self.length, self.step = run, length, step
        prefix = run.prefix
        self.given = {a: self._fitted(a, entry) for a, entry in run.given.items() if within(a, prefix)}
        self.selection = {
            a: self._fitted(a, entry)
            for a, entry in run.selection.items()
            if within(a, prefix) or within(prefix, a)
        }
        self.old = {
            a: self._resized(site) for a, site in run.old.items() if within(a, prefix) and site.logp.ndim
        }

    def _fitted(self, address: str, entry: Partial) -> Partial:
        if entry.index:
            check_index(address, entry.index[0], self.length)
            return entry
        flags = [entry.where] if np.ndim(entry.where) else []
        for leaf in jax.tree.leaves(entry.value) + flags:
            if np.shape(leaf)[:1] != (self.length,):
                raise ChoiceError(
                    f"{address!r} is in a loop, so its shape starts ({self.length},), but shape "
                    f"{np.shape(leaf)} is given; for some elements only, use Partial or at"
                )
        return entry

    def _resized(self, site: Site) -> Site:
        """An old site at the loop's new length. Elements that it did not have are dead."""
        if len(site.logp) == self.length:
            return site
        mask = spread(site.live, site.logp.shape[:1]) if site.mask is None else site.mask
        return jax.tree.map(lambda leaf: resize(leaf, (self.length,), 0), site._replace(mask=mask))

    def element(self, carry: Any, index: Any) -> tuple[Any, Any, dict[str, Site]]:
        """Run one element. Returns the carry, the output and the element's sites."""
        run = dataclasses.replace(
            self.run,
            key=None if self.run.key is None else derive(self.run.key, self.run.prefix + "/", index),
            given={address: _peel(entry, index) for address, entry in self.given.items()},
            selection={address: _peel(entry, index) for address, entry in self.selection.items()},
            old=take(self.old, index),
            old_loops={},
            sites={},
            loops={},
            calls=set(),
        )
        return *self.step(run, carry, index), run.sites

    def run_all(self, carry: Any, parallel: bool) -> tuple[Any, Any]:
        """Run every element, and return the last carry and the stacked outputs."""

        def step(carry: Any, index: Any) -> tuple[Any, Any]:
            carry, output, sites = self.element(carry, index)
            return carry, (output, sites)

        if self.length and not staging():
            results = []
            for index in range(self.length):
                carry, result = step(carry, index)
                results.append(result)
            outputs, sites = stack([output for output, _ in results]), _stack_sites([s for _, s in results])
        elif parallel and self.length:
            outputs, sites = jax.vmap(lambda index: step(carry, index)[1])(jnp.arange(self.length))
        else:
            carry, (outputs, sites) = jax.lax.scan(step, carry, jnp.arange(self.length))
        self.finish(sites)
        return carry, outputs

    def finish(self, sites: dict[str, Site]) -> None:
        for address, site in sites.items():
            old = self.old.get(address)
            touched = address in self.given or any(within(address, prefix) for prefix in self.selection)
            if old is not None and old.mask is None and site.mask is None and not touched:
                if jax.tree.map(np.shape, old.value) == jax.tree.map(np.shape, site.value):
                    sites[address] = site._replace(value=old.value)  # the same array, so it is never copied
        self.run.adopt(sites)
        if self.given or self.selection:
            self.run.old_loops = {}


def take(tree: Any, index: Any) -> Any:
    """One element of every leaf."""

    def one(leaf: Any) -> Any:
        if len(leaf) == 0:  # JAX traces the body of an empty loop too
            return jnp.zeros(leaf.shape[1:], leaf.dtype)
        if isinstance(index, int):
            return numpy_for(leaf).asarray(leaf)[index]
        return jax.lax.dynamic_index_in_dim(leaf, index, keepdims=False, allow_negative_indices=False)

    return jax.tree.map(one, tree)


def _peel(entry: Partial, index: Any) -> Partial:
    if entry.index:
        return Partial(entry.value, both(entry.where, entry.index[0] == index), entry.index[1:])
    return Partial(
        take(entry.value, index), take(entry.where, index) if np.ndim(entry.where) else entry.where
    )


def _stack_sites(elements: list[dict[str, Site]]) -> dict[str, Site]:
    """Python control flow may leave an address out of some elements. It is dead in those."""
    stacked = {}
    for address in dict.fromkeys(address for sites in elements for address in sites):
        present = [sites[address] for sites in elements if address in sites]
        if len(present) < len(elements) or any(site.mask is not None for site in present):
            shape = max((np.shape(site.live) for site in present), key=len)
            dead = jax.tree.map(np.zeros_like, present[0])._replace(mask=np.zeros(shape, bool))
            present = [sites.get(address, dead) for sites in elements]
            present = [site._replace(mask=spread(site.live, shape)) for site in present]
        try:
            stacked[address] = stack(present)
        except ValueError:
            raise ChoiceError(f"{address!r} must have the same shape in every element of its loop") from None
    return stacked
