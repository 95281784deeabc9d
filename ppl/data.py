"""Taking in users' data as it is: with its gaps, in its containers, and at its precision."""

import contextvars
import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np

from ppl.captures import reachable, roots_of
from ppl.errors import InputError
from ppl.jax_internals import traced

F = TypeVar("F", bound=Callable[..., Any])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Gappy:
    """An array with missing values, as a model sees it. It can be indexed, shifted, scaled and observed."""

    value: Any
    mask: Any  # true where a value is missing, as in NumPy
    __array_ufunc__ = None

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> "Gappy":
        return Gappy(self.value[index], self.mask[index])

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "size"):
            return getattr(self.value, name)
        raise AttributeError(name)

    def filled(self, fill: Any) -> Any:
        return jnp.where(self.mask, fill, self.value)

    def _apply(self, function: Callable[[Any, Any], Any], other: Any) -> "Gappy":
        value = function(self.value, other.value if isinstance(other, Gappy) else other)
        mask = self.mask | other.mask if isinstance(other, Gappy) else self.mask
        return Gappy(value, jnp.broadcast_to(mask, value.shape))


for _name in ("add", "sub", "mul", "truediv"):
    _function = getattr(operator, _name)
    setattr(Gappy, f"__{_name}__", functools.partialmethod(Gappy._apply, _function))
    setattr(Gappy, f"__r{_name}__", functools.partialmethod(Gappy._apply, lambda a, b, f=_function: f(b, a)))


def _is_pandas(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "to_numpy")


def as_array(value: Any) -> Any:
    """A list of numbers, a pandas object or a masked array, as an array or a `Gappy`. All else is left alone."""
    if _is_pandas(value):
        gaps, plain = np.asarray(value.isna()), np.asarray(value)
        if plain.dtype == object or gaps.any():
            plain = np.array(np.where(gaps, False, plain.astype(object)).tolist())
        value = np.ma.masked_array(plain, gaps)
    elif type(value) in (list, tuple) and value:
        items = [as_array(item) for item in value]
        if all(
            isinstance(item, int | float | np.number | np.bool_ | np.ndarray | jax.Array) for item in items
        ):
            if len({np.shape(item) for item in items}) == 1:
                return jnp.array(items) if traced(*items) else np.array(items)
        elif all(isinstance(item, Gappy | np.ndarray | int | float) for item in items):
            value = np.ma.stack(
                [np.ma.masked_array(i.value, i.mask) if isinstance(i, Gappy) else i for i in items]
            )
    if isinstance(value, np.ndarray) and value.dtype.kind in "mM":
        raise InputError(
            "dates and durations must be numbers, such as (times - start) / np.timedelta64(1, 's')"
        )
    if isinstance(value, np.ma.MaskedArray):
        gaps = np.ma.getmaskarray(value)
        return Gappy(np.where(gaps, np.ones((), value.dtype), value.data), gaps) if gaps.any() else value.data
    return value


def needs_64_bits(value: Any) -> bool:
    """Whether float32 would lose whole numbers, thousandths, or the differences within a column."""
    if isinstance(value, jax.Array):
        return value.dtype in (np.float64, np.int64)
    if _is_pandas(value) and value.ndim == 2:
        return any(needs_64_bits(column) for _, column in value.items() if column.dtype.kind in "if")
    if isinstance(value, int) and not isinstance(value, bool):
        return 2**24 < abs(value) < 2**63
    if not isinstance(value, float | list | tuple | np.ndarray | np.generic) and not _is_pandas(value):
        return False
    array = np.asarray(value)
    if array.dtype not in (np.int32, np.int64, np.uint64, np.float64) or not array.size:
        return False
    array = np.where(np.isfinite(array) & ~np.ma.getmask(value), array, np.nan)
    if np.any(abs(array) > 2**24):
        return True
    error, columns = abs(array - array.astype(np.float32)), np.atleast_1d(array)
    spread = np.fmax.reduce(columns, 0) - np.fmin.reduce(columns, 0)
    blurred = (error > 1e-4 * spread) & (spread > 1e-12 * abs(array))
    return bool(np.any((error > 1e-3) | (error > 1e-3 * abs(array)) | blurred))


_entered = contextvars.ContextVar("entered", default=False)


def takes_data(function: F) -> F:
    """Mark a way into the library. It takes pandas and masked arrays, and uses 64 bits if the data needs them."""

    @functools.wraps(function)
    def enter(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        if foreign := [n for n, leaf in enumerate(leaves) if _is_foreign(leaf)]:
            args, kwargs = jax.tree.unflatten(
                structure, [as_array(x) if n in foreign else x for n, x in enumerate(leaves)]
            )
        if _entered.get():
            return function(*args, **kwargs)
        token = _entered.set(True)
        try:
            # A bare number is a setting, such as a count of particles.
            inputs = [x for x in (*args, *kwargs.values()) if not isinstance(x, int | float)]
            if jax.enable_x64.value or not any(
                needs_64_bits(value) for _, value in reachable(*roots_of(inputs))
            ):
                return function(*args, **kwargs)
            with jax.enable_x64(True):
                args, kwargs = jax.tree.map(_widened, (args, kwargs))
                result = function(*args, **kwargs)
            return jax.tree.map(_intact, result)
        finally:
            _entered.reset(token)

    return cast(F, enter)


def _is_foreign(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray):
        return isinstance(leaf, np.ma.MaskedArray) or leaf.dtype.kind in "mM"
    return _is_pandas(leaf) and leaf.ndim == 1  # a table stays one, so that the model can pick its columns


def _widened(leaf: Any) -> Any:
    narrow = isinstance(leaf, jax.Array | np.ndarray | np.generic) and leaf.dtype in (np.float32, np.int32)
    return leaf.astype(np.float64 if leaf.dtype == np.float32 else np.int64) if narrow else leaf


def _intact(value: Any) -> Any:
    """A 64-bit result as a NumPy array, since outside the library JAX would round it at the first sum."""
    wide = isinstance(value, jax.Array) and not traced(value) and value.dtype in (np.float64, np.int64)
    return np.asarray(value)[()] if wide else value
