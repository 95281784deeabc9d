"""The same LLVM code on an NVIDIA GPU, one lane to a thread. It needs the CUDA driver, and no toolkit."""

import ctypes
import functools
from typing import Any

import jax
from llvmlite import binding as llvm
from llvmlite import ir

from ppl.errors import InputError

from . import entries
from .lowering import Signature, lower
from .machine import Staged, lane_bytes, optimised
from .operations import BYTE, INT, LONG, POINTER, call

# Lanes branch apart and wait on memory, so small blocks spread them over more processors.
THREADS_PER_BLOCK = 32
_INTERNAL_ERROR = 13  # an XLA_FFI_Error_Code
_Function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


def device_named(name: str) -> Any:
    if name not in ("cpu", "gpu"):
        raise InputError(f"device must be 'cpu' or 'gpu', not {name!r}")
    try:
        return jax.devices("cuda" if name == "gpu" else name)[0]
    except RuntimeError:
        raise InputError(
            "JAX finds no NVIDIA GPU here; it needs one, and pip install 'jax[cuda12]'"
        ) from None


def compile_jaxpr(closed: Any) -> tuple[Signature, bytes]:
    """PTX for `lanes(count, array, its length, array, its length, ...)`. An array of length 1 serves every lane."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target, module = (
        llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine("sm_75"),
        ir.Module(),
    )
    module.triple, module.data_layout = target.triple, str(target.target_data)
    function, signature = lower(module, closed)
    sizes = lane_bytes(closed, signature)
    entry = ir.Function(
        module, ir.FunctionType(ir.VoidType(), [LONG, *[POINTER, LONG] * len(sizes)]), "lanes"
    )
    entry.calling_convention = "ptx_kernel"
    b, (count, *arrays) = ir.IRBuilder(entry.append_basic_block()), entry.args
    block, thread = (
        b.zext(call(b, f"llvm.nvvm.read.ptx.sreg.{name}.x", INT), LONG) for name in ("ctaid", "tid")
    )
    lane = b.add(b.mul(block, LONG(THREADS_PER_BLOCK)), thread)
    with b.if_then(b.icmp_signed("<", lane, count)):
        rows = [b.select(b.icmp_signed("==", length, LONG(1)), LONG(0), lane) for length in arrays[1::2]]
        pointers = [
            b.gep(array, [b.mul(row, LONG(size))], source_etype=BYTE)
            for array, row, size in zip(arrays[::2], rows, sizes, strict=True)
        ]
        b.call(function, pointers + [POINTER(None)] * (len(function.args) - len(pointers)))
    b.ret_void()
    return signature, target.emit_assembly(optimised(module, target)).encode()


@functools.cache
def _driver() -> Any:
    return ctypes.CDLL("libcuda.so.1")


def _cuda(name: str, *arguments: Any) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise RuntimeError(f"{name} failed, with CUDA error {status}")


def _word(address: int, offset: int = 0) -> int:
    return ctypes.c_uint64.from_address(address + offset).value


def _ask(frame: int, name: str, *fields: int) -> tuple[int | None, int]:
    """Call one of XLA's functions. Returns its result, and the last field as it left that."""
    request = (ctypes.c_uint64 * (2 + len(fields)))(16 + 8 * len(fields), 0, *fields)
    function = _Function(_word(_word(frame, entries.API), entries.offset_of_function(name)))
    return function(ctypes.addressof(request)), request[-1]


def _stream_of(frame: int) -> ctypes.c_void_p:
    error, stream = _ask(frame, "Stream_Get", _word(frame, entries.CONTEXT), 0)
    if error:
        _ask(frame, "Error_Destroy", error)
        raise RuntimeError("XLA has no GPU stream for this call")
    return ctypes.c_void_p(stream)


class Executable(Staged):
    """Its handler is Python, since it only queues a launch on XLA's stream."""

    platform = "CUDA"

    def __init__(self, signature: Signature, code: bytes, key: str, num_inputs: int) -> None:
        self._code, self._num_inputs = code, num_inputs
        self._functions: dict[int | None, ctypes.c_void_p] = {}  # by context
        super().__init__(signature, f"gpu_{key}", _Function(self._handle))

    def _handle(self, frame: int) -> int | None:
        extension = _word(frame, entries.EXTENSION)
        if (
            extension
            and ctypes.c_int32.from_address(extension + entries.TYPE).value == entries.ASKS_FOR_METADATA
        ):
            for offset, value in entries.METADATA_VALUES:
                ctypes.c_int32.from_address(_word(extension, entries.METADATA) + offset).value = value
            return None
        try:
            self._launch(frame)
        except Exception as error:  # ctypes would only print it, and XLA would go on with unfilled results
            message = ctypes.create_string_buffer(str(error).encode())
            return _ask(frame, "Error_Create", ctypes.addressof(message), _INTERNAL_ERROR)[0]
        return None

    def _launch(self, frame: int) -> None:
        listings = (entries.ARGUMENTS, self._num_inputs), (entries.RESULTS, len(self.signature.buffers))
        arrays = [_word(_word(frame, listing), 8 * n) for listing, count in listings for n in range(count)]
        words = [
            word
            for array in arrays
            for word in (_word(array, entries.DATA), _word(_word(array, entries.DIMS)))
        ]
        if not (lanes := words[-1]):  # the last array is a result, so it has them all
            return
        values = (ctypes.c_uint64 * (1 + len(words)))(lanes, *words)
        parameters = (ctypes.c_void_p * len(values))(
            *(ctypes.addressof(values) + 8 * n for n in range(len(values)))
        )
        stream, context = _stream_of(frame), ctypes.c_void_p()
        _cuda("cuStreamGetCtx", stream, ctypes.byref(context))
        _cuda("cuCtxPushCurrent_v2", context)
        try:
            grid, block = (-(-lanes // THREADS_PER_BLOCK), 1, 1), (THREADS_PER_BLOCK, 1, 1)
            _cuda("cuLaunchKernel", self._function_in(context), *grid, *block, 0, stream, parameters, None)
        finally:
            _cuda("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def _function_in(self, context: ctypes.c_void_p) -> ctypes.c_void_p:
        if context.value not in self._functions:
            module, function = ctypes.c_void_p(), ctypes.c_void_p()
            _cuda("cuModuleLoadData", ctypes.byref(module), self._code)
            _cuda("cuModuleGetFunction", ctypes.byref(function), module, b"lanes")
            self._functions[context.value] = function
        return self._functions[context.value]
