"""All that the core needs from JAX beyond its stable interface. A new JAX should break this file alone."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.array import ArrayImpl
from jax.custom_batching import custom_vmap, sequential_vmap
from jax.custom_derivatives import SymbolicZero
from jax.experimental.buffer_callback import buffer_callback
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, find_top_trace, jaxpr_as_fun


def staging() -> bool:
    """Whether `jit`, `vmap` or a JAX loop is tracing, so that Python cannot see values. `grad` hides none."""
    current: Any = find_top_trace(())
    while type(current).__name__ in ("JVPTrace", "LinearizeTrace"):
        current = current.parent_trace
    return type(current).__name__ != "EvalTrace"


def traced(*values: Any) -> bool:
    return any(isinstance(value, jax.core.Tracer) for value in values)


def call_back(function: Callable[..., Any], result: Any, args: Any, vmap_method: str) -> jax.Array:
    args = jax.tree.map(jnp.asarray, args)
    if jax.default_backend() != "cpu":
        return jax.pure_callback(function, result, *args, vmap_method=vmap_method)

    # On a CPU, pure_callback copies large arguments on a thread that may be the caller's own, and then hangs.
    def in_place(_: Any, out: Any, *buffers: Any) -> None:
        np.asarray(out)[...] = function(*jax.tree.map(np.asarray, buffers))

    return buffer_callback(in_place, result, vmap_method=vmap_method)(*args)


def wrap_indexing(wrapper: Callable[..., Any]) -> None:
    """Make `array[index]` call `wrapper(array, original, index)`."""
    for kind in (ArrayImpl, jax.core.Tracer):
        kind.__getitem__ = functools.partialmethod(wrapper, kind.__getitem__)  # type: ignore[assignment]


def _converted(function: Callable[[], Any]) -> tuple[Jaxpr, list[Any], Callable[[list[Any]], Any]]:
    """A closure as a program of all the arrays that it captures, and how to rebuild its result."""
    layout: list[Any] = []

    def flat() -> list[Any]:
        leaves, structure = jax.tree.flatten(function())
        layout.extend([structure, [None if traced(leaf) else leaf for leaf in leaves]])
        return [leaf for leaf in leaves if traced(leaf)]

    def rebuild(results: list[Any]) -> Any:
        rest = iter(results)
        return layout[0].unflatten([next(rest) if leaf is None else leaf for leaf in layout[1]])

    program = jax.make_jaxpr(flat)()
    return program.jaxpr, list(program.consts), rebuild


def _evaluate(program: Jaxpr, captured: list[Any]) -> list[Any]:
    return jaxpr_as_fun(ClosedJaxpr(program, captured))()


def gradient_only_if(flag: Any, function: Callable[[], Any]) -> Any:
    """`function()`. Unless `flag` holds, no gradient, not even a NaN, reaches anything that it captures."""
    program, captured, rebuild = _converted(function)
    if not any(traced(array) and jnp.issubdtype(array.dtype, jnp.inexact) for array in captured):
        return rebuild(_evaluate(program, captured))

    def derivative(primals: Any, tangents: Any) -> Any:
        flag, arrays = primals
        moving = {n: jnp.where(flag, t, 0) for n, t in enumerate(tangents[1]) if type(t) is not SymbolicZero}

        def run(values: dict[int, Any]) -> list[Any]:
            return _evaluate(program, [values.get(n, array) for n, array in enumerate(arrays)])

        return jax.jvp(run, ({n: arrays[n] for n in moving},), (moving,))

    guarded = jax.custom_jvp(lambda _, arrays: _evaluate(program, arrays))
    guarded.defjvp(derivative, symbolic_zeros=True)
    return rebuild(guarded(flag, captured))


@custom_vmap
def in_any_row(flag: Any) -> Any:
    """Whether a flag holds in any row of the enclosing `vmap`s. A `cond` on this can skip work for all of them."""
    return flag


in_any_row.def_vmap(lambda _, mapped, flags: (in_any_row(flags.any()), False))


@custom_vmap
def running_sum(values: Any) -> Any:
    """`cumsum` along the last axis. For a batch of middling rows, XLA is far quicker at a product of matrices."""
    if values.ndim > 1 and 16 < (size := values.shape[-1]) <= 256:
        return jnp.matmul(values, jnp.triu(jnp.ones((size, size), values.dtype)), precision="highest")
    return jnp.cumsum(values, -1)


running_sum.def_vmap(lambda _, mapped, values: (running_sum(values), True))


def as_one_row(function: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """A costly elementwise function of integers, which under `vmap` is computed once, on flat arrays.

    Left to itself, XLA repeats it inside every use of the result, and vectorises only along a long last axis.
    """

    def fenced(*arrays: Any) -> jax.Array:
        shape = jnp.broadcast_shapes(*map(jnp.shape, arrays))
        if not 16 <= math.prod(shape) <= 4096:
            return function(*arrays)
        rows = [
            jnp.broadcast_to(array, shape).ravel() if array.size > 1 else array.ravel() for array in arrays
        ]
        # A branch that is always taken is a border that XLA does not fuse across.
        unused = lambda *rows: jnp.zeros_like(function(*rows))  # noqa: E731
        return jax.lax.cond(rows[0][0] | 1 != 0, function, unused, *rows).reshape(shape)

    apply, in_batch = custom_vmap(function), custom_vmap(fenced)

    def batched(_: int, mapped: list[bool], *arrays: Any) -> tuple[jax.Array, bool]:
        rank = max(array.ndim - flag for array, flag in zip(arrays, mapped, strict=True))
        aligned = (
            jnp.expand_dims(array, range(1, rank + 2 - array.ndim)) if flag else array
            for array, flag in zip(arrays, mapped, strict=True)
        )
        return in_batch(*aligned), True

    apply.def_vmap(batched)
    in_batch.def_vmap(batched)
    return apply


_MAX_ELEMENTS = 1024
# What XLA can emit inside one kernel. Callbacks, linear algebra, sorts and scatters are left out.
_ACCESS = (
    "while scan cond jit closed_call custom_jvp_call custom_vmap_call dynamic_slice dynamic_update_slice iota"
)
_ARITHMETIC = """
    abs add add_any and argmax argmin bitcast_convert_type broadcast_in_dim ceil clamp concatenate
    convert_element_type copy cos cumsum div eq erf erf_inv exp expm1 floor gather ge gt integer_pow is_finite
    le le_to lgamma log log1p logistic lt lt_to max min mul ne neg not or pad pow random_bits random_fold_in
    random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or reduce_sum rem reshape rev
    round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sin slice split sqrt
    square squeeze stack stop_gradient sub tanh transpose unstack xor
