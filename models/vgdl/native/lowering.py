"""From a jaxpr to one LLVM function of pointers: first to the inputs, and then to the buffers that it fills.

A value is a `View`, or else an LLVM scalar that stands for every element. `jnp.copy` makes an array that can be
written. Tracing keeps the program's order, so each update can then be made in place.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal
from llvmlite import ir

from . import operations
from .arrays import Buffer, View, packed_strides
from .operations import BYTE, INT, POINTER, Unsupported, type_of, untyped

Spec = tuple[tuple[int, ...], str]  # a shape and a dtype
_MOST_BUFFERS = 8  # besides the results


class Signature(NamedTuple):
    buffers: list[Spec]
    results: list[int]  # which of the buffers the kernel returns
    aliases: list[
        tuple[int, int]
    ]  # pairs of an input and the buffer that starts as it, and may take its place


def lower(module: ir.Module, closed: Any) -> tuple[ir.Function, Signature]:
    """The function may have pointers to spare, after those that the signature lists."""
    jaxpr = closed.jaxpr
    count = len(jaxpr.invars) + len(jaxpr.outvars) + _MOST_BUFFERS
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER] * count), "kernel")
    function.linkage = "internal"
    for pointer in function.args:
        pointer.add_attribute("noalias")
    lowering = _Lowering(function, jaxpr)
    inputs = [
        lowering.settled(View.of(Buffer(pointer), var.aval.dtype, var.aval.shape))
        for var, pointer in zip(jaxpr.invars, function.args, strict=False)
    ]
    outputs = lowering.run(closed, inputs)
    results = [lowering.as_result(value, var.aval) for value, var in zip(outputs, jaxpr.outvars, strict=True)]
    lowering.b.ret_void()
    return function, Signature([(v.shape, v.dtype.name) for v in lowering.made], results, lowering.aliases)


class _Lowering:
    def __init__(self, function: ir.Function, jaxpr: Any) -> None:
        self.b = ir.IRBuilder(function.append_basic_block())
        self.b.branch(start := function.append_basic_block())  # the first block is kept for variables
        self.b.position_at_end(start)
        self.spare = list(function.args[len(jaxpr.invars) :])
        self.made: list[View] = []
        self.aliases: list[tuple[int, int]] = []
        self.fixed: set[int] = set()  # the buffers whose shape and dtype may not change
        uses = [id(var) for eqn in jaxpr.eqns for var in eqn.invars] + list(map(id, jaxpr.outvars))
        only_read_by = {id(eqn.invars[0]): id(eqn) for eqn in jaxpr.eqns if eqn.invars}
        self.sole_input = {
            only_read_by.get(id(var)): n for n, var in enumerate(jaxpr.invars) if uses.count(id(var)) == 1
        }

    def new_array(self, aval: Any) -> View:
        if not self.spare:
            raise Unsupported(f"a native kernel may make only {_MOST_BUFFERS} arrays besides its results")
        self.made.append(View.of(Buffer(self.spare.pop(0), writable=True), aval.dtype, aval.shape))
        return self.made[-1]

    def as_result(self, value: Any, aval: Any) -> int:
        """A result that is all of a buffer needs no copy, even under another shape or dtype."""
        for n, whole in enumerate(self.made):
            same = isinstance(value, View) and value.first is whole.first and value.packed
            if same and aval.size == math.prod(whole.shape) and n not in self.fixed:
                self.made[n] = value
                self.fixed.add(n)
                return n
            if same and replace(value, version=whole.version) == whole:
                return n
        self.new_array(aval).fill(self.b, value)
        return len(self.made) - 1

    def settled(self, view: View) -> Any:
        return view.load(self.b) if math.prod(view.shape) == 1 else view

    def constant(self, value: Any, aval: Any) -> Any:
        array = np.asarray(value, aval.dtype)
        if array.size == 1:
            return type_of(aval.dtype)(array.item())
        module, content = (
            self.b.module,
            ir.Constant(ir.ArrayType(BYTE, array.nbytes), bytearray(array.tobytes())),
        )
        table = ir.GlobalVariable(module, content.type, module.get_unique_name("table"))
        table.initializer, table.global_constant, table.linkage, table.align = content, True, "internal", 4
        return View.of(Buffer(untyped(table)), aval.dtype, aval.shape)

    def run(self, closed: Any, inputs: list[Any]) -> list[Any]:
        jaxpr = closed.jaxpr
        values = dict(zip(jaxpr.invars, inputs, strict=True))
        values |= {
            var: self.constant(c, var.aval) for var, c in zip(jaxpr.constvars, closed.consts, strict=True)
        }

        def read(var: Any) -> Any:
            value = self.constant(var.val, var.aval) if isinstance(var, Literal) else values[var]
            return value.checked() if isinstance(value, View) else value

        for eqn in jaxpr.eqns:
            operands, name = list(map(read, eqn.invars)), eqn.primitive.name
            if rule := getattr(self, f"_{name}", None):
                result = rule(eqn, *operands)
            elif not operands or any(isinstance(operand, View) for operand in operands):
                raise Unsupported(f"the native backend lacks the primitive {name!r} on arrays")
            else:
                result = operations.apply(self.b, name, eqn.invars[0].aval.dtype, operands, eqn.params)
            values.update(
                zip(eqn.outvars, result if eqn.primitive.multiple_results else [result], strict=True)
            )
        return list(map(read, jaxpr.outvars))

    # Each method below lowers the primitive of its name.

    def _jit(self, eqn: Any, *operands: Any) -> list[Any]:
        return self.run(eqn.params["jaxpr"], list(operands))

    def _copy(self, eqn: Any, source: Any) -> View:
        array = self.new_array(eqn.outvars[0].aval)
        if id(eqn) in self.sole_input and isinstance(source, View):
            self.aliases.append((self.sole_input[id(eqn)], len(self.made) - 1))
            self.fixed.add(len(self.made) - 1)
        else:
            array.fill(self.b, source)
        return array

    def _broadcast_in_dim(self, eqn: Any, value: Any) -> Any:
        if isinstance(value, View):
            raise Unsupported("the native backend broadcasts only scalars")
        return value

    def _reshape(self, eqn: Any, value: Any) -> Any:
        if not isinstance(value, View):
            return value
        shape = eqn.outvars[0].aval.shape
        if not shape:
            return value.load(self.b)
        in_order = eqn.primitive.name == "squeeze" or eqn.params["dimensions"] is None
        long_axes = [(n, stride) for n, stride in zip(value.shape, value.strides, strict=True) if n != 1]
        if in_order and value.packed:
            return replace(value, shape=shape, strides=packed_strides(shape))
        if in_order and shape == tuple(n for n, _ in long_axes):
            return replace(value, shape=shape, strides=tuple(stride for _, stride in long_axes))
        raise Unsupported("the native backend reshapes only packed arrays")

    _squeeze = _reshape

    def _bitcast_convert_type(self, eqn: Any, value: Any) -> Any:
        to = type_of(dtype := eqn.params["new_dtype"])
        return replace(value, dtype=np.dtype(dtype)) if isinstance(value, View) else self.b.bitcast(value, to)

    def _slice(self, eqn: Any, array: Any) -> Any:
        if not isinstance(array, View):
            return array
        window = array.window(self.b, list(map(INT, eqn.params["start_indices"])), eqn.outvars[0].aval.shape)
        steps = eqn.params["strides"] or [1] * len(array.shape)
        return self.settled(
            replace(window, strides=tuple(map(math.prod, zip(steps, array.strides, strict=True))))
        )

    def _dynamic_slice(self, eqn: Any, array: Any, *starts: Any) -> Any:
        if not isinstance(array, View):
            return array
        return self.settled(array.window(self.b, self.starts(eqn, starts), eqn.outvars[0].aval.shape))

    def _dynamic_update_slice(self, eqn: Any, array: Any, update: Any, *starts: Any) -> View:
        if not (isinstance(array, View) and array.buffer.writable):
            raise Unsupported("a native kernel can update only an array that `jnp.copy` made")
        array.window(self.b, self.starts(eqn, starts), eqn.invars[1].aval.shape).fill(self.b, update)
        return array.renewed()

    def _cond(self, eqn: Any, index: Any, *operands: Any) -> list[Any]:
        b, branches, variables = self.b, eqn.params["branches"], self.variables(eqn)
        blocks, after = [b.append_basic_block() for _ in branches], b.append_basic_block()
        switch = b.switch(index, blocks[-1])
        before, outcomes = {array.buffer: array.buffer.version for array in self.made}, []
        written = set()
        for case, (block, branch) in enumerate(zip(blocks, branches, strict=True)):
            switch.add_case(INT(case), block)
            b.position_at_end(block)
            outcomes.append(self.run(branch, list(operands)))
            self.assign(variables, outcomes[-1], outcomes[0])
            b.branch(after)
            for buffer, version in before.items():
                written |= {buffer} if buffer.version is not version else set()
                buffer.version = version
        b.position_at_end(after)
        for buffer in written:
            buffer.version = object()
        return self.recall(variables, outcomes[0])

    def _while(self, eqn: Any, *operands: Any) -> list[Any]:
        b, params, variables = self.b, eqn.params, self.variables(eqn)
        n, m = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        # A body that also read an array from outside would see the writes of earlier turns.
        carry = [x.renewed() if isinstance(x, View) and x.buffer.writable else x for x in operands[m:]]
        self.assign(variables, carry, carry)
        head, body, after = (b.append_basic_block() for _ in range(3))
        b.branch(head)
        b.position_at_end(head)
        state = self.recall(variables, carry)
        b.cbranch(self.run(params["cond_jaxpr"], [*operands[:n], *state])[0], body, after)
        b.position_at_end(body)
        self.assign(variables, self.run(params["body_jaxpr"], [*operands[n:m], *state]), carry)
        b.branch(head)
        b.position_at_end(after)
        return self.recall(variables, carry)

    def starts(self, eqn: Any, starts: tuple[Any, ...]) -> tuple[Any, ...]:
        if any(var.aval.dtype != np.int32 for var in eqn.invars[len(eqn.invars) - len(starts) :]):
            raise Unsupported("an index in a native kernel must be an int32")
        return starts

    def variables(self, eqn: Any) -> list[tuple[Any, ir.Type]]:
        """Places for the scalars that come out of a branch or a loop. LLVM turns them into registers."""
        with self.b.goto_entry_block():
            return [(self.b.alloca(kind), kind) for kind in (type_of(var.aval.dtype) for var in eqn.outvars)]

    def assign(self, variables: list[tuple[Any, ir.Type]], values: list[Any], like: list[Any]) -> None:
        for (place, _), value, other in zip(variables, values, like, strict=True):
            if not (isinstance(value, View) or isinstance(other, View)):
                self.b.store(value, place)
            elif type(value) is not type(other) or replace(value, version=other.version) != other:
                raise Unsupported("every path through a branch or a loop must give back the same array")

    def recall(self, variables: list[tuple[Any, ir.Type]], like: list[Any]) -> list[Any]:
        return [
            replace(x, version=x.buffer.version) if isinstance(x, View) else self.b.load(place, typ=kind)
            for (place, kind), x in zip(variables, like, strict=True)
        ]
