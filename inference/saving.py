"""Saving the state of a run. A file is a NumPy archive of arrays and one JSON outline: data, never code."""

import dataclasses
import io
import json
import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import Text, is_key, spread
from ppl.choices import Partial
from ppl.data import Gappy
from ppl.errors import InputError
from ppl.files import DAMAGED_ARCHIVE, write_atomically
from ppl.inference.chains import Chains
from ppl.inference.failures import Failures, Tally
from ppl.inference.filtering import FilterResult, FilterState
from ppl.inference.population import Health, Population, Shared
from ppl.inference.variational import GuideFit
from ppl.loops import Record, stack_sites
from ppl.trace import Datum, Site, Trace

VERSION = 2
_OWN_TYPES: tuple[type, ...] = (
    Chains,
    FilterResult,
    FilterState,
    Health,
    Partial,
    Population,
    Record,
    Shared,
    Site,
    Trace,
)
_OWN_TYPES += (Datum, Failures, Gappy, GuideFit, Tally)


def save(path: str | Path, state: Any) -> None:
    """Save traces, populations, filter states, chains, keys and arrays, in any nest of containers."""
    arrays: dict[str, Any] = {}

    def store(array: Any) -> str:
        name = f"a{len(arrays)}"
        arrays[name] = np.asarray(array)
        if arrays[name].dtype.kind not in "biufcU":
            raise InputError(f"an array of type {arrays[name].dtype} cannot be saved")
        return name

    def outline(node: Any) -> list[Any]:
        if is_key(node):
            return ["key", store(jax.random.key_data(node)), str(jax.random.key_impl(node))]
        if isinstance(node, jax.Array | np.ndarray | np.generic):
            return ["jax" if isinstance(node, jax.Array) else "numpy", store(node)]
        if node is None or isinstance(node, bool | int | float | str):
            return ["text" if isinstance(node, Text) else "plain", node]
        if type(node) in (list, tuple):
            return [type(node).__name__, [outline(item) for item in node]]
        if type(node) is dict:
            return ["dict", [outline(item) for item in node.items()]]
        if dataclasses.is_dataclass(node) or hasattr(node, "_fields"):
            names = getattr(node, "_fields", None) or [field.name for field in dataclasses.fields(node)]
            return ["record", _name(type(node)), {name: outline(getattr(node, name)) for name in names}]
        raise InputError(
            f"a {type(node).__name__} cannot be saved: only arrays, text and their containers can"
        )

    text = json.dumps({"format": "hearsay-state", "version": VERSION, "state": outline(state)})
    buffer = io.BytesIO()
    np.savez(buffer, outline=np.frombuffer(text.encode(), np.uint8), **arrays)
    write_atomically(path, buffer.getvalue())


def load(path: str | Path, types: Iterable[type] = (), *, max_bytes: int = 2**32) -> Any:
    """What `save` wrote. List in `types` the named tuples and dataclasses of your own that it holds."""
    known: dict[str, Any] = {_name(kind): kind for kind in (*_OWN_TYPES, *types)}
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise InputError(f"{path}: the state is larger than max_bytes={max_bytes:,}")
            arrays = {
                name.removesuffix(".npy"): _read_array(archive.read(name)) for name in archive.namelist()
            }
        header = json.loads(arrays["outline"].tobytes())
        if header["format"] != "hearsay-state" or header["version"] not in range(1, VERSION + 1):
            raise InputError(
                f"{path}: saved in format version {header['version']}, and only 1 to {VERSION} can be read"
            )
        if header["version"] == 1:
            known |= {"ppl.Trace": _trace_of_version_1, "ppl.Population": _population_of_version_1}
        return _rebuild(header["state"], arrays, known, path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except DAMAGED_ARCHIVE:
        raise InputError(f"{path}: this is not a saved state, or it is damaged") from None


def _read_array(data: bytes) -> np.ndarray:
    """Unlike `np.load`, this never reserves more memory than the data really fills."""
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    return np.frombuffer(data, dtype, math.prod(shape), file.tell()).reshape(
        shape, order="F" if by_column else "C"
    )


def _trace_of_version_1(observed: Any, **fields: Any) -> Trace:
    """It did not know its data."""
    return Trace(**fields)


def _population_of_version_1(particles: Any, shared: Shared, mode: Any, **fields: Any) -> Population:
    """It knew which elements were observed. Their values are in any particle in which they are live."""
    observed = {}
    for address, flags in shared.observed.items():
        if address in shared.values:
            observed[address] = Datum(shared.values[address])
            continue
        site = (
            stack_sites([p.sites for p in particles])[address]
            if mode == "eager"
            else particles.sites[address]
        )
        value = site.value
        if not isinstance(value, str):
            first = np.argmax(spread(np.asarray(site.live), value.shape), 0)
            value = np.take_along_axis(np.asarray(value), first[None], 0)[0]
        observed[address] = Datum(value, None if np.all(flags) else flags)
    return Population(particles, shared._replace(observed=observed), mode=mode, **fields)


def _name(kind: type) -> str:
    return f"ppl.{kind.__name__}" if kind in _OWN_TYPES else kind.__name__


def _rebuild(outline: list[Any], arrays: dict[str, Any], known: dict[str, Any], path: str | Path) -> Any:
    def build(node: list[Any]) -> Any:
        match node:
            case ["key", name, generator]:
                return jax.random.wrap_key_data(arrays[name], impl=generator)
            case ["jax", name]:
                narrow = jax.dtypes.canonicalize_dtype(arrays[name].dtype) == arrays[name].dtype
                return jnp.asarray(arrays[name]) if narrow else arrays[name].copy()
            case ["numpy", name]:
                return arrays[name].copy()
            case ["plain" | "text" as kind, value]:
                return Text(value) if kind == "text" else value
            case ["list" | "tuple" | "dict" as kind, items]:
                return {"list": list, "tuple": tuple, "dict": dict}[kind](map(build, items))
            case ["record", name, fields]:
                if name not in known:
                    raise InputError(f"{path}: the state holds a {name}; pass that class in types=")
                return known[name](**{field: build(value) for field, value in fields.items()})
        raise ValueError(node)

    return build(outline)
