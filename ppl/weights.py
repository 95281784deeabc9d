"""The weight of each operation, from the traces before and after it.

Differences are taken element by element: in float32, subtracting two large totals loses small weights.
"""

from typing import Any

import jax
import numpy as np

from ppl.arrays import Flag, Shape, anywhere, both, either, keep, negate, numpy_for, resize, spread
from ppl.choices import Entries, choice_map, covered, selected
from ppl.observations import lost
from ppl.trace import Trace, same_kind, total


def generate_weight(new: Trace, given: Entries) -> jax.Array:
    terms = [_counted(_fixed(new, address, given), new.logp(address)) for address in sorted(new.sites)]
    return total(terms, terms + _dead_but_given(new, given))


def assess_weight(new: Trace, given: Entries) -> jax.Array:
    """Choices that leave out a live one are impossible. An eager run raises before it gets here."""
    absent = [anywhere(both(new.live(a), negate(_fixed(new, a, given)))) for a in new.addresses]
    weight = generate_weight(new, given)
    return total([weight], [impossible_if(flag) for flag in absent if flag is not False])


def update_weight(old: Trace, new: Trace, given: Entries) -> jax.Array:
    after = {a: _counted(negate(fresh(old, new, a, given)), new.logp(a)) for a in new.sites}
    before = {address: old.logp(address) for address in old.sites}
    return total(_differences(after, before), [*after.values(), *_dead_but_given(new, given)])


def regenerate_weight(old: Trace, new: Trace, selection: Entries) -> jax.Array:
    def kept(trace: Trace, other: Trace, address: str) -> Flag:
        redrawn = selected(address, selection, trace.sites[address].logp.shape)
        return address not in trace or negate(either(redrawn, fresh(other, trace, address, {})))

    after = {address: _counted(kept(new, old, address), new.logp(address)) for address in new.sites}
    before = {address: keep(kept(old, new, address), old.logp(address)) for address in old.sites}
    return total(_differences(after, before), [*after.values(), impossible_if(lost(old, new))])


def fresh(old: Trace, new: Trace, address: str, given: Entries) -> Flag:
    """Which elements of a site of `new` were neither given, nor kept, nor data."""
    return negate(
        either(_fixed(new, address, given), either(live_in(old, address, new), _data(old, address, new)))
    )


def _counted(flag: Flag, logp: Any) -> Any:
    """A draw adds nothing to a weight, unless its distribution was invalid or had no values."""
    return logp if flag is True else keep(either(flag, negate(logp > -np.inf)), logp)


def project_weight(trace: Trace, selection: Entries) -> jax.Array:
    flags = {a: selected(a, selection, site.logp.shape) for a, site in sorted(trace.sites.items())}
    terms = [keep(flag, trace.logp(address)) for address, flag in flags.items() if flag is not False]
    return total(terms, terms)


def discarded(old: Trace, new: Trace, given: Entries) -> dict[str, Any]:
    """The old choices that were overwritten or have ceased to exist."""

    def gone(address: str) -> Flag:
        if address not in new:
            return True
        shape = new.sites[address].logp.shape
        replaced = _reshape(covered(address, given.get(address), shape), shape, old.sites[address].logp.shape)
        return either(replaced, negate(live_in(new, address, old)))

    return choice_map((a, old[a], both(old.sites[a].live, gone(a))) for a in old.addresses)


def restructured(old: Trace, new: Trace, ignore: Entries | None = None) -> Flag:
    """Whether any choice has come into being or ceased to exist, apart from those in a selection."""
    changed = False
    for trace, other in ((old, new), (new, old)):
        for address in trace.addresses:
            counts = negate(selected(address, ignore or {}, trace.sites[address].logp.shape))
            alone = both(trace.live(address), negate(live_in(other, address, trace)))
            changed = either(changed, anywhere(both(counts, alone)))
    return changed


def _fixed(trace: Trace, address: str, given: Entries) -> Flag:
    site = trace.sites[address]
    return site.value is None or covered(address, given.get(address), site.logp.shape)


def live_in(other: Trace, address: str, trace: Trace) -> Flag:
    """Which elements of a site of `trace` are the same live choices in `other`."""
    if address not in other:
        return False
    site, own = other.sites[address], trace.sites[address]
    same = either(same_kind(own, site), _data(other, address, trace))
    return both(_reshape(site.live, site.logp.shape, own.logp.shape), same)


def _data(other: Trace, address: str, trace: Trace) -> Flag:
    return both(other.is_data(address, trace.sites[address].logp.shape), trace.is_data(address))


def _reshape(flag: Flag, shape: Shape, new_shape: Shape) -> Flag:
    """Carry a flag across a change in the length of a loop."""
    if shape == new_shape:
        return flag
    return len(shape) == len(new_shape) and resize(spread(flag, shape), new_shape, False)


def _dead_but_given(new: Trace, given: Entries) -> list[Any]:
    masked = [a for a in given if a in new and new.sites[a].mask is not None]
    wasted = [anywhere(both(_fixed(new, a, given), negate(new.sites[a].live))) for a in masked]
    return [impossible_if(flag) for flag in wasted]


def impossible_if(flag: Flag) -> Any:
    return keep(negate(flag), np.float32(0), -np.inf)


def _differences(after: dict[str, Any], before: dict[str, Any]) -> list[Any]:
    terms = []
    for address in sorted(after.keys() | before.keys()):
        new, old = after.get(address, np.float32(0)), before.get(address, np.float32(0))
        if new.ndim != old.ndim:
            terms += [new, -old]
            continue
        shape = tuple(map(max, new.shape, old.shape))
        with np.errstate(invalid="ignore"):
            terms.append(numpy_for(new, old).subtract(resize(new, shape, 0), resize(old, shape, 0)))
    return terms
