"""The record of one run of a model. It is a pytree of arrays, and holds no functions."""

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import Flag, keep, lead, numpy_for
from ppl.choices import choice_map, unknown
from ppl.printing import trace_html, trace_text


class Site(NamedTuple):
    """What happened at one address. Enclosing loops add leading axes to every field."""

    value: Any  # None for a factor
    logp: Any  # one log density for each independent element; 0 where the site is dead
    mask: Any = None  # where the site is live; None if nothing can switch it off

    @property
    def live(self) -> Flag:
        return True if self.mask is None else self.mask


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
    # Choices that operations refuse to change. Algorithms set this while a kernel runs.
    observed: tuple[str, ...] = dataclasses.field(default=(), metadata={"static": True})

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

    def logp(self, address: str) -> Any:
        """What each element of a site adds to the score."""
        logp = self.sites[address].logp
        if address not in self.powers:
            return logp
        power = lead(self.powers[address], logp.ndim)
        return power * keep(power != 0, logp)

    def replace(self, **changes: Any) -> "Trace":
        return dataclasses.replace(self, **changes)

    def __repr__(self) -> str:
        return trace_text(self)

    def _repr_html_(self) -> str:
        return trace_html(self)


def total(terms: Iterable[Any], densities: Iterable[Any], batch_ndim: int = 0) -> jax.Array:
    """The sum of all terms, or -inf if any density is -inf.

    A value outside its support often makes NaN of the sites that depend on it. The trace is still impossible.
    """
    result, impossible = np.float32(0), np.False_
    with np.errstate(invalid="ignore"):
        for term in terms:
            result = result + numpy_for(term).asarray(term).sum(tuple(range(batch_ndim, np.ndim(term))))
    for logp in densities:
        zero = numpy_for(logp).asarray(logp) == -np.inf
        impossible = impossible | zero.any(tuple(range(batch_ndim, np.ndim(logp))))
    return jnp.asarray(numpy_for(result, impossible).where(impossible, -np.inf, result))
