"""What a model reads besides its arguments: globals, closures and attributes.

Compiled code freezes them, so it can be reused only while they are what they were.
"""

import dis
import functools
import hashlib
import sys
import types
from collections.abc import Hashable, Iterator
from typing import Any

import jax
import numpy as np

# Their functions read no state that a user changes, so the search does not follow their globals.
_LIBRARIES = sys.stdlib_module_names | {
    "jax",
    "jaxlib",
    "matplotlib",
    "numpy",
    "numpyro",
    "optax",
    "pandas",
    "ppl",
    "scipy",
    "sklearn",
    "torch",
    "transformers",
    "xarray",
}
_ATOMS = (bool, int, float, complex, str, bytes, type(None), range)
Path = tuple[Any, ...]


@functools.cache
def in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


class Same:
    """A hashable stand-in for an object, equal only to another for that very object."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.target is self.target


def reachable(*roots: Any) -> list[tuple[Path, Any]]:
    """The values that code among the roots can read, with the names that lead to each."""
    found: list[tuple[Path, Any]] = []
    seen: dict[int, Any] = {}
    names: set[str] = set()
    by_name: list[tuple[Path, Any, set[str]]] = []  # followed only through attributes that some code names
    pending: list[tuple[Path, Any]] = [((number,), root) for number, root in enumerate(roots)]
    while pending:
        path, node = pending.pop()
        if isinstance(node, _ATOMS) or _is_data(node):
            found.append((path, node))
        elif id(node) in seen:
            found.append((path, seen[id(node)][0]))
        else:
            seen[id(node)] = f"as at {len(seen)}", node
            if isinstance(node, types.FunctionType):
                names.update(
                    _names_in(node.__code__) if not in_library(node.__globals__.get("__name__")) else ()
                )
            if isinstance(node, types.ModuleType) or not _is_open(node):
                by_name.append((path, node, set()))
            found.append((path, _identity(node)))
            pending += [(path if name is None else (*path, name), part) for name, part in _parts(node)]
        if not pending:
            for path, node, followed in by_name:
                if not (isinstance(node, types.ModuleType) and in_library(node.__name__)):
                    new = sorted((names - followed) & getattr(node, "__dict__", {}).keys())
                    followed.update(new)
                    pending += [((*path, name), vars(node)[name]) for name in new]
    return found


def roots_of(tree: Any) -> list[Any]:
    """A tree's leaves, with lists of numbers left whole, and what its nodes hold besides."""
    leaves, structure = jax.tree.flatten(tree, is_leaf=lambda node: type(node) is list and _is_data(node))
    return [*leaves, *static_parts(structure)]


@functools.lru_cache(maxsize=256)
def static_parts(structure: Any) -> tuple[Any, ...]:
    kind, held = structure.node_data() or (dict, None)
    own = () if kind is dict or not held else (getattr(held, "fun", held),)
    return (*own, *(part for child in structure.children() for part in static_parts(child)))


def _is_data(node: Any) -> bool:
    if isinstance(node, (list, tuple)):
        return len(node) > 1 and set(map(type, node)) <= {int, float}
    return hasattr(type(node), "__array__") and getattr(node, "requires_grad", False) is not True


def _is_open(node: Any) -> bool:
    """Whether all of an object's state may matter. A library's logger or network is not worth searching."""
    kind: Any = type(node)
    return not in_library(node.__module__) if isinstance(node, type) else _has_open_instances(kind)


@functools.lru_cache(maxsize=4096)
def _has_open_instances(kind: type) -> bool:
    module = kind.__module__
    if getattr(kind, "watches_its_own_state", False):
        return not in_library(module)
    ours = module.startswith(("numpyro.", "ppl.")) and not module.startswith("ppl.lm")
    return ours or not in_library(module) or kind.__name__.endswith(("Namespace", "frozen"))


