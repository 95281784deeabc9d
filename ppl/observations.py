"""How a trace comes to know its data, and keeps moves away from it."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from ppl.arrays import (
    Flag,
    anywhere,
    both,
    cast,
    either,
    last_axes,
    negate,
    numpy_for,
    resize,
    settle,
    spread,
)
from ppl.choices import ChoiceError, Entries, Partial, check_selection, covered, overlay, selected, within
from ppl.trace import Datum, Site, Trace


def marked(
    observed: dict[str, Datum], given: Entries, sites: Mapping[str, Site], typed: bool = True
) -> dict[str, Datum]:
    """The data so far, with these entries added. `typed` gives values the types of their sites."""
    observed = dict(observed)
    for address, entry in given.items():
        if address not in sites or entry.where is False:
            continue
        site, under = sites[address], None
        if address in observed and (entry.where is not True or entry.index):
            under = fitted_datum(observed[address], site.logp.shape)
        merged = overlay(under, entry, address, site.logp.shape)
        value, where = merged.value, merged.where
        if typed and hasattr(site.value, "dtype") and site.value.dtype.kind != "U":
            value = cast(value, site.value.dtype)
        observed[address] = Datum(value, None if where is True else spread(where, site.logp.shape))
    return observed


def revised(trace: Trace, given: Entries) -> dict[str, Datum]:
    """The data of a trace in which `update` has replaced some. No further element becomes data."""
    changed = marked(trace.observed, {a: e for a, e in given.items() if a in trace.observed}, trace.sites)
    for address, datum in trace.observed.items():
        if changed[address] is not datum and datum.mask is not None:
            shape = trace.sites[address].logp.shape
            changed[address] = changed[address]._replace(mask=spread(datum.flag(shape), shape))
    return changed


def fitted_datum(datum: Datum, shape: tuple[int, ...]) -> Partial:
    """A datum as an entry for a site or a loop of this shape, which it may not have had when it was given."""
    leaves = jax.tree.leaves(datum.value)
    had = np.shape(leaves[0])[: len(shape)] if leaves else shape
    where = True if datum.mask is None else datum.mask
    if had == shape or len(had) < len(shape):
        return Partial(datum.value, where)
    flags = spread(where, had) if np.ndim(where) <= len(had) else where
    return Partial(
        jax.tree.map(lambda leaf: resize(leaf, shape, 0), datum.value), resize(flags, shape, False)
    )


def released(trace: Trace, addresses: Iterable[str]) -> Trace:
    """The same trace, once it is known that the values at these addresses were only starts."""
    named = trace.starts.keys() & set(addresses)
    starts = {a: start._replace(mask=np.False_) if a in named else start for a, start in trace.starts.items()}
    return trace.replace(starts=starts) if named else trace


def latent_part(trace: Trace, selection: Entries) -> Entries:
    """A selection without the observed elements."""
    check_selection(selection, trace.addresses)
    for address in trace.starts.keys() - selection.keys():
        if prefix := next(
            (p for p, e in selection.items() if within(address, p) and e.where is not False), None
        ):
            raise ChoiceError(
                f"{prefix!r} takes in {address!r}, which was given to generate and may be data or a start. To move "
                f"it, name {address!r} in the selection too. To keep it, give it as Partial(value, True)"
            )
    touched = [p for p in selection if any(within(address, p) for address in trace.observed)]
    latent = {prefix: entry for prefix, entry in selection.items() if prefix not in touched}
    for address in trace.addresses:
        if not (prefixes := [p for p in touched if within(address, p)]):
            continue
        shape = trace.sites[address].logp.shape
        data = trace.is_data(address) if address in trace.observed else False
        entries = {p: selection[p] for p in prefixes} | {a: e for a, e in latent.items() if a == address}
        if data is True:
            continue
        if len(entries) == 1 and (entry := selection[prefixes[0]]).index:  # so that only this element reruns
            data = data if data is False else numpy_for(data, *entry.index).asarray(data)[entry.index]
            latent[address] = Partial(None, both(entry.where, negate(data)), entry.index)
        else:
            latent[address] = Partial(None, both(selected(address, entries, shape), negate(data)))
    if touched and not latent:
        raise ChoiceError(f"{touched[0]!r} is observed, so there is nothing there to move")
    return latent


def overwritten(trace: Trace, given: Entries) -> Flag:
    """Whether a move's new values differ from the data anywhere."""
    changed: Flag = False
    for address in sorted(given.keys() & trace.observed.keys() & trace.sites.keys()):
        site, entry = trace.sites[address], given[address]
        if trace.observed[address].mask is None and settle(entry.where) is not False:
            raise ChoiceError(f"{address!r} is observed, so it must not be proposed")
        differs = overlay(None, entry, address, site.logp.shape).value != site.value
        where = both(covered(address, entry, site.logp.shape), trace.is_data(address))
        changed = either(changed, anywhere(both(where, differs.any(last_axes(differs, site.logp.ndim)))))
    return changed


def switched_off(trace: Trace, before: Trace | None = None) -> dict[str, Any]:
    """Where data is in a dead branch, for each address at which it can be. Or only where it has died since."""
    flags = {}
    for address in sorted(trace.observed | trace.starts):
        site, old = trace.sites.get(address), None if before is None else before.sites.get(address)
        if (site is None or site.mask is not None) and (before is None or old is not None):
            shape = () if (old or site) is None else (old or site).logp.shape  # type: ignore[union-attr]
            alive = False if site is None else Datum(None, site.mask).flag(shape)
            flags[address] = both(both(trace.is_data(address, shape), negate(alive)), old is None or old.live)
    return flags


def lost(old: Trace, new: Trace) -> Flag:
    """Whether a move has switched data off. Such a trace cannot have produced the data."""
    flag: Flag = False
    for where in switched_off(new, old).values():
        flag = either(flag, anywhere(where))
    return flag
