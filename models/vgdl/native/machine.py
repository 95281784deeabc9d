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


def lane_bytes(closed: Any, signature: Signature) -> list[int]:
    arrays = [(aval.shape, aval.dtype) for aval in closed.in_avals] + signature.buffers
    return [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in arrays]


def optimised(module: ir.Module, target: Any) -> Any:
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    tuning = llvm.create_pipeline_tuning_options(2)
    # The loops are short and full of branches, so these would only lengthen the code.
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(parsed, passes)
    return parsed


def compile_jaxpr(closed: Any, lanes_for_a_thread: int) -> tuple[Signature, bytes]:
    target, module = _target(), ir.Module()
    module.triple, module.data_layout = target.triple, str(target.target_data)
    function, signature = lower(module, closed)
    add_entries(function, len(closed.in_avals), lane_bytes(closed, signature), lanes_for_a_thread)
    return signature, target.emit_object(optimised(module, target))


class Staged:
    """A kernel as a foreign call of XLA's."""

    platform = "cpu"

    def __init__(self, signature: Signature, key: str, handler: Any) -> None:
        _LOADED.append(handler)
        self.signature, self._name, self._handler = signature, f"hearsay_{key}", handler
        self._over_lanes = custom_vmap(self._call_from_xla)
        self._over_lanes.def_vmap(self._with_more_lanes)

    def stage(self, inputs: Sequence[Any]) -> list[jax.Array]:
        """As one operation of the program that JAX is tracing."""
        if self._handler:
            jax.ffi.register_ffi_target(self._name, jax.ffi.pycapsule(self._handler), platform=self.platform)
            self._handler = None
        return [result[0] for result in self._over_lanes(*(jnp.asarray(array)[None] for array in inputs))]

    def _call_from_xla(self, *inputs: Any) -> list[jax.Array]:
        buffers, results, aliases = self.signature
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


class Executable(Staged):
    def __init__(self, signature: Signature, code: bytes, key: str) -> None:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _LOADED.append((engine, code))
        self._direct = _Direct(engine.get_function_address("from_python"))
        super().__init__(signature, key, _Direct(engine.get_function_address("handler")))

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """At once, on packed arrays of the shapes and dtypes that were compiled for."""
        buffers = [np.empty(shape, dtype) for shape, dtype in self.signature.buffers]
        for source, target in self.signature.aliases:
            buffers[target][...] = inputs[source]
        self._direct(struct.pack(f"{len(inputs) + len(buffers)}P", *map(id, (*inputs, *buffers))))
        return [buffers[n] for n in self.signature.results]