"""


def as_one_kernel(function: Callable[[], Any]) -> Any:
    """`function()`, in one CPU kernel if its operations are all small. Under `vmap`, rows then run in turn.

    XLA dispatches each operation of a loop separately, which can cost ten times the arithmetic. It spares only
    loops that touch under a kilobyte, by marking them as a "small call". We put that mark on longer loops. It
    changes no result, and an XLA that does not know it ignores it.
    """
    program, captured, rebuild = _converted(function)
    if jax.default_backend() != "cpu" or not _is_small(program):
        return rebuild(_evaluate(program, captured))

    # XLA aborts the process if the kernel has no use left for an argument. So constants are not arguments, a
    # barrier keeps the rest from becoming constants, and each is read once more, for nothing.
    def kernel(arguments: dict[int, Any]) -> Any:
        plain = [
            jax.random.key_data(array) if jnp.issubdtype(array.dtype, jax.dtypes.prng_key) else array
            for array in arguments.values()
        ]
        results = _evaluate(program, [arguments.get(n, array) for n, array in enumerate(captured)])
        return results, sum((array.ravel()[:1] != 0).sum() for array in plain)

    def marked(arguments: dict[int, Any]) -> list[Any]:
        results = jax.jit(kernel)(jax.lax.optimization_barrier(arguments))
        results = set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")
        return jax.lax.optimization_barrier(results)[0]

    return rebuild(sequential_vmap(marked)({n: array for n, array in enumerate(captured) if traced(array)}))


def _is_small(program: Jaxpr) -> bool:
    access, arithmetic = _ACCESS.split(), _ARITHMETIC.split()
    for equation in program.eqns:
        size = max((math.prod(getattr(result.aval, "shape", ())) for result in equation.outvars), default=0)
        name = equation.primitive.name
        if name not in access and (name not in arithmetic or size > _MAX_ELEMENTS):
            return False
        inner = [getattr(node, "jaxpr", node) for node in jax.tree.leaves(equation.params)]
        if not all(_is_small(node) for node in inner if isinstance(node, Jaxpr)):
            return False
    return True
