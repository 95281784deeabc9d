"""Addresses, choice maps and selections.

An address is a path such as "stacks/kind". A choice map is a mapping from addresses to values, and a
selection is a list of addresses or a mapping from addresses to flags.
"""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import Flag, Shape, both, either, lead, numpy_for, settle, wrap_text
from ppl.data import Gappy, as_array
from ppl.errors import InputError
from ppl.jax_internals import traced

Choices = Mapping[str, Any]
Selection = str | Iterable[str] | Mapping[str, Any]


class ChoiceError(InputError):
    """An address or its value does not fit the model. The message names the address."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Partial:
    """Values for the elements of a choice at which `where` is true. The other entries are never read."""

    value: Any
    where: Any
    index: tuple[Any, ...] = ()


Entries = dict[str, Partial]


def at(index: Any, value: Any = True) -> Partial:
    """One element of a choice: `{"x": at(3, 0.5)}` gives it a value, and `{"x": at(3)}` selects it.

    A tuple indexes nested loops, outermost first.
    """
    return Partial(value, True, index if isinstance(index, tuple) else (index,))


@jax.tree_util.register_static
class optional(str):
    """An address in a selection that some traces lack, as happens when a model branches in Python."""


def join(prefix: str, address: str) -> str:
    if not isinstance(address, str) or "" in address.split("/"):
        raise ChoiceError(f"{address!r} is not an address: use a string such as 'x' or 'child/x'")
    return f"{prefix}/{address}" if prefix else address


def within(address: str, prefix: str) -> bool:
    return not prefix or address == prefix or address.startswith(prefix + "/")


def unknown(address: str, known: Iterable[str]) -> ChoiceError:
    known = sorted(known)
    close = difflib.get_close_matches(str(address), known, n=1, cutoff=0.5)
    listed = ", ".join(map(repr, known[:8])) + (", ..." if len(known) > 8 else "")
    hint = f"did you mean {close[0]!r}?" if close else f"the choices are: {listed or 'none'}"
    return ChoiceError(f"there is no choice at {address!r}; {hint}")


def read_choices(choices: Choices | None, prefix: str = "") -> dict[str, Partial]:
    """A flat copy of a choice map in which every entry is a `Partial`."""
    if choices is not None and not isinstance(choices, Mapping):
        raise ChoiceError(f"choices must be a mapping from addresses to values, not {type(choices).__name__}")
    flat: dict[str, Partial] = {}
    for name, value in (choices or {}).items():
        address = join(prefix, name)
        entries = (
            read_choices(value, address) if isinstance(value, Mapping) else {address: _entry(address, value)}
        )
        if repeated := entries.keys() & flat.keys():
            raise ChoiceError(f"two values are given for {min(repeated)!r}")
        flat |= entries
    return flat


def _entry(address: str, value: Any) -> Partial:
    entry = value if isinstance(value, Partial) else Partial(value, True)
    value, where = as_array(entry.value), _flag(entry.where)
    if type(value) in (list, tuple):
        try:
            value = np.asarray(value)
        except ValueError:
            raise ChoiceError(
                f"the rows given for {address!r} differ in length; pad them in a Partial"
            ) from None
        if value.dtype == object:
            raise ChoiceError(
                f"{address!r} needs numbers; mark missing ones with a masked array or a Partial"
            )
    if isinstance(value, Gappy):
        value, present = value.value, ~value.mask
        while not traced(present) and present.ndim and (present == present[..., :1]).all():
            present = present[..., 0]  # so that whole vectors can be missing
        where = both(where, present)
    return Partial(wrap_text(value), where, entry.index)


def whole_values(choices: Choices | None, prefix: str = "") -> set[str]:
    """The addresses that are given a plain value, not a `Partial` or an array with gaps."""
    found = set()
    for name, value in (choices or {}).items():
        if isinstance(value, Mapping):
            found |= whole_values(value, join(prefix, name))
        elif not isinstance(as_array(value), Partial | Gappy):
            found.add(join(prefix, name))
    return found


def _flag(flag: Any) -> Flag:
    return flag if isinstance(flag, bool) else numpy_for(flag).asarray(flag, dtype=bool)


def read_selection(selection: Selection) -> dict[str, Partial]:
    """A selection as a choice map without values. An address also selects all that is below it."""
    if not isinstance(selection, Mapping):
        selection = dict.fromkeys([selection] if isinstance(selection, str) else selection, True)
    return {
        join("", address): Partial(None, both(_flag(flag.value), _flag(flag.where)), flag.index)
        if isinstance(flag, Partial) and flag.index
        else Partial(None, _flag(flag.where if isinstance(flag, Partial) else flag))
        for address, flag in selection.items()
    }


def check_selection(selection: Iterable[str], addresses: Iterable[str]) -> None:
    addresses = list(addresses)
    for prefix in selection:
        if not isinstance(prefix, optional) and not any(within(address, prefix) for address in addresses):
            raise unknown(prefix, addresses)


def covered(address: str, entry: Partial | None, shape: Shape) -> Flag:
    """Which elements of a site an entry refers to, where `shape` is that of the site's log densities."""
    if entry is None:
        return False
    depth = len(entry.index)
    if depth > len(shape) or np.shape(entry.where) != shape[depth:][: np.ndim(entry.where)]:
        raise ChoiceError(
            f"{address!r} has elements of shape {shape}, which do not fit "
            f"{depth} indices and flags of shape {np.shape(entry.where)}"
        )
    flag = entry.where
    for index, size in reversed(list(zip(entry.index, shape, strict=False))):
        check_index(address, index, size)
        hit = numpy_for(index).arange(size) == index
        flag = lead(hit, np.ndim(flag) + 1) & flag
    return flag


def check_index(address: str, index: Any, size: int) -> None:
    if np.ndim(index) or not (traced(index) or 0 <= index < size):
        raise ChoiceError(f"{address!r} has elements 0 to {size - 1}, so {index} is not an index into it")


def selected(address: str, selection: Mapping[str, Partial], shape: Shape) -> Flag:
    flag = False
    for prefix, entry in selection.items():
        if within(address, prefix):
            flag = either(flag, covered(address, entry, shape))
    return flag


def choice_map(entries: Iterable[tuple[str, Any, Flag]]) -> dict[str, Any]:
    """The plainest choice map for triples of an address, a value and where that value counts."""
    settled = ((address, value, settle(where)) for address, value, where in entries)
    return {
        address: value if where is True else Partial(value, where)
        for address, value, where in settled
        if where is not False
    }


def overlay(under: Partial | None, over: Partial, address: str, shape: Shape) -> Partial:
    """One entry without indices for a site whose elements have this shape. `over` wins where both apply."""
    where = covered(address, over, shape)
    value = over.value
    if over.index:
        value = jnp.broadcast_to(value, shape[: len(over.index)] + np.shape(value))
    if under is None or where is True or np.shape(under.value) != np.shape(value):
        return Partial(value, where)
    return Partial(jnp.where(lead(where, np.ndim(value)), value, under.value), either(where, under.where))
