"""The two ways into a kernel: `from_python`, given NumPy arrays, and `handler`, for XLA's foreign function interface.

Under XLA every array has a leading axis of *lanes*, and the kernel runs once for each. An axis of length 1 serves
them all. The structures that are read here are those of `xla/ffi/api/c_api.h`, which comes with jaxlib.
"""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from llvmlite import ir

from .operations import BYTE, INT, LONG, POINTER, call, untyped

_NULL, _VOID = POINTER(None), ir.VoidType()
# Byte offsets in XLA_FFI_CallFrame, _Extension_Base, _Metadata_Extension, _Metadata, _Buffer and _Api.
EXTENSION, API, CONTEXT, ARGUMENTS, RESULTS = 8, 16, 24, 72, 112
TYPE, METADATA, ASKS_FOR_METADATA = 8, 24, 1
METADATA_VALUES = (24, 0), (28, 1), (32, 0)  # version 0.1 of the interface, and no traits
DATA, DIMS, _FUNCTIONS = 24, 40, 48
# Where NumPy's `PyArray_DATA` reads, which is part of its stable interface.
_ARRAY_DATA = object.__basicsize__
# Byte offsets in a job, which threads share. A pointer and a stride for each array follow, and then how many lanes
# have been taken from each thread's share. What threads write is kept a cache line from all else.
_LINE = 128
_ARRIVED, _DONE, _USERS, _LANES, _SHARES, _ARRAYS = 0, 8, 16, _LINE, _LINE + 8, _LINE + 16


@functools.cache
def offset_of_function(name: str) -> int:
    header = Path(jax.ffi.include_dir(), "xla", "ffi", "api", "c_api.h").read_text("utf-8")
    return _FUNCTIONS + 8 * re.findall(r"(?m)^ +_XLA_FFI_API_STRUCT_FIELD\(XLA_FFI_(\w+)\);", header).index(
        name
    )


class _Builder(ir.IRBuilder):
    def __init__(self, module: ir.Module, name: str, result: ir.Type = _VOID) -> None:
        super().__init__(ir.Function(module, ir.FunctionType(result, [POINTER]), name).append_basic_block())
        (self.argument,) = self.function.args

    def at(self, pointer: Any, offset: Any) -> Any:
        return self.gep(pointer, [LONG(offset) if isinstance(offset, int) else offset], source_etype=BYTE)

    def get(self, pointer: Any, offset: int, kind: ir.Type = POINTER) -> Any:
        return self.load(self.at(pointer, offset), typ=kind)

    def put(self, pointer: Any, offset: int, value: Any) -> None:
        self.store(value, self.at(pointer, offset))

    def variable(self, kind: ir.Type, count: int | None = None) -> Any:
        """Room on the stack, taken once however often this point is reached."""
        with self.goto_block(self.function.entry_basic_block):
            self.position_at_start(self.function.entry_basic_block)
            return self.alloca(kind, count)

    def bump(self, pointer: Any, offset: int, amount: Any) -> Any:
        """Add to a counter that threads share, and return what it was."""
        return self.atomic_rmw("add", self.at(pointer, offset), amount, "seq_cst")

    @contextlib.contextmanager
    def forever(self) -> Iterator[Any]:
        """A loop, whose body is given a function that leaves it unless a condition holds."""
        head, after = self.append_basic_block(), self.append_basic_block()

        def go_on_if(condition: Any) -> None:
            self.cbranch(condition, rest := self.append_basic_block(), after)
            self.position_at_end(rest)

        self.branch(head)
        self.position_at_end(head)
        yield go_on_if
        self.branch(head)
        self.position_at_end(after)

    @contextlib.contextmanager
    def counting(self, start: Any, stop: Any) -> Iterator[Any]:
        self.store(start, counter := self.variable(LONG))
        with self.forever() as go_on_if:
            go_on_if(self.icmp_signed("<", index := self.load(counter, typ=LONG), stop))
            yield index
            self.store(self.add(index, LONG(1)), counter)