def _identity(node: Any) -> Any:
    if isinstance(node, types.FunctionType):
        return node.__code__
    plain = isinstance(node, list | tuple | dict | set | frozenset | functools.partial | types.MethodType)
    return type(node) if plain or (_is_open(node) and not isinstance(node, type)) else Same(node)


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    inner = [_names_in(c) if isinstance(c, types.CodeType) else (c,) for c in code.co_consts]
    return tuple(
        sorted({*code.co_names, *(name for part in inner for name in part if isinstance(name, str))})
    )


@functools.lru_cache(maxsize=4096)
def _globals_in(code: types.CodeType) -> tuple[str, ...]:
    """An address or an attribute may share its name with a global that the code never reads."""
    names = {
        step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    names.update(*(_globals_in(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))
    return _names_in(code) if "globals" in names else tuple(sorted(names))


def _parts(node: Any) -> Iterator[tuple[str | None, Any]]:
    """What a node leads to. The items of a container go by the container's name."""
    if isinstance(node, types.FunctionType):
        for name, cell in zip(node.__code__.co_freevars, node.__closure__ or (), strict=True):
            try:
                yield name, cell.cell_contents
            except ValueError:  # not bound yet
                continue
        if not in_library(node.__globals__.get("__name__")):
            yield from ((n, node.__globals__[n]) for n in _globals_in(node.__code__) if n in node.__globals__)
            yield from (
                ("defaults", node.__defaults__),
                ("keywords", node.__kwdefaults__),
                *vars(node).items(),
            )
    elif isinstance(node, types.MethodType):
        yield from (("self", node.__self__), ("function", node.__func__))
    elif isinstance(node, functools.partial):
        yield from (("function", node.func), ("args", node.args), ("keywords", node.keywords))
    elif isinstance(node, property | staticmethod | classmethod | functools.cached_property):
        yield from ((name, getattr(node, name, None)) for name in ("fget", "__func__", "func"))
    elif isinstance(node, dict | types.MappingProxyType):
        yield from ((None, part) for item in node.items() for part in item)
    elif isinstance(node, list | tuple | set | frozenset) or type(node).__name__ == "deque":
        yield from ((None, item) for item in node)
    elif isinstance(node, types.BuiltinMethodType) and isinstance(node.__self__, dict | list):
        yield "self", node.__self__
    elif isinstance(node, type) and _is_open(node):
        yield from ((n, v) for n, v in vars(node).items() if not n.startswith("__") or callable(v))
        yield "bases", node.__bases__
    elif _is_open(node) and not isinstance(node, types.ModuleType):
        yield from getattr(node, "__dict__", {}).items()
        slots = [
            n
            for kind in type(node).__mro__
            for n, v in vars(kind).items()
            if type(v).__name__ == "member_descriptor"
        ]
        yield from ((name, getattr(node, name, None)) for name in slots)
    elif not isinstance(node, type | types.ModuleType):  # a library's object, such as a fitted scaler
        yield from (
            (n, v) for n, v in getattr(node, "__dict__", {}).items() if _is_data(v) or n == "__wrapped__"
        )
    if not isinstance(node, type) and not in_library(type(node).__module__):
        yield "class", type(node)


def fingerprint(*roots: Any) -> dict[Path, tuple[Hashable, ...]]:
    """A record that differs whenever anything reachable from the roots has changed."""
    record: dict[Path, list[Hashable]] = {}
    for path, value in reachable(*roots):
        record.setdefault(path, []).append(_token(value))
    return {path: tuple(tokens) for path, tokens in record.items()}


def _token(value: Any) -> Any:
    if isinstance(value, jax.Array):
        return Same(value)
    if isinstance(value, _ATOMS) or not _is_data(value):
        return type(value), value if value == value else "NaN"
    if type(value).__module__.startswith("pandas") and hasattr(value, "index"):
        rows = sys.modules["pandas"].util.hash_pandas_object(value)
        return tuple(getattr(value, "columns", ())), _token(rows.to_numpy())
    array = np.asarray(value)
    content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    mask = np.ma.getmask(value).tobytes()
    return array.shape, array.dtype.str, hashlib.sha1(content + mask, usedforsecurity=False).digest()
