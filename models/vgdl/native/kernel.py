"""The decorator that makes a function native."""

import functools
import itertools
import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from . import cache, gpu, machine
from .lowering import Signature, Spec

_NARROW = {"b": np.dtype(bool), "i": np.dtype(np.int32), "u": np.dtype(np.uint32), "f": np.dtype(np.float32)}
_READY = frozenset(_NARROW.values())
_COMPILING = threading.RLock()  # LLVM's context is not for two threads at once
_NUMBERS = itertools.count()


def kernel(
    *, static: int = 0, returns: Any = None, lanes_for_a_thread: int = 64
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function that returns an array, or a tuple of them, to be made a `returns`. All numbers have 32 bits.

    The first `static` arguments are fixed when it is traced, and their `repr` must tell them apart. The others are
    trees of arrays. Given values, it runs at once and returns NumPy arrays. It also works under `jit`, `scan` and
    `vmap`, on the CPU, where no thread is woken for fewer rows than `lanes_for_a_thread`. Under those, and called
    with `on_gpu=True`, it runs there.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        built: dict[Any, tuple[Any, bool]] = {}

        @functools.wraps(function)
        def call(*arguments: Any, on_gpu: bool = False) -> Any:
            leaves, structure = jax.tree.flatten(arguments[static:])
            inputs = [
                x if type(x) is np.ndarray and x.dtype in _READY and x.flags.c_contiguous else _narrowed(x)
                for x in leaves
            ]
            case = (
                on_gpu,
                arguments[:static],
                structure,
                tuple([(array.shape, array.dtype) for array in inputs]),
            )
            if not (entry := built.get(case)):
                with _COMPILING:
                    entry = built[case] = built.get(case) or _build(function, lanes_for_a_thread, *case)
            executable, several = entry
            results = (
                executable.run(inputs)
                if set(map(type, inputs)) == {np.ndarray} and not on_gpu
                else executable.stage(inputs)
            )
            return returns(*results) if returns else tuple(results) if several else results[0]

        return call

    return decorate


def _narrowed(leaf: Any) -> Any:
    if isinstance(leaf, jax.core.Tracer):
        return leaf.astype(_NARROW[leaf.dtype.kind])
    array = np.asarray(leaf)
    return np.asarray(array, _NARROW[array.dtype.kind], order="C")


def _build(
    function: Callable[..., Any],
    lanes_for_a_thread: int,
    on_gpu: bool,
    fixed: tuple[Any, ...],
    structure: Any,
    specs: tuple[Spec, ...],
) -> tuple[Any, bool]:
    key = cache.key_of(repr((function.__module__, function.__qualname__, on_gpu, fixed, structure, specs)))
    ours = cache.covers(function)  # any other is compiled in each process
    if not (ours and (entry := cache.fetch(key))):
        inputs = jax.tree.unflatten(structure, list(itertools.starmap(jax.ShapeDtypeStruct, specs)))
        with jax.enable_x64(False), jax.disable_jit(False), jax.numpy_dtype_promotion("standard"):
            closed, shapes = jax.make_jaxpr(functools.partial(function, *fixed), return_shape=True)(*inputs)
        signature, code = (
            gpu.compile_jaxpr(closed) if on_gpu else machine.compile_jaxpr(closed, lanes_for_a_thread)
        )
        entry = [signature, isinstance(shapes, tuple)], code
        if ours:
            cache.keep(key, *entry)
    (fields, several), code = entry
    parts = Signature(*fields), code, key if ours else f"{key}_{next(_NUMBERS)}"
    return gpu.Executable(*parts, len(specs)) if on_gpu else machine.Executable(*parts), several