def add_entries(kernel: ir.Function, num_inputs: int, lane_bytes: list[int], lanes_for_a_thread: int) -> None:
    """`lane_bytes` has the size of one lane of each input and buffer."""
    b = _Builder(kernel.module, "direct")
    b.function.attributes.add("noinline")
    pointers = [b.get(b.argument, 8 * n) for n in range(len(lane_bytes))]
    b.call(kernel, pointers + [_NULL] * (len(kernel.args) - len(pointers)))
    b.ret_void()
    direct, b = b.function, _Builder(kernel.module, "from_python")
    pointers = untyped(b.alloca(POINTER, len(lane_bytes)))
    for n in range(len(lane_bytes)):
        b.put(pointers, 8 * n, b.get(b.get(b.argument, 8 * n), _ARRAY_DATA))
    b.call(direct, [pointers])
    b.ret_void()
    _add_handler(
        _add_worker(direct, len(lane_bytes), max(lanes_for_a_thread // 4, 1)),
        num_inputs,
        lane_bytes,
        lanes_for_a_thread,
    )


def _add_worker(direct: ir.Function, count: int, chunk: int) -> ir.Function:
    """Runs its own share of a job's lanes, a chunk at a time, and then what is left of the others' shares.

    So a lane mostly stays with one core from call to call, and its memory stays in that core's cache.
    """
    b = _Builder(direct.module, "work")
    job, pointers = b.argument, untyped(b.alloca(POINTER, count))
    lanes, shares, own = b.get(job, _LANES, LONG), b.get(job, _SHARES, LONG), b.bump(job, _ARRIVED, LONG(1))
    b.store(LONG(0), done := b.variable(LONG))
    with b.counting(own, b.add(own, shares)) as turn:
        share = b.srem(turn, shares)
        first, end = (b.sdiv(b.mul(b.add(share, LONG(n)), lanes), shares) for n in (0, 1))
        taken = b.at(job, _job_bytes(b, count, share))
        with b.forever() as go_on_if:
            go_on_if(b.icmp_signed("<", start := b.add(first, b.bump(taken, 0, LONG(chunk))), end))
            stop = call(b, "llvm.smin.i64", LONG, b.add(start, LONG(chunk)), end)
            with b.counting(start, stop) as lane:
                for n in range(count):
                    offset = b.mul(lane, b.get(job, _ARRAYS + 16 * n + 8, LONG))
                    b.put(pointers, 8 * n, b.at(b.get(job, _ARRAYS + 16 * n), offset))
                b.call(direct, [pointers])
            b.store(b.add(b.load(done, typ=LONG), b.sub(stop, start)), done)
    b.bump(job, _DONE, b.load(done, typ=LONG))
    b.ret_void()
    return b.function


def _job_bytes(b: _Builder, num_arrays: int, shares: Any) -> Any:
    return b.add(LONG(_ARRAYS + 16 * num_arrays + _LINE), b.mul(shares, LONG(_LINE)))


def _leave(b: _Builder, job: Any) -> None:
    """A helper may start only after the call has returned, so the job is freed by whoever leaves it last."""
    with b.if_then(b.icmp_signed("==", b.bump(job, _USERS, LONG(-1)), LONG(1))):
        call(b, "free", _VOID, job)


def _add_handler(work: ir.Function, num_inputs: int, lane_bytes: list[int], lanes_for_a_thread: int) -> None:
    helper = _Builder(work.module, "help")
    helper.call(work, [helper.argument])
    _leave(helper, helper.argument)
    helper.ret_void()

    b = _Builder(work.module, "handler", POINTER)
    frame = b.argument
    with b.if_then(b.icmp_unsigned("!=", extension := b.get(frame, EXTENSION), _NULL)):
        asked = b.icmp_signed("==", b.get(extension, TYPE, INT), INT(ASKS_FOR_METADATA))
        with b.if_then(asked):
            for offset, value in METADATA_VALUES:
                b.put(b.get(extension, METADATA), offset, INT(value))
            b.ret(_NULL)
    arrays = [b.get(b.get(frame, ARGUMENTS), 8 * n) for n in range(num_inputs)]
    arrays += [b.get(b.get(frame, RESULTS), 8 * n) for n in range(len(lane_bytes) - num_inputs)]
    lengths = [b.get(b.get(array, DIMS), 0, LONG) for array in arrays]
    lanes = lengths[-1]  # the last array is a result, so it has them all
    shares = _threads_for(b, b.sdiv(lanes, LONG(lanes_for_a_thread)))
    job = call(b, "calloc", POINTER, LONG(1), _job_bytes(b, len(arrays), shares))
    for n, (array, length, size) in enumerate(zip(arrays, lengths, lane_bytes, strict=True)):
        b.put(job, _ARRAYS + 16 * n, b.get(array, DATA))
        b.put(job, _ARRAYS + 16 * n + 8, b.select(b.icmp_signed("==", length, LONG(1)), LONG(0), LONG(size)))
    b.put(job, _LANES, lanes)
    b.put(job, _SHARES, shares)
    b.put(job, _USERS, shares)
    with (
        b.counting(LONG(1), shares),
        b.if_then(_refused(b, "ThreadPool_Schedule", untyped(helper.function), job)),
    ):
        b.bump(job, _USERS, LONG(-1))
    b.call(work, [job])
    with b.forever() as go_on_if:  # each helper has at most one chunk left
        go_on_if(b.icmp_signed("<", b.load_atomic(b.at(job, _DONE), "acquire", 8, typ=LONG), lanes))
    _leave(b, job)
    b.ret(_NULL)


def _threads_for(b: _Builder, wanted: Any) -> Any:
    """The caller and its helpers. They are XLA's own threads, so that a limit on those holds here too."""
    b.store(LONG(1), threads := b.variable(LONG))
    with b.if_then(b.icmp_signed(">", wanted, LONG(1))):
        _refused(b, "ThreadPool_NumThreads", untyped(threads))
    most = call(b, "llvm.smin.i64", LONG, wanted, b.load(threads, typ=LONG))
    return call(b, "llvm.smax.i64", LONG, most, LONG(1))


def _refused(b: _Builder, name: str, *fields: Any) -> Any:
    """Within the handler, call a function of XLA's interface, and tell whether that failed."""

    def ask(name: str, *fields: Any) -> Any:
        request = untyped(b.variable(LONG, 2 + len(fields)))
        for n, field in enumerate((LONG(16 + 8 * len(fields)), _NULL, *fields)):
            b.put(request, 8 * n, field)
        kind = ir.FunctionType(POINTER, [POINTER]).as_pointer()
        return b.call(b.get(b.get(b.argument, API), offset_of_function(name), kind), [request])

    error = ask(name, b.get(b.argument, CONTEXT), *fields)
    with b.if_then(failed := b.icmp_unsigned("!=", error, _NULL)):
        ask("Error_Destroy", error)
    return failed
