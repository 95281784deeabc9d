"""Compiling a loop of small operations as one CPU kernel.

XLA's CPU backend dispatches each operation of a loop separately, which can cost ten times the arithmetic. It
spares only loops that touch under a kilobyte, by marking them as a "small call". We put the same mark on
longer loops of small operations. It changes no result, and an XLA that does not know it ignores it.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
from jax.custom_batching import sequential_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, jaxpr_as_fun

_MAX_ELEMENTS = 1024
# What XLA can emit inside such a kernel. Callbacks, linear algebra, sorts and scatters are left out.
_ACCESS = "while scan cond jit closed_call custom_jvp_call dynamic_slice dynamic_update_slice iota"
_ARITHMETIC = """
    abs add add_any and argmax argmin bitcast_convert_type broadcast_in_dim ceil clamp concatenate
    convert_element_type copy cos cumsum div eq erf erf_inv exp expm1 floor gather ge gt integer_pow is_finite
    le le_to lgamma log log1p logistic lt lt_to max min mul ne neg not or pad pow random_bits random_fold_in
    random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or reduce_sum rem reshape rev
    round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sin slice split sqrt
    square squeeze stack stop_gradient sub tanh transpose unstack xor
"""


def fused(function: Callable[[], Any]) -> Any:
    """`function()`, in one kernel if it is fit for that. Under `vmap`, the rows then run one by one."""
    program, results = jax.make_jaxpr(function, return_shape=True)()

    def run(constants: list[Any]) -> list[Any]:
        return jaxpr_as_fun(ClosedJaxpr(program.jaxpr, constants))()

    def marked(constants: list[Any]) -> list[Any]:
        return set_xla_metadata(jax.jit(run)(constants), xla_cpu_small_call="true", inlineable="false")

    fit = jax.default_backend() == "cpu" and _is_small(program.jaxpr)
    return jax.tree.unflatten(
        jax.tree.structure(results), (sequential_vmap(marked) if fit else run)(program.consts)
    )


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
