"""JAX reads an index past the end as the last one. In a model's own code, it reads NaN instead."""

import contextvars
import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ppl.captures import in_library
from ppl.jax_internals import traced, wrap_indexing

# While a model runs, what to tell of an index that is known to be out of range.
on_stray: contextvars.ContextVar[Callable[[str], None] | None] = contextvars.ContextVar("stray", default=None)


@functools.cache
def guard_indexing() -> None:
    """Outside a model, and in libraries' code, indexing stays as it is."""
    wrap_indexing(_index)


def _index(array: Any, original: Callable[..., Any], index: Any) -> Any:
    if (report := on_stray.get()) is None:
        return original(array, index)
    caller = sys._getframe(1)
    if in_library(caller.f_globals.get("__name__")) or jax.dtypes.issubdtype(
        array.dtype, jax.dtypes.prng_key
    ):
        return original(array, index)
    if not traced(*jax.tree.leaves(index)):
        try:
            plain = jax.tree.map(
                lambda part: np.asarray(part) if isinstance(part, jax.Array) else part, index
            )
            np.broadcast_to(False, array.shape)[plain]
        except IndexError as error:
            report(f"{caller.f_code.co_filename}:{caller.f_lineno}: {error}")
        else:
            return original(array, index)
    return array.at[index].get(mode="fill", fill_value=False if array.dtype == bool else None)
