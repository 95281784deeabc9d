"""Array helpers that work alike on concrete and traced values.

A *flag* is Python's True or False, which costs nothing at run time, or a boolean array. Unlike NumPy's
broadcasting, a flag lines up with the *leading* axes of what it describes, as loops add axes in front.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.jax_internals import traced

Flag = Any
Shape = tuple[int, ...]


@jax.tree_util.register_static
class Text(str):
    """A string that passes through `jit` and `vmap` as a constant."""


def wrap_text(tree: Any) -> Any:
    """The same tree, fit to be part of a trace under `jit`."""
    if not any(isinstance(leaf, str) for leaf in jax.tree.leaves(tree)):
        return tree
    return jax.tree.map(lambda leaf: Text(leaf) if isinstance(leaf, str) else leaf, tree)


def numpy_for(*values: Any) -> Any:
    """NumPy where it will do, since it is ten times quicker than eager JAX on small arrays."""
    return jnp if traced(*values) else np


def is_float(value: Any) -> bool:
    return hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jnp.floating)


def is_array(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic | bool | int | float)


def cast(value: Any, dtype: Any) -> jax.Array:
    if isinstance(value, jax.Array) and value.dtype == dtype and not value.weak_type:
        return value
    if jnp.issubdtype(dtype, jnp.integer) and jnp.issubdtype(jnp.result_type(value), jnp.floating):
        # A fraction must stay outside the support, not be rounded into it.
        xp = numpy_for(value)
        value = xp.where(value == xp.floor(value), value, np.iinfo(dtype).min)
    return jnp.asarray(value, dtype)


def last_axes(array: Any, kept: int) -> tuple[int, ...]:
    """The axes after the first `kept`."""
    return tuple(range(kept, np.ndim(array)))


def lead(flag: Any, ndim: int) -> Any:
    """Append axes of length 1, so that `flag` broadcasts along the leading axes of an `ndim`-array."""
    shape = np.shape(flag)
    return flag if not shape or len(shape) >= ndim else flag.reshape(shape + (1,) * (ndim - len(shape)))


def both(first: Flag, second: Flag) -> Flag:
    if first is True or second is False:
        return second
    if second is True or first is False:
        return first
    ndim = max(first.ndim, second.ndim)
    return numpy_for(first, second).logical_and(lead(first, ndim), lead(second, ndim))


def negate(flag: Flag) -> Flag:
    return (not flag) if isinstance(flag, bool) else numpy_for(flag).logical_not(flag)


def either(first: Flag, second: Flag) -> Flag:
    return negate(both(negate(first), negate(second)))


def anywhere(flag: Flag) -> Flag:
    return flag if isinstance(flag, bool) else numpy_for(flag).asarray(flag).any()


def settle(flag: Flag) -> Flag:
    """Python's True or False if the flag is known to be the same everywhere."""
    if isinstance(flag, bool) or traced(flag):
        return flag
    flag = np.asarray(flag)
    return False if not flag.any() else True if flag.all() else flag


def choose(flag: Flag, yes: Any, no: Any) -> Any:
    """`where` over two trees. A leaf that they share passes through, so shared data is never copied."""
    flag = settle(flag)
    if isinstance(flag, bool):
        return yes if flag else no
    return jax.tree.map(
        lambda a, b: a if a is b else jnp.where(lead(flag, max(np.ndim(a), np.ndim(b))), a, b), yes, no
    )


def keep(flag: Flag, value: Any, otherwise: Any = 0.0) -> Any:
    """A float array's entries where `flag` holds. Unlike a product, this also clears NaN and infinity."""
    if flag is True:
        return value
    if flag is False:  # settled here, since XLA is slow to fold constants
        value = np.zeros(np.shape(value), jnp.result_type(value))
    return numpy_for(flag, value, otherwise).where(lead(flag, np.ndim(value)), value, otherwise)


def spread(flag: Flag, shape: Shape) -> Any:
    return numpy_for(flag).broadcast_to(lead(flag, len(shape)), shape)


def resize(array: Any, shape: Shape, fill: Any) -> Any:
    """Cut or pad the leading axes to `shape`."""
    if array.shape[: len(shape)] == shape:
        return array
    array = array[tuple(slice(size) for size in shape)]
    padding = [(0, size - had) for size, had in zip(shape, array.shape, strict=False)]
    padding += [(0, 0)] * (array.ndim - len(shape))
    return numpy_for(array).pad(array, padding, constant_values=fill)


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def stack(trees: list[Any]) -> Any:
    """Stack matching leaves. Strings become a NumPy array, unless they are one constant `Text`."""

    def join(*leaves: Any) -> Any:
        if isinstance(leaves[0], str):
            return leaves[0] if isinstance(leaves[0], Text) and len(set(leaves)) == 1 else np.array(leaves)
        return jnp.stack(leaves) if traced(*leaves) or is_key(leaves[0]) else jnp.asarray(np.stack(leaves))

    return jax.tree.map(join, *trees, is_leaf=lambda node: isinstance(node, str))
