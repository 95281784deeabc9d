"""The change of volume of an involution, by automatic differentiation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.flatten_util
import jax.numpy as jnp
import numpy as np

from ppl.arrays import is_float, spread
from ppl.choices import Choices, Partial, covered, overlay, read_choices
from ppl.errors import InputError
from ppl.inference.execution import for_loop
from ppl.jax_internals import traced
from ppl.trace import Trace

Pair = tuple[Trace, Trace]  # a model trace and an auxiliary trace
_SMALL = 16  # below this size, calling LAPACK for each particle costs more than the arithmetic


class _Hidden:
    """Stands for a float in a return value, through which the derivative could not be followed."""


def log_jacobian(
    involution: Callable[[Trace, Trace], tuple[Choices, Choices]],
    before: Pair,
    after: Pair,
    changes: Choices,
    restores: dict[str, Partial],
) -> Any:
    """log |det| of the map from the continuous values that a move consumes to those that it produces."""
    consumed = _continuous(before[0], restores), _continuous(before[1], read_choices(before[1].choices))
    produced = (
        _continuous(after[0], read_choices(changes)),
        _continuous(after[1], read_choices(after[1].choices)),
    )
    if not any(consumed) and not any(produced):
        return 0.0
    columns, rows = _flatten(consumed), _flatten(produced)
    if not (len(rows) and len(columns)):
        return _if_square(rows, columns, 0.0)
    start, unravel = jax.flatten_util.ravel_pytree(
        [{a: t[a] for a in flags} for t, flags in zip(before, consumed, strict=True)]
    )

    def transform(flat: jax.Array) -> jax.Array:
        try:
            results = involution(*map(_substitute, before, unravel(flat)))
        except TypeError as error:
            if "_Hidden" not in str(error):
                raise
            raise InputError(
                "for its Jacobian, an involution must read continuous values from choices, not from retval"
            ) from error
        values = []
        for choices, trace, flags in zip(results, after, produced, strict=True):
            entries = read_choices(choices)
            for address in sorted(flags):
                entry = entries.get(address, Partial(trace[address], False))
                values.append(overlay(None, entry, address, trace.sites[address].logp.shape).value)
        return _flatten(values).astype(float)

    return _if_square(rows, columns, _log_determinant(jax.jacfwd(transform)(start), rows, columns))


def _log_determinant(matrix: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """Of the flagged rows and columns, which may be known only at run time."""
    size = min(matrix.shape)
    if size > _SMALL:
        row_order, column_order = (jnp.argsort(~flags, stable=True)[:size] for flags in (rows, columns))
        active = rows[row_order][:, None] & columns[column_order]
        return jnp.linalg.slogdet(jnp.where(active, matrix[row_order][:, column_order], jnp.eye(size)))[1]

    def eliminate(_: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
        """One step of Gaussian elimination at the largest entry, which clears that row and that column."""
        rest, result = state
        row, column = jnp.divmod(jnp.argmax(abs(rest)), len(columns))
        pivot = rest[row, column]
        rest -= jnp.outer(rest[:, column] / jnp.where(pivot == 0, 1, pivot), rest[row])
        others = (jnp.arange(len(rows)) != row)[:, None] & (jnp.arange(len(columns)) != column)
        return jnp.where(others, rest, 0), result + jnp.log(abs(pivot))

    return for_loop(columns.sum(), eliminate, (jnp.where(rows[:, None] & columns, matrix, 0), jnp.zeros(())))[
        1
    ]


def _continuous(trace: Trace, entries: dict[str, Partial]) -> dict[str, Any]:
    """For each continuous choice among the entries, which of its numbers they cover."""
    return {
        address: spread(covered(address, entry, trace.sites[address].logp.shape), trace[address].shape)
        for address, entry in entries.items()
        if address in trace and is_float(trace[address])
    }


def _flatten(tree: Any) -> jax.Array:
    return jnp.concatenate([jnp.zeros(0, bool), *map(jnp.ravel, jax.tree.leaves(tree))])


def _substitute(trace: Trace, values: dict[str, Any]) -> Trace:
    sites = trace.sites | {a: trace.sites[a]._replace(value=value) for a, value in values.items()}
    retval = jax.tree.map(lambda leaf: _Hidden() if is_float(leaf) else leaf, trace.retval)
    return trace.replace(sites=sites, retval=retval)


def _if_square(rows: jax.Array, columns: jax.Array, result: Any) -> Any:
    outputs, inputs = rows.sum(), columns.sum()
    if not traced(outputs, inputs) and outputs != inputs:
        raise InputError(
            f"the involution turns {inputs} continuous values into {outputs}; they must be as many"
        )
    return jnp.where(outputs == inputs, result, np.nan)
