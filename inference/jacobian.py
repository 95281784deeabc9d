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
from ppl.inference.execution import seldom
from ppl.jax_internals import traced
from ppl.trace import Trace

Pair = tuple[Trace, Trace]  # a model trace and an auxiliary trace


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

    return _if_square(rows, columns, _log_determinant(transform, start, rows, columns))


def _log_determinant(transform: Callable[[Any], Any], point: Any, rows: Any, columns: Any) -> jax.Array:
    """Of the flagged rows and columns of the Jacobian, which may be known only at run time."""

    def of_matrix() -> jax.Array:
        matrix, size = jax.jacfwd(transform)(point), min(len(rows), len(columns))
        row_order, column_order = (jnp.argsort(~flags, stable=True)[:size] for flags in (rows, columns))
        active = rows[row_order][:, None] & columns[column_order]
        return jnp.linalg.slogdet(jnp.where(active, matrix[row_order][:, column_order], jnp.eye(size)))[1]

    slopes = jax.jvp(transform, (point,), (columns.astype(point.dtype),))[1]
    # A birth or a death of one value needs no matrix.
    return seldom(columns.sum() > 1, of_matrix, jnp.where(rows, jnp.log(abs(slopes)), 0).sum())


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
