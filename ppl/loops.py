"""Running a generative function once for each element, as `Vmap` and `Scan` do."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import Text, both, is_array, is_key, numpy_for, resize, spread, stack
from ppl.choices import ChoiceError, Partial, check_index, within
from ppl.interpreter import Run
from ppl.jax_internals import staging, traced
from ppl.keys import derive
from ppl.observations import fitted_datum
from ppl.trace import Datum, Site, same_kind

# Runs the body for one element: (that element's run, carry, index) -> (carry, output).
Step = Callable[[Run, Any, Any], tuple[Any, Any]]


class Record(NamedTuple):
    """What each element of a loop produced, apart from its sites."""

    carry: Any
    output: Any
    loops: dict[str, "Record"]


Result = tuple[Record, dict[str, Site]]


class Loop:
    """One call of a looping combinator, with the part of the enclosing run that concerns it."""

    def __init__(self, run: Run, length: int, step: Step) -> None:
        self.run, self.length, self.step = run, length, step
        prefix = run.prefix
        self.given = {a: fitted(a, entry, length) for a, entry in run.given.items() if within(a, prefix)}
        self.selection = {
            a: fitted(a, entry, length)
            for a, entry in run.selection.items()
            if within(a, prefix) or within(prefix, a)
        }
        self.old = {a: self._resized(s) for a, s in run.old.items() if within(a, prefix) and s.logp.ndim}
        self.data = {a: e for a, e in run.data.items() if within(a, prefix) and self._may_revive(a)}
        self.data = {a: fitted_datum(Datum(e.value, e.where), (length,)) for a, e in self.data.items()}

    def _may_revive(self, address: str) -> bool:
        """Whether a datum may have to be restored. In Python, a site can also change its kind."""
        old = self.old.get(address)
        looped = all(np.ndim(leaf) for leaf in jax.tree.leaves(self.run.data[address].value))
        return looped and (old is None or old.mask is not None or not staging())

    def _resized(self, site: Site) -> Site:
        """An old site at the loop's new length. Elements that it did not have are dead."""
        if len(site.logp) == self.length:
            return site
        mask = spread(site.live, site.logp.shape[:1]) if site.mask is None else site.mask
        return jax.tree.map(lambda leaf: resize(leaf, (self.length,), 0), site._replace(mask=mask))

    def execute(self, carry: Any, parallel: bool) -> tuple[Any, Any]:
        """Run the loop, and return the last carry and the stacked outputs."""
        run, edits = self.run, [*self.given.values(), *self.selection.values()]
        record, index = run.old_loops.get(run.prefix), _only_index(edits)
        result = None
        if record is not None and not edits:
            result = record, self.old
        elif record is not None and index is not None and self.length:
            result = self._run_from(index, carry, record, parallel)
        if result is None:
            carry, record, sites = self._run_all(carry, parallel)
        else:
            record, sites = result
            carry = take(record.carry, self.length - 1) if self.length else carry
        run.adopt({address: self._sharing_old_value(address, site) for address, site in sites.items()})
        if _structure(record.carry) == _structure(carry):
            run.loops[run.prefix] = record
        if edits:
            run.old_loops = {}
        return carry, record.output

    def _element(self, carry: Any, index: Any, peel: Callable[..., Any], old_loops: dict[str, Any]) -> Result:
        run = dataclasses.replace(
            self.run,
            key=None if self.run.key is None else derive(self.run.key, self.run.prefix + "/", index),
            given=peel(self.given, index),
            selection=peel(self.selection, index),
            old=take(self.old, index),
            data=element_of(self.data, index),
            old_loops=old_loops,
            sites={},
            loops={},
            calls={},
        )
        carry, output = self.step(run, carry, index)
        return Record(carry, output, run.loops), run.sites

    def _run_all(self, carry: Any, parallel: bool) -> tuple[Any, Record, dict[str, Site]]:
        def step(carry: Any, index: Any) -> tuple[Any, Result]:
            result = self._element(carry, index, element_of, {})
            return result[0].carry, result

        if self.length and not staging():
            results = []
            for index in range(self.length):
                carry, result = step(carry, index)
                results.append(result)
            return (
                carry,
                _stack_records([r for r, _ in results]),
                stack_sites([sites for _, sites in results]),
            )
        if parallel and self.length:
            return carry, *jax.vmap(lambda index: step(carry, index)[1])(jnp.arange(self.length))
        carry, stacked = jax.lax.scan(step, carry, jnp.arange(self.length))
        return carry, *stacked

    def _run_from(self, index: Any, carry: Any, old: Record, parallel: bool) -> Result | None:
        """Rerun the edited element, and those after it until the carry is what it was before.

        Returns None if the model's structure has changed, so that the elements no longer fit.
        """
        inside: Any = True
        if traced(index):
            inside, index = (index >= 0) & (index < self.length), jnp.clip(index, 0, self.length - 1)
        else:
            index = int(index)

        def edited(entries: dict[str, Partial], _: Any) -> dict[str, Partial]:
            return {a: Partial(e.value, both(e.where, inside), e.index[1:]) for a, e in entries.items()}

        def advance(index: Any, carry: Any, whole: Result, *how: Any) -> tuple[Any, Any, Any, Result]:
            result = self._element(carry, index, *how)
            whole, carry = put(whole, index, result), result[0].carry
            before = take(old.carry, index)
            carry = jax.tree.map(lambda new, like: jnp.asarray(new, like.dtype), carry, before)
            changed = differs(carry, before)
            return changed & (index + 1 < self.length), index + 1, carry, whole

        def follow(state: tuple[Any, ...]) -> tuple[Any, ...]:
            return advance(*state[1:], lambda *_: {}, {})

        previous = take(old.carry, numpy_for(index).maximum(index - 1, 0))
        carry = jax.tree.map(lambda first, later: jnp.where(index == 0, first, later), carry, previous)
        try:
            state: Any = advance(index, carry, (old, self.old), edited, take(old.loops, index))
            if staging() and not parallel:
                return jax.lax.while_loop(lambda state: state[0], follow, state)[3]
            while not parallel and state[0]:
                state = follow(state)
        except _Misfit:
            return None
        return state[3]

    def _sharing_old_value(self, address: str, site: Site) -> Site:
        """A site whose value is surely unchanged gets the very same array, which is then never copied."""
        old = self.old.get(address)
        edited = address in self.given or any(within(address, prefix) for prefix in self.selection)
        if (
            edited
            or old is None
            or old.mask is not None
            or site.mask is not None
            or same_kind(site, old) is not True
        ):
            return site
        return site._replace(value=old.value) if _shapes(old.value) == _shapes(site.value) else site


