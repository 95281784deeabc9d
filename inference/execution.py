"""How algorithms map over particles: as one batch, across devices, one at a time, or in plain Python."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast, get_args

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import stack
from ppl.captures import Same, fingerprint, static_parts
from ppl.errors import InputError
from ppl.host import run_together
from ppl.jax_internals import in_any_row, staging, traced

Mode = Literal["vmap", "sharded", "sequential", "eager"]
F = TypeVar("F", bound=Callable[..., Any])
_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def check_mode(mode: Mode) -> None:
    if mode not in get_args(Mode):
        raise InputError(f"mode must be 'vmap', 'sharded', 'sequential' or 'eager', not {mode!r}")


def check_count(name: str, count: Any, least: int = 1) -> None:
    if not traced(count) and (not np.issubdtype(np.asarray(count).dtype, np.integer) or count < least):
        raise InputError(f"{name} must be a whole number, at least {least}, not {count!r}")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Boxed:
    """Any tree on its way through `jit` or a loop: arrays and floats are traced, and all else is fixed."""

    arrays: list[Any]
    structure: Any = dataclasses.field(metadata={"static": True})
    constants: tuple[Any, ...] = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, tree: Any) -> "Boxed":
        leaves, structure = jax.tree.flatten(tree)
        varying = jax.Array, np.ndarray, np.generic, float
        constants = tuple(None if isinstance(leaf, varying) else _constant(leaf) for leaf in leaves)
        return cls([leaf for leaf in leaves if isinstance(leaf, varying)], structure, constants)

    @property
    def tree(self) -> Any:
        rest = iter(self.arrays)
        leaves = [next(rest) if c is None else c[1].target if c[0] is Same else c[1] for c in self.constants]
        return self.structure.unflatten(leaves)


def _constant(leaf: Any) -> tuple[type, Any]:
    try:
        hash(leaf)
    except TypeError:
        return Same, Same(leaf)
    return type(leaf), leaf


def compiled(function: F, mode: Mode = "vmap") -> F:
    """`function` under `jit`, unless the mode is eager or the caller is already compiling.

    It compiles again when anything that a model or a kernel among its arguments reads has changed.
    """
    check_mode(mode)
    if mode == "eager" or staging():
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        inputs = Boxed.of((args, kwargs))
        roots = *(c[1] for c in inputs.constants if c is not None), *static_parts(inputs.structure)

        def current() -> _Program:
            return _program(function, frozenset(fingerprint(*roots).items()))

        program = current()
        traces, outputs = program.traces, program.run(inputs)
        if program.traces > traces:  # what a model changes as it is traced is no reason to trace it again
            current().run = program.run
        return outputs.tree

    return cast(F, call)


class _Program:
    def __init__(self, function: Callable[..., Any]) -> None:
        def run(inputs: Boxed) -> Boxed:
            self.traces += 1
            args, kwargs = inputs.tree
            return Boxed.of(function(*args, **kwargs))

        run.__name__ = getattr(function, "__name__", "run")
        self.run, self.traces = jax.jit(run), 0


@functools.lru_cache(maxsize=256)
def _program(function: Callable[..., Any], state: Any) -> _Program:
    return _Program(function)


def each(mode: Mode, function: Callable[..., tuple[Any, Any]], *batches: Any) -> tuple[Any, Any]:
    """Map a function that returns a particle and some arrays.

    Eager particles may differ in structure, so a batch of them is a Python list. All else is stacked.
    """
    if mode == "vmap":
        return jax.vmap(function)(*batches)
    if mode == "sharded":
        return _shard(jax.vmap(function)(*_shard(batches)))
    if mode == "sequential":
        return jax.lax.map(lambda row: function(*row), batches)
    rows = zip(*batches, strict=True)
    results = run_together([functools.partial(function, *row) for row in rows])
    return [particle for particle, _ in results], stack([arrays for _, arrays in results])


def unzip(mode: Mode, pairs: Any) -> tuple[Any, Any]:
    """Two batches from a batch of pairs."""
    return ([first for first, _ in pairs], [second for _, second in pairs]) if mode == "eager" else pairs


def gather(mode: Mode, particles: Any, indices: Any) -> Any:
    if mode == "eager":
        return [particles[index] for index in np.asarray(indices)]
    if isinstance(indices, np.ndarray):  # their number may vary, and JAX would compile for each
        return jax.tree.map(lambda leaf: np.asarray(leaf)[indices], particles)
    picked = jax.tree.map(lambda leaf: jnp.asarray(leaf).at[indices].get(**_IN_BOUNDS), particles)
    return _shard(picked) if mode == "sharded" else picked


def _shard(batch: Any) -> Any:
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("particles",))
    if (count := len(jax.tree.leaves(batch)[0])) % mesh.size:
        raise InputError(f"{count} particles cannot be split evenly over {mesh.size} devices")
    return jax.lax.with_sharding_constraint(batch, jax.NamedSharding(mesh, jax.P("particles")))


def scan(mode: Mode, step: Callable[[Any, Any], tuple[Any, Any]], state: Any, length: int) -> tuple[Any, Any]:
    """`lax.scan` over indices. In eager mode it is a Python loop, and the outputs are a list."""
    if mode != "eager":
        return jax.lax.scan(step, state, jnp.arange(length))
    outputs = []
    for index in range(length):
        state, output = step(state, index)
        outputs.append(output)
    return state, outputs


def for_loop(count: Any, step: Callable[[Any, Any], Any], state: Any) -> Any:
    """`lax.fori_loop` while compiling, and a Python loop otherwise."""
    if staging():
        return jax.lax.fori_loop(0, count, step, state)
    for index in range(int(count)):
        state = step(index, state)
    return state


def while_loop(unfinished: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
    if staging():
        return jax.lax.while_loop(unfinished, step, state)
    while unfinished(state):
        state = step(state)
    return state


def branch(flag: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    return jax.lax.cond(flag, yes, no) if traced(flag) else yes() if flag else no()


def seldom(flag: Any, yes: Callable[[], Any], otherwise: Any) -> Any:
    """`branch`, for work that is rarely needed. Under `vmap` it is skipped unless some particle needs it."""
    needed = in_any_row(flag) if traced(flag) else flag
    return branch(needed, lambda: jnp.where(flag, yes(), otherwise), lambda: otherwise)
