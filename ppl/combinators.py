"""Generative functions built from others. They nest freely, and hold no weight code."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import choose, numpy_for, settle
from ppl.data import as_array
from ppl.errors import InputError
from ppl.generative import GenerativeFunction
from ppl.interpreter import Run, current_run
from ppl.jax_internals import gradient_only_if, traced
from ppl.loops import Loop, Step, take
from ppl.statements import call


@dataclasses.dataclass(frozen=True)
class Vmap(GenerativeFunction):
    """Independent calls of `model`, one for each element of its arguments. Choices gain a leading axis.

    `in_axes` has 0 for each argument to map over and None for each to share. Give `length` if none is mapped.
    """

    model: GenerativeFunction
    in_axes: int | tuple[int | None, ...] | None = 0
    length: int | None = None

    def body(self, *args: Any) -> Any:
        length, step, _ = self.unpack(*args)
        return Loop(current_run(), length, step).execute(None, parallel=True)[1]

    def unpack(self, *args: Any) -> tuple[int, Step, None]:
        """The number of elements, the function that runs one, and the first carry."""
        axes = self.in_axes if isinstance(self.in_axes, tuple) else (self.in_axes,) * len(args)
        if len(axes) != len(args) or not set(axes) <= {0, None}:
            raise InputError(f"{self!r}: in_axes needs a 0 or None for each of the {len(args)} arguments")
        args = tuple(arg if axis is None else series(arg) for arg, axis in zip(args, axes, strict=True))

        def step(run: Run, carry: None, index: Any) -> tuple[None, Any]:
            element = [
                arg if axis is None else take(arg, index) for arg, axis in zip(args, axes, strict=True)
            ]
            return None, run.execute(self.model, tuple(element))

        mapped = [arg for arg, axis in zip(args, axes, strict=True) if axis == 0]
        return _length(self, mapped), step, None


@dataclasses.dataclass(frozen=True)
class Scan(GenerativeFunction):
    """A chain of calls of `model(carry, x, *shared) -> (carry, y)`. Choices gain a leading axis.

    Its arguments are `(carry, xs, *shared)` and it returns `(carry, ys)`. Give `length` if `xs` is None.
    """

    model: GenerativeFunction
    length: int | None = None

    def body(self, *args: Any) -> Any:
        length, step, carry = self.unpack(*args)
        return Loop(current_run(), length, step).execute(carry, parallel=False)

    def unpack(self, carry: Any, xs: Any = None, *shared: Any) -> tuple[int, Step, Any]:
        """The number of steps, the function that runs one, and the first carry."""
        xs = series(xs)

        def step(run: Run, carry: Any, index: Any) -> tuple[Any, Any]:
            result = run.execute(self.model, (carry, take(xs, index), *shared))
            if type(result) is not tuple or len(result) != 2:
                raise InputError(f"{self!r}: the step must return a pair (carry, output)")
            return result

        return _length(self, xs), step, carry


@dataclasses.dataclass(frozen=True)
class Mask(GenerativeFunction):
    """A call that exists only if a flag holds. Its arguments are `(flag, *args)`.

    Otherwise its choices are dead: they score 0, and are drawn afresh when revived. It then returns zeros.
    """

    model: GenerativeFunction

    def body(self, flag: Any, *args: Any) -> Any:  # type: ignore[override]
        if np.ndim(flag):
            raise InputError(
                f"{self!r} takes one flag, not shape {np.shape(flag)}; use Vmap(Mask(...)) for many"
            )
        run, flag = current_run(), numpy_for(flag).asarray(flag, dtype=bool)
        inner = dataclasses.replace(run, sites={}, loops={}, calls={})

        def execute() -> tuple[Any, ...]:
            with inner.inside(run.prefix, flag):
                return inner.execute(self.model, args), inner.sites, inner.loops, inner.calls

        result, sites, loops, calls = gradient_only_if(flag, execute) if traced(flag) else execute()
        if settle(flag) is False:
            sites = jax.tree.map(lambda leaf: jax.lax.stop_gradient(leaf) if traced(leaf) else leaf, sites)
        run.adopt(sites)
        run.loops, run.calls, run.old_loops = run.loops | loops, run.calls | calls, inner.old_loops
        return choose(flag, result, jax.tree.map(jnp.zeros_like, result))


class Switch(GenerativeFunction):
    """One of several named branches. Its arguments are `(index, *args)`, counting branches from 0.

    A branch's choices are below its name. Every branch runs, and all but one are dead. They must return the
    same structure. As in `jax.lax.switch`, an index out of range is clamped.
    """

    def __init__(self, **branches: GenerativeFunction) -> None:
        if not branches:
            raise InputError("Switch needs at least one branch, as in Switch(short=short, tall=tall)")
        self.branches = branches

    def body(self, index: Any, *args: Any) -> Any:  # type: ignore[override]
        xp = numpy_for(index)
        index = xp.clip(xp.asarray(index).astype(int), 0, len(self.branches) - 1)
        results = [
            call(name, Mask(branch), index == number, *args)
            for number, (name, branch) in enumerate(self.branches.items())
        ]
        if len({str(jax.tree.map(np.shape, result)) for result in results}) > 1:
            raise InputError(f"the branches of {self!r} must return values of the same structure and shape")
        return jax.tree.map(lambda *leaves: jnp.stack(leaves)[index], *results)

    def __repr__(self) -> str:
        return f"Switch({', '.join(self.branches)})"


def series(mapped: Any) -> Any:
    """A list of numbers, or of lists, is one array. A list or tuple of arrays is a tree of them, as in JAX."""

    def plain(node: Any) -> bool:
        return type(node) is list and not any(np.ndim(leaf) for leaf in jax.tree.leaves(node))

    return jax.tree.map(as_array, mapped, is_leaf=plain)


def _length(loop: Vmap | Scan, mapped: Any) -> int:
    lengths: set[tuple[int, ...]]
    lengths = {leaf.shape[:1] if hasattr(leaf, "shape") else () for leaf in jax.tree.leaves(mapped)}
    if loop.length is not None:
        lengths.add((int(loop.length),))
    if len(lengths) != 1 or () in lengths:
        raise InputError(
            f"{loop!r} needs arrays of one length to loop over, or length=; found {sorted(lengths)}"
        )
    return lengths.pop()[0]
