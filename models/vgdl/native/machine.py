"""Compiling a jaxpr for this processor, and running the result."""

import ctypes
import math
import struct
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from llvmlite import binding as llvm
from llvmlite import ir

from .entries import add_entries
from .lowering import Signature, lower

_Direct = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_LOADED: list[Any] = []  # XLA keeps a handler's address for good, so its code must never be freed


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), features, opt=2, jit=True)


def compile_jaxpr(closed: Any, lanes_for_a_thread: int) -> tuple[Signature, bytes]:
    target, module = _target(), ir.Module()
    module.triple, module.data_layout = target.triple, str(target.target_data)
    function, signature = lower(module, closed)
    arrays = [(aval.shape, aval.dtype) for aval in closed.in_avals] + signature.buffers
    sizes = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in arrays]
    add_entries(function, len(closed.in_avals), sizes, lanes_for_a_thread)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    tuning = llvm.create_pipeline_tuning_options(2)
    # The loops are short and full of branches, so these would only lengthen the code.
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(parsed, passes)
    return signature, target.emit_object(parsed)


class Executable:
    def __init__(self, signature: Signature, code: bytes, key: str) -> None:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _LOADED.append((engine, code))
        self._signature, self._name = signature, f"hearsay_{key}"
        self._direct = _Direct(engine.get_function_address("from_python"))
        self._handler: Any = _Direct(engine.get_function_address("handler"))
        self._over_lanes = custom_vmap(self._call_from_xla)
        self._over_lanes.def_vmap(self._with_more_lanes)

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """At once, on packed arrays of the shapes and dtypes that were compiled for."""
        buffers = [np.empty(shape, dtype) for shape, dtype in self._signature.buffers]
        for source, target in self._signature.aliases:
            buffers[target][...] = inputs[source]
        self._direct(struct.pack(f"{len(inputs) + len(buffers)}P", *map(id, (*inputs, *buffers))))
        return [buffers[n] for n in self._signature.results]

    def stage(self, inputs: Sequence[Any]) -> list[jax.Array]:
        """As one operation of the program that JAX is tracing."""
        if self._handler:
            jax.ffi.register_ffi_target(self._name, jax.ffi.pycapsule(self._handler), platform="cpu")
            self._handler = None
        return [result[0] for result in self._over_lanes(*(jnp.asarray(array)[None] for array in inputs))]

    def _call_from_xla(self, *inputs: Any) -> list[jax.Array]:
        buffers, results, aliases = self._signature
        lanes, arrays = next((len(array) for array in inputs if len(array) != 1), 1), list(inputs)
        for source, _ in aliases:
            arrays[source] = jnp.broadcast_to(arrays[source], (lanes, *arrays[source].shape[1:]))
        shapes = [jax.ShapeDtypeStruct((lanes, *shape), dtype) for shape, dtype in buffers]
        filled = jax.ffi.ffi_call(self._name, shapes, input_output_aliases=dict(aliases))(*arrays)
        return [filled[n] for n in results]

    def _with_more_lanes(self, count: int, mapped: list[bool], *inputs: Any) -> tuple[list[Any], list[bool]]:
        """Under `vmap`, the mapped axis joins the lanes."""
        shapes = [array.shape[flag:] for array, flag in zip(inputs, mapped, strict=True)]
        lanes = next((shape[0] for shape in shapes if shape[0] != 1), 1)
        joined = [
            jnp.broadcast_to(array, (count, lanes, *shape[1:])).reshape(count * lanes, *shape[1:])
            if flag or shape[0] != 1
            else array
            for array, flag, shape in zip(inputs, mapped, shapes, strict=True)
        ]
        results = self._over_lanes(*joined)
        return [r.reshape(count, lanes, *r.shape[1:]) for r in results], [True] * len(results)
