"""Imperative scalar code in JAX: one array as memory, with branches and loops that update it in place.

A game frame touches a few sprites out of hundreds, so plain loops beat whole-array operations. The code is pure
JAX, and within a `native.kernel` each update is one store.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Scalar: TypeAlias = Any  # a traced int32, float32 or bool, or a Python constant
T = TypeVar("T")
P = ParamSpec("P")


def i32(x: Scalar) -> Scalar:
    return lax.convert_element_type(x, np.int32) if isinstance(x, jax.Array) else np.int32(x)


def f32(x: Scalar) -> Scalar:
    return lax.convert_element_type(x, np.float32) if isinstance(x, jax.Array) else np.float32(x)


def has_bit(mask: Scalar, bit: Scalar) -> Scalar:
    return (mask >> bit) & 1 != 0


def lowest_bit(mask: Scalar) -> Scalar:
    return lax.population_count((mask & -mask) - 1)


def at(array: jax.Array, *index: Scalar) -> Scalar:
    """One element of a read-only array. An index out of range is clamped."""
    starts = [i32(i) for i in index]
    return lax.dynamic_slice(array, starts, (1,) * len(index), allow_negative_indices=False).reshape(())


def look_up(table: Any, *index: Scalar) -> Scalar:
    """One element of a constant table of whole numbers or flags."""
    return at(jnp.asarray(np.asarray(table, np.int32)), *index)


def _strong(values: T) -> T:
    """Give Python constants their types, so that no loop body is traced twice."""
    return jax.tree.map(lambda x: x if isinstance(x, jax.Array) else jnp.asarray(x).astype(type(x)), values)


class Column:
    """One field of a table in memory, indexed by row."""

    def __init__(self, memory: "Memory", start: int, rows: int, stride: int, real: bool) -> None:
        self.memory, self.start, self.rows, self.stride, self.real = memory, start, rows, stride, real

    def _address(self, row: Scalar) -> Scalar:
        if not isinstance(row, jax.Array):
            return np.int32(self.start + row * self.stride)
        # The mask keeps the row inside its table, which also lets LLVM drop the bounds check.
        if self.rows.bit_count() == 1:
            row = lax.bitwise_and(row, np.int32(self.rows - 1))
        return lax.add(lax.mul(row, np.int32(self.stride)), np.int32(self.start))

    def __getitem__(self, row: Scalar) -> Scalar:
        value = self.memory.read(self._address(row))
        return lax.bitcast_convert_type(value, np.float32) if self.real else value

    def __setitem__(self, row: Scalar, value: Scalar) -> None:
        bits = lax.bitcast_convert_type(f32(value), np.int32) if self.real else i32(value)
        self.memory.write(self._address(row), bits)

    @property
    def value(self) -> Scalar:
        """The first row, which is all that a register has."""
        return self[0]

    @value.setter
    def value(self, value: Scalar) -> None:
        self[0] = value

    def of(self, array: Any) -> Any:
        """The whole column of a finished memory. For a NumPy array this is a writable view."""
        stop = self.start + (self.rows - 1) * self.stride + 1
        if isinstance(array, np.ndarray):
            return array[..., self.start : stop : self.stride].view(np.float32 if self.real else np.int32)
        column = lax.slice_in_dim(array, self.start, stop, self.stride, axis=-1)
        return lax.bitcast_convert_type(column, np.float32) if self.real else column


class Memory:
    """Allocate tables, then `run` code that reads and writes them. Tables lie in the order allocated."""

    def __init__(self, read_only: jax.Array | None = None) -> None:
        self.size = 0
        self._array: Any = read_only

    def table(self, rows: int, fields: int, real: bool = False) -> list[Column]:
        rows = 1 << (rows - 1).bit_length()
        start, self.size = self.size, self.size + rows * fields
        return [Column(self, start + field, rows, fields, real) for field in range(fields)]

    def column(self, rows: int = 1, real: bool = False) -> Column:
        return self.table(rows, 1, real)[0]

    def exact_column(self, rows: int, real: bool = False) -> Column:
        """For a large result, where a power of two would waste room."""
        start, self.size = self.size, self.size + rows
        return Column(self, start, rows, 1, real)

    def run(self, code: Callable[[], None], start: jax.Array | None = None) -> jax.Array:
        """The memory after `code`. It begins as `start`, or as zeros."""
        return self.run_for(code, start)[0]

    def run_for(self, code: Callable[[], T], start: jax.Array | None = None) -> tuple[jax.Array, T]:
        """The same, with the scalars that `code` returns."""
        return self._enter(code, jnp.copy(jnp.zeros(self.size, np.int32) if start is None else start))

    def read(self, address: Scalar) -> Scalar:
        return at(self._array, address)

    def write(self, address: Scalar, value: Scalar) -> None:
        self.write_block(address, lax.broadcast(value, (1,)))

    def write_block(self, address: Scalar, values: Any) -> None:
        self._array = lax.dynamic_update_slice(
            self._array, values, [i32(address)], allow_negative_indices=False
        )

    def copy_block(self, target: Scalar, source: Scalar, length: int) -> None:
        self.write_block(
            target, lax.dynamic_slice(self._array, [i32(source)], (length,), allow_negative_indices=False)
        )

    def _enter(self, code: Callable[..., T], array: jax.Array, *args: Any) -> tuple[jax.Array, T]:
        outer, self._array = self._array, array
        try:
            result = _strong(code(*args))
            return self._array, result
        finally:
            self._array = outer

    def choose(self, condition: Scalar, then: Callable[[], Any], otherwise: Any) -> Any:
        """`then() if condition else otherwise`."""
        self._array, result = lax.cond(
            condition,
            lambda array: self._enter(then, array),
            lambda array: (array, _strong(otherwise)),
            self._array,
        )
        return result

    def dispatch(self, index: Scalar, cases: Iterable[T | None], run: Callable[[T], None]) -> None:
        """`run(cases[index])`, unless that is None. Cases that are equal are traced once."""
        numbers: dict[T, list[int]] = {}
        for number, case in enumerate(cases):
            if case is not None:
                numbers.setdefault(case, []).append(number)
        for case, shared in numbers.items():
            self.when(functools.reduce(operator.or_, (index == n for n in shared)))(
                functools.partial(run, case)
            )

    def either(self, condition: Scalar, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        self.when(condition)(then)
        self.when(~condition)(otherwise)

    def when(self, condition: Scalar) -> Callable[[Callable[[], None]], None]:
        """A decorator that runs the function if the condition holds."""
        return lambda then: self.choose(condition, then, None)

    def loop(self, go_on: Callable[[T], Scalar], body: Callable[[T], T], carry: T) -> T:
        """`while go_on(carry): carry = body(carry)`."""
        self._array, result = lax.while_loop(
            lambda state: self._enter(go_on, *state)[1],
            lambda state: self._enter(body, *state),
            (self._array, _strong(carry)),
        )
        return result

    def fold(self, count: Scalar, body: Callable[[Scalar, Any], Any], carry: Any) -> Any:
        """`for i in range(count): carry = body(i, carry)`."""
        return self.loop(lambda c: c[0] < count, lambda c: (c[0] + 1, body(*c)), (0, carry))[1]

    def each(self, count: Scalar) -> Callable[[Callable[[Scalar], None]], None]:
        """A decorator that runs the function for each `i in range(count)`."""
        return lambda body: self.fold(count, lambda i, _: body(i), None)

    def fold_bits(self, mask: Scalar, body: Callable[[Scalar, T], T], carry: T) -> T:
        """Fold over the positions of the set bits, lowest first."""

        def next_bit(state: tuple[Scalar, T]) -> tuple[Scalar, T]:
            return state[0] & (state[0] - 1), body(lowest_bit(state[0]), state[1])

        return self.loop(lambda state: state[0] != 0, next_bit, (mask, carry))[1]


def on_cpu(function: Callable[P, T]) -> Callable[P, T]:
    """Run on the CPU even where JAX has a GPU, since that is where native kernels run unless told otherwise."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.default_device(jax.devices("cpu")[0]):
            return function(*args, **kwargs)

    return wrapped
