"""Counting what goes wrong in moves. Compiled code cannot raise, so the counts travel with the trace."""

import sys
import warnings
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ppl.inference.execution import seldom
from ppl.trace import Trace

_ADDRESSES: dict[int, str] = {}  # an array cannot hold an address, so it holds a checksum
_ADVICE = {
    "divergences": "so part of the posterior may be missing. Reparameterise, or take smaller steps",
    "nan_gradients": "which were taken as 0. Look for a jnp.where around a log, a root or a division",
    "nan_ratios": "which were rejected. Look for an invalid parameter or an index past the end",
}


class SamplerWarning(UserWarning):
    """A sampler failed in a way that can make its answer wrong."""


class Tally(NamedTuple):
    number: Any = np.int32(0)
    culprit: Any = np.int32(0)  # the checksum of the address last to blame, or 0


class Failures(NamedTuple):
    divergences: Tally = Tally()
    nan_gradients: Tally = Tally()
    nan_ratios: Tally = Tally()

    def plus(self, others: "Failures", counts: Any = True) -> "Failures":
        """These and a batch of others, of which only those where `counts` holds."""

        def add(own: Tally, other: Tally) -> Tally:
            numbers, culprits = (jnp.where(counts, part, 0) for part in other)
            return Tally(own.number + numbers.sum(dtype=jnp.int32), jnp.maximum(own.culprit, culprits.max()))

        return Failures(*map(add, self, others))

    def describe(self, since: "Failures | None" = None) -> list[str]:
        lines = []
        for kind, tally, before in zip(self._fields, self, since or Failures(), strict=True):
            if number := int(tally.number) - int(before.number):
                where = f" at {_ADDRESSES[code]!r}" if (code := int(tally.culprit)) in _ADDRESSES else ""
                name = kind.replace("nan_", "NaN ").removesuffix("s" * (number == 1))
                lines.append(f"{number:,} {name}{where}, {_ADVICE[kind]}")
        return lines


def blamed(suspects: Mapping[str, Any], otherwise: Any = 0) -> Any:
    """The checksum of the first address whose flag holds."""
    for address, guilty in reversed([*suspects.items()]):
        code = zlib.crc32(address.encode()) >> 1
        _ADDRESSES[code] = address
        otherwise = jnp.where(guilty, np.int32(code), otherwise)
    return otherwise


def nan_sites(trace: Trace) -> dict[str, Any]:
    return {address: jnp.isnan(site.logp).any() for address, site in trace.sites.items()}


def address_of(code: Any) -> str | None:
    return _ADDRESSES.get(int(code))


def noted(trace: Trace, kind: str, number: Any, suspects: Callable[[], Mapping[str, Any]]) -> Trace:
    """The trace with some more failures, if an algorithm is counting them."""
    if trace.failures is None:
        return trace
    tally = getattr(trace.failures, kind)
    culprit = seldom(number > 0, lambda: blamed(suspects(), tally.culprit), tally.culprit)
    tally = Tally(tally.number + jnp.asarray(number, jnp.int32), culprit)
    return trace.replace(failures=trace.failures._replace(**{kind: tally}))


def warn(message: str, category: type[Warning] = SamplerWarning) -> None:
    """Warn at the caller's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ppl."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
