"""How algorithms run: compiled over a batch, compiled one particle at a time, or in plain Python."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

import jax
import numpy as np

from ppl.arrays import stack, staging, traced
from ppl.errors import InputError
from ppl.host import run_together

Mode = Literal["vmap", "sequential", "eager"]
F = TypeVar("F", bound=Callable[..., Any])


def check_mode(mode: Mode) -> None:
    if mode not in ("vmap", "sequential", "eager"):
        raise InputError(f"mode must be 'vmap', 'sequential' or 'eager', not {mode!r}")


def check_count(name: str, count: Any, least: int = 1) -> None:
    if not traced(count) and (not np.issubdtype(np.asarray(count).dtype, np.integer) or count < least):
        raise InputError(f"{name} must be a whole number, at least {least}, not {count!r}")


@jax.tree_util.register_pytree_node_class
class _Boxed:
    """Any tree as an argument of `jit`: arrays and floats are traced, and other leaves are constants."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree

    def tree_flatten(self) -> tuple[list[Any], Any]:
        leaves, structure = jax.tree.flatten(self.tree)
        varies = [isinstance(leaf, jax.Array | np.ndarray | np.generic | float) for leaf in leaves]
        constants = tuple(None if v else (type(leaf), leaf) for leaf, v in zip(leaves, varies, strict=True))
        return [leaf for leaf, v in zip(leaves, varies, strict=True) if v], (structure, constants)

    @classmethod
    def tree_unflatten(cls, fixed: Any, arrays: Any) -> "_Boxed":
        structure, constants = fixed
        rest = iter(arrays)
        return cls(structure.unflatten([next(rest) if c is None else c[1] for c in constants]))


def compiled(function: F, mode: Mode = "vmap") -> F:
    """`function` under `jit`, unless the mode is eager or the caller is already compiling."""
    check_mode(mode)
    if mode == "eager" or staging():
        return function
    return cast(F, lambda *args, **kwargs: _jitted(function)(_Boxed((args, kwargs))).tree)


@functools.lru_cache(maxsize=256)
def _jitted(function: Callable[..., Any]) -> Callable[[_Boxed], _Boxed]:
    def run(inputs: _Boxed) -> _Boxed:
        args, kwargs = inputs.tree
        return _Boxed(function(*args, **kwargs))

    run.__name__ = getattr(function, "__name__", "run")
    return jax.jit(run)


def each(mode: Mode, function: Callable[..., tuple[Any, Any]], *batches: Any) -> tuple[Any, Any]:
    """Map a function that returns a particle and some arrays.

    Eager particles may differ in structure, so a batch of them is a Python list. All else is stacked.
    """
    if mode == "vmap":
        return jax.vmap(function)(*batches)
    if mode == "sequential":
        return jax.lax.map(lambda row: function(*row), batches)
    rows = zip(*batches, strict=True)
    results = run_together([functools.partial(function, *row) for row in rows])
    return [particle for particle, _ in results], stack([arrays for _, arrays in results])


def gather(mode: Mode, particles: Any, indices: Any) -> Any:
    if mode == "eager":
        return [particles[index] for index in np.asarray(indices)]
    if isinstance(indices, np.ndarray):  # their number may vary, and JAX would compile for each
        return jax.tree.map(lambda leaf: np.asarray(leaf)[indices], particles)
    return jax.tree.map(
        lambda leaf: jax.numpy.asarray(leaf).at[indices].get(mode="promise_in_bounds"), particles
    )


def branch(flag: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    return jax.lax.cond(flag, yes, no) if traced(flag) else yes() if flag else no()
