"""Arrays in a kernel. Each is a view of a buffer, and a write changes the buffer in place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from llvmlite import ir

from .operations import BIT, BYTE, INT, LONG, Unsupported, call, type_of


@dataclass(eq=False)
class Buffer:
    start: Any  # a pointer
    writable: bool = False
    version: object = None  # a new object after each write


@dataclass(frozen=True)
class View:
    buffer: Buffer
    version: object
    first: Any  # a pointer to the first element
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    @staticmethod
    def of(buffer: Buffer, dtype: Any, shape: tuple[int, ...]) -> "View":
        return View(buffer, buffer.version, buffer.start, np.dtype(dtype), shape, packed_strides(shape))

    @property
    def packed(self) -> bool:
        return self.strides == packed_strides(self.shape)

    def checked(self) -> "View":
        if self.version is not self.buffer.version:
            raise Unsupported(
                "a native kernel updates arrays in place, so it cannot use an earlier value of one"
            )
        return self

    def renewed(self) -> "View":
        """The view after a write, which makes all others of its buffer stale."""
        self.buffer.version = object()
        return replace(self, version=self.buffer.version)

    def window(self, b: ir.IRBuilder, starts: Sequence[Any], sizes: tuple[int, ...]) -> "View":
        """As in `lax.dynamic_slice`, the starts are clamped, so that no window leaves the array."""
        if sizes == self.shape:
            return self
        offset = LONG(0)
        for length, size, stride, start in zip(self.shape, sizes, self.strides, starts, strict=True):
            start = call(b, "llvm.smax.i32", INT, start, INT(0))
            start = call(b, "llvm.smin.i32", INT, start, INT(length - size))
            offset = b.add(offset, b.mul(b.zext(start, LONG), LONG(stride)))
        first = b.gep(self.first, [offset], inbounds=True, source_etype=_stored(self.dtype))
        return replace(self, first=first, shape=sizes)

    def load(self, b: ir.IRBuilder) -> Any:
        value = b.load(self.first, typ=_stored(self.dtype))
        return b.icmp_unsigned("!=", value, BYTE(0)) if value.type == BYTE else value

    def fill(self, b: ir.IRBuilder, source: Any) -> None:
        """Copy in a view of the same shape, or one value."""
        count = math.prod(self.shape)
        if not count:
            return
        if not isinstance(source, View) and count == 1:
            b.store(b.zext(source, BYTE) if source.type == BIT else source, self.first)
        elif isinstance(source, View) and source.packed and self.packed:
            size = LONG(count * self.dtype.itemsize)
            call(b, "llvm.memmove.p0.p0.i64", ir.VoidType(), self.first, source.first, size, BIT(0))
        elif isinstance(source, View) and source.buffer is self.buffer:
            raise Unsupported("a native kernel can copy only packed blocks within one array")
        else:
            self._fill_by_rows(b, source)

    def _fill_by_rows(self, b: ir.IRBuilder, source: Any) -> None:
        before, body, after = b.block, b.append_basic_block(), b.append_basic_block()
        b.branch(body)
        b.position_at_end(body)
        index = b.phi(INT)
        part = source._row(b, index) if isinstance(source, View) else source
        self._row(b, index).fill(b, part.load(b) if isinstance(part, View) and not part.shape else part)
        index.add_incoming(INT(0), before)
        index.add_incoming(following := b.add(index, INT(1)), b.block)
        b.cbranch(b.icmp_signed("<", following, INT(self.shape[0])), body, after)
        b.position_at_end(after)

    def _row(self, b: ir.IRBuilder, index: Any) -> "View":
        offset = b.mul(b.zext(index, LONG), LONG(self.strides[0]))
        first = b.gep(self.first, [offset], inbounds=True, source_etype=_stored(self.dtype))
        return replace(self, first=first, shape=self.shape[1:], strides=self.strides[1:])


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _stored(dtype: Any) -> ir.Type:
    return BYTE if dtype == np.bool_ else type_of(dtype)
