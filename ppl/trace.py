"""The record of one run of a model. It is a pytree of arrays, and holds no functions."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import Flag, Shape, keep, last_axes, lead, numpy_for, resize, settle
from ppl.choices import choice_map, unknown
from ppl.jax_internals import traced
from ppl.printing import Rows, html_table, one_line, text_table


class Site(NamedTuple):
    """What happened at one address. Enclosing loops add leading axes to every field."""

    value: Any  # None for a factor
    logp: Any  # one log density for each independent element; 0 where the site is dead
    mask: Any = None  # where the site is live; None if nothing can switch it off
    kind: Any = None  # the distribution's family; None for a bare factor, or if it is not known

    @property
    def live(self) -> Flag:
        return True if self.mask is None else self.mask


def same_kind(first: Site, second: Site) -> Flag:
    """Where two sites have one family. Python control flow can give the elements of a loop different ones."""
    if first.kind is None or second.kind is None:
        return True
    kinds = np.asarray(first.kind), np.asarray(second.kind)
    shape = first.logp.shape[: max(kind.ndim for kind in kinds)]
    first_kind, second_kind = (resize(kind, shape[: kind.ndim], "") for kind in kinds)
    return settle(lead(first_kind, len(shape)) == lead(second_kind, len(shape)))


class Datum(NamedTuple):
    """A value that the caller gave, which outlasts the death of its choice."""

    value: Any
    mask: Any = None  # the elements that were given; None for all

    def flag(self, shape: Shape) -> Flag:
        """The same for a site whose loops may since have changed in length."""
        if self.mask is None or not np.ndim(self.mask):
            return True if self.mask is None else settle(self.mask)
        return (
            settle(resize(self.mask, shape[: self.mask.ndim], False))
            if self.mask.ndim <= len(shape)
            else False
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A model's arguments, choices and return value. `trace[address]` is the value of a choice."""

    args: tuple[Any, ...]
    retval: Any
    sites: dict[str, Site]
    # Exponents on the densities of some sites. Every operation honours them, so any kernel can be tempered.
    powers: dict[str, Any] = dataclasses.field(default_factory=dict)
    # What each loop passed from step to step and returned, so that an update can rerun one element.
    loops: dict[str, Any] = dataclasses.field(default_factory=dict)
    # An empty array whose leading axes show how `vmap` has batched this trace.
    batch: Any = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    # The data, which no move changes.
    observed: dict[str, Datum] = dataclasses.field(default_factory=dict)
    # Whole values given to `generate`. Each counts as data until a move names its address, and clears its mask.
    starts: dict[str, Datum] = dataclasses.field(default_factory=dict)
    # What has gone wrong in moves on this trace, if an algorithm is counting.
    failures: Any = None
    # Whether this trace is in the hands of a move, so that not even `update` may change its data.
    moving: bool = dataclasses.field(default=False, metadata={"static": True})

    def __getitem__(self, address: str) -> Any:
        if address not in self:
            raise unknown(address, self.addresses)
        return self.sites[address].value

    def __contains__(self, address: str) -> bool:
        return address in self.sites and self.sites[address].value is not None

    @property
    def addresses(self) -> list[str]:
        """The addresses of all choices, live or not."""
        return sorted(address for address in self.sites if address in self)

    @property
    def choices(self) -> dict[str, Any]:
        """The live choices. One that is only partly live, or may be under `jit`, is a `Partial`."""
        return choice_map((a, self[a], self.sites[a].live) for a in self.addresses)

    @property
    def score(self) -> jax.Array:
        """The log density of all live choices, plus all factors."""
        terms = [self.logp(address) for address in sorted(self.sites)]
        return total(terms, terms, self.batch.ndim - 1)

    def live(self, address: str) -> Any:
        """Where a choice exists. A choice that `Mask` or `Switch` has turned off holds a placeholder."""
        if address not in self.sites:
            raise unknown(address, self.addresses)
        return self.sites[address].live

    def is_data(self, address: str, shape: Shape | None = None) -> Flag:
        """Where a choice is observed, or holds a value given to `generate` that no move has named."""
        if (datum := self.observed.get(address) or self.starts.get(address)) is None:
            return False
        return datum.flag(self.sites[address].logp.shape if shape is None else shape)

    def logp(self, address: str) -> Any:
        """What each element of a site adds to the score."""
        logp = self.sites[address].logp
        if address not in self.powers:
            return logp
        power = lead(self.powers[address], logp.ndim)
        return power * keep(power != 0, logp)

    def replace(self, **changes: Any) -> "Trace":
        return dataclasses.replace(self, **changes)

    def _table(self) -> tuple[str, Rows]:
        leaves = jax.tree.leaves((self.sites, self.powers, self.batch))
        if traced(*leaves) or not all(hasattr(leaf, "shape") for leaf in jax.tree.leaves(self.sites)):
            return "Trace without concrete values", [["address"], *([a] for a in sorted(self.sites))]
        rows = [["address", "value", "log density"]]
        for address, site in sorted(self.sites.items()):
            logp = np.asarray(self.logp(address))
            value = "(factor)" if site.value is None else one_line(site.value, site.live)
            rows.append([address, value, one_line(logp.sum(last_axes(logp, self.batch.ndim - 1)))])
        return f"Trace with score {one_line(self.score)}", rows

    def __repr__(self) -> str:
        caption, rows = self._table()
        return f"{caption}\n{text_table(rows)}"

    def _repr_html_(self) -> str:
        return html_table(*self._table())


def total(terms: Iterable[Any], densities: Iterable[Any], batch_ndim: int = 0) -> jax.Array:
    """The sum of all terms, or -inf if any density is -inf.

    A value outside its support often makes NaN of the sites that depend on it. The trace is still impossible.
    """
    result, impossible = np.float32(0), np.False_
    with np.errstate(invalid="ignore"):
        for term in terms:
            result = result + numpy_for(term).asarray(term).sum(last_axes(term, batch_ndim))
    for logp in densities:
        impossible = impossible | (numpy_for(logp).asarray(logp) == -np.inf).any(last_axes(logp, batch_ndim))
    return jnp.asarray(numpy_for(result, impossible).where(impossible, -np.inf, result))