class _Misfit(Exception):
    """An element's new structure differs from its old one."""


def fitted(address: str, entry: Partial, length: int) -> Partial:
    """The entry, once it is known to fit a loop of this length."""
    if entry.index:
        check_index(address, entry.index[0], length)
        return entry
    for leaf in jax.tree.leaves(entry.value) + ([entry.where] if np.ndim(entry.where) else []):
        if np.shape(leaf)[:1] != (length,):
            raise ChoiceError(
                f"{address!r} is in a loop, so its shape starts ({length},), but shape "
                f"{np.shape(leaf)} is given; for some elements only, use Partial or at"
            )
    return entry


def _only_index(edits: list[Partial]) -> Any:
    """The one element that all edits are at, if that is known before run time."""
    if not edits or not all(edit.index for edit in edits):
        return None
    first, *others = (edit.index[0] for edit in edits)
    return first if all(i is first or (not traced(i, first) and i == first) for i in others) else None


def _structure(tree: Any) -> Any:
    return jax.tree.structure(tree)


def _shapes(tree: Any, skip: int = 0) -> Any:
    return _structure(tree), [np.shape(leaf)[skip:] for leaf in jax.tree.leaves(tree)]


def differs(first: Any, second: Any) -> Any:
    changes = jax.tree.leaves(jax.tree.map(lambda a, b: (a != b).any(), first, second))
    return functools.reduce(operator.or_, changes, False)


def put(whole: Any, index: Any, element: Any) -> Any:
    if _shapes(whole, skip=1) != _shapes(element):
        raise _Misfit

    def one(array: Any, leaf: Any) -> Any:
        leaf = jnp.asarray(leaf, array.dtype)
        return jax.lax.dynamic_update_index_in_dim(array, leaf, index, 0, allow_negative_indices=False)

    return jax.tree.map(one, whole, element)


def take(tree: Any, index: Any) -> Any:
    """One element of every leaf."""

    def one(leaf: Any) -> Any:
        if len(leaf) == 0:  # JAX traces the body of an empty loop too
            return jnp.zeros(leaf.shape[1:], leaf.dtype)
        if not traced(index, leaf) and not is_key(leaf):
            element = np.asarray(leaf)[index]
            return Text(element) if isinstance(element, str) else jnp.asarray(element)
        return jax.lax.dynamic_index_in_dim(leaf, index, keepdims=False, allow_negative_indices=False)

    return jax.tree.map(one, tree)


def element_of(entries: dict[str, Partial], index: Any) -> dict[str, Partial]:
    """A loop's choices or selection as one of its elements sees them."""

    def peel(entry: Partial) -> Partial:
        if entry.index:
            return Partial(entry.value, both(entry.where, entry.index[0] == index), entry.index[1:])
        where = take(entry.where, index) if np.ndim(entry.where) else entry.where
        return Partial(take(entry.value, index), where)

    return {address: peel(entry) for address, entry in entries.items()}


def _stack_records(records: list[Record]) -> Record:
    if any(_shapes(record.loops) != _shapes(records[0].loops) for record in records):
        records = [record._replace(loops={}) for record in records]
    numeric = all(map(is_array, jax.tree.leaves(records[0].carry)))
    if not numeric or any(_shapes(record.carry) != _shapes(records[0].carry) for record in records):
        records = [record._replace(carry=None) for record in records]  # then every edit reruns the whole loop
    return stack(records)


def stack_sites(elements: list[dict[str, Site]]) -> dict[str, Site]:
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
