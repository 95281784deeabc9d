"""The one interpreter behind every trace operation.

A run decides each choice's value: *given* by the caller, *kept* from an old trace, or *fresh* from its
distribution. It records values and densities. Weights are worked out afterwards, in `ppl.weights`.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl import density, indexing
from ppl.arrays import (
    Flag,
    both,
    cast,
    choose,
    either,
    is_array,
    keep,
    last_axes,
    negate,
    numpy_for,
    settle,
    wrap_text,
)
from ppl.choices import ChoiceError, Entries, covered, join, selected
from ppl.data import Gappy, as_array
from ppl.density import Distribution
from ppl.errors import InputError
from ppl.jax_internals import in_any_row, traced
from ppl.keys import Key, derive
from ppl.trace import Site


class ControlFlowError(InputError):
    """A compiled model needed the value of a draw in Python."""


@dataclasses.dataclass
class Run:
    """The inputs and the record of one run. Inside a loop, those of one element."""

    key: Key | None
    given: Entries = dataclasses.field(default_factory=dict)
    old: dict[str, Site] = dataclasses.field(default_factory=dict)
    selection: Entries = dataclasses.field(default_factory=dict)
    data: Entries = dataclasses.field(default_factory=dict)  # what a choice is, in place of a fresh draw
    # Loop records that still hold. Emptied at the first choice that may change, as all after it may too.
    old_loops: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Sees each choice's address and distribution, and where it is fresh. It may return the fresh value.
    visitor: Callable[[str, Distribution, Flag], Any] | None = None
    simulates_data: bool = False  # whether `observe` records a draw, and not its value's density
    # Says which distributions' draws carry no derivative. Their addresses are collected.
    detach: Callable[[Distribution], bool] | None = None
    detached: set[str] = dataclasses.field(default_factory=set)
    stray_indices: list[str] = dataclasses.field(default_factory=list)
    prefix: str = ""
    live: Flag = True
    sites: dict[str, Site] = dataclasses.field(default_factory=dict)
    loops: dict[str, Any] = dataclasses.field(default_factory=dict)
    calls: dict[str, tuple[Any, ...]] = dataclasses.field(default_factory=dict)  # (model, args, live)

    def execute(self, model: Any, args: tuple[Any, ...]) -> Any:
        """Run a generative function, or a plain one, with its statements going to this run."""
        indexing.guard_indexing()
        tokens = _current.set(self), indexing.on_stray.set(self._note_stray)
        try:
            return getattr(model, "body", model)(*args)
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerIntegerConversionError) as error:
            raise ControlFlowError(
                f"{model!r} uses a traced value in Python (in `if`, `while`, `range` or a shape), which "
                "cannot be compiled. Use jnp.where, Switch or Mask for `if`, and Scan or Vmap(Mask(...)) for "
                'a loop; or run the model without jit, by passing mode="eager" to the algorithm.'
            ) from error
        except jax.errors.TracerArrayConversionError as error:
            raise ControlFlowError(
                f"{model!r} hands a traced value to NumPy or pandas, or indexes a NumPy array with it. Use "
                "jax.numpy and its arrays, as in jnp.asarray(column.to_numpy()); or wrap the code in Host; or "
                'pass mode="eager" to the algorithm.'
            ) from error
        except (TypeError, AttributeError, ValueError) as error:
            if isinstance(error, InputError) or not any(w in str(error) for w in ("Gappy", "masked arrays")):
                raise
            raise InputError(
                f"{model!r} computes with data that has missing values. Such data can be observed; to use it "
                "otherwise, fill it in with .filled(value), or draw the missing values where .mask is true."
            ) from error
        finally:
            _current.reset(tokens[0])
            indexing.on_stray.reset(tokens[1])

    def _note_stray(self, message: str) -> None:
        if settle(self.live) is True:
            self.stray_indices.append(message)

    def claim(self, name: str) -> str:
        address = join(self.prefix, name)
        if address in self.sites or address in self.calls:
            raise ChoiceError(
                f"the address {address!r} is used twice; in a loop, use Vmap, Scan or f'x{{i}}'"
            )
        return address

    def record(self, address: str, value: Any, logp: Any, kind: Any = None) -> None:
        if address in self.old and self.old[address].kind is None:
            kind = None  # a trace keeps its structure
        self.sites[address] = Site(
            value, keep(self.live, logp), None if self.live is True else self.live, kind
        )

    def adopt(self, sites: dict[str, Site]) -> None:
        if repeated := sites.keys() & self.sites.keys():
            raise ChoiceError(f"the address {min(repeated)!r} is used twice")
        self.sites |= sites

    @contextlib.contextmanager
    def inside(self, prefix: str, live: Flag = True) -> Iterator[None]:
        outer = self.prefix, self.live
        self.prefix, self.live = prefix, both(self.live, live)
        try:
            yield
        finally:
            self.prefix, self.live = outer

    def sample(self, name: str, distribution: Distribution, scale: Any = None) -> Any:
        address, shape, kind = self.claim(name), distribution.batch_shape, density.kind_of(distribution)
        entry, old, datum = self.given.get(address), self.old.get(address), self.data.get(address)
        given = settle(covered(address, entry, shape))
        redrawn = settle(selected(address, self.selection, shape))
        if given is not False or redrawn is not False:
            self.old_loops = {}
        kept = False
        if old is not None and old.value is not None and old.kind in (None, kind):
            kept = settle(both(old.live, negate(either(given, redrawn))))
        unknown = settle(both(self.live, negate(either(given, kept))))
        revived = False if unknown is False else settle(both(unknown, covered(address, datum, shape)))

        value = None
        for flag, source, offer in (
            (kept, "kept", old),
            (revived, "observed", datum),
            (given, "given", entry),
        ):
            if offer is not None and flag is not False:
                depth = len(entry.index) if entry is not None and offer is entry else 0
                offered = _checked(address, distribution, offer.value, source, depth)
                value = offered if value is None else choose(flag, offered, value)
        value, missing = self._fill(address, distribution, value, settle(both(unknown, negate(revived))))
        value = self._if_live(distribution, value)
        logp = keep(negate(missing), _score(address, distribution, value), np.nan)
        self.record(address, value, logp, kind)
        if scale is not None:
            self.factor(f"{name}/scale", logp, scale - 1)
        return value

    def _fill(self, address: str, distribution: Distribution, value: Any, fresh: Flag) -> tuple[Any, Flag]:
        """Draw the fresh elements. Also returns where one was needed but could not be had."""
        drawn = self.visitor(address, distribution, fresh) if self.visitor else None
        if fresh is False and value is not None:
            return value, False
        if drawn is None and self.key is not None:
            with contextlib.suppress(NotImplementedError):
                drawn = _draw_if_needed(distribution, derive(self.key, address), value, fresh)
            if self.detach is not None and self.detach(distribution):
                self.detached.add(address)
                drawn = jax.lax.stop_gradient(drawn) if traced(*jax.tree.leaves(drawn)) else drawn
        if drawn is not None:
            drawn = _checked(address, distribution, drawn, "drawn")
            return drawn if value is None else choose(fresh, drawn, value), False
        if fresh is not False and not traced(fresh):
            reason = "" if self.key is None else ", and its distribution cannot be sampled"
            raise ChoiceError(f"no value is given for {address!r}{reason}")
        return density.coerce(distribution, np.zeros(distribution.shape())) if value is None else value, fresh

    def _if_live(self, distribution: Distribution, value: Any) -> Any:
        if settle(self.live) is True:
            return value
        return choose(self.live, value, density.placeholder(distribution, value))

    def factor(self, name: str, log_weight: Any, scale: Any = None) -> None:
        log_weight = cast(as_array(log_weight), jnp.result_type(float))
        self.record(self.claim(name), None, log_weight if scale is None else scale * log_weight)

    def observe(self, name: str, distribution: Distribution, value: Any, scale: Any = None) -> None:
        if self.simulates_data:
            return self.sample(name, distribution)
        address, gaps = self.claim(name), None
        if type(distribution).__module__.startswith("numpyro.") or not isinstance(value, list | tuple):
            value = as_array(value)
        if isinstance(value, Gappy):
            value, gaps = value.value, numpy_for(value.mask).asarray(value.mask)
        value = self._if_live(distribution, _checked(address, distribution, wrap_text(value), "observed"))
        if gaps is None:
            logp = _score(address, distribution, value)
        else:
            event = last_axes(gaps, len(distribution.batch_shape))
            if not traced(gaps) and (gaps.any(event) != gaps.all(event)).any():
                raise ChoiceError(
                    f"{address!r} is scored a vector at a time, so only whole vectors can be missing"
                )
            logp = _score(address, distribution.mask(~gaps.all(event)), value)
            logp = keep(gaps.any(event) == gaps.all(event), logp, np.nan)
        self.record(address, None, logp if scale is None else scale * logp, density.kind_of(distribution))


_current: contextvars.ContextVar[Run | None] = contextvars.ContextVar("run", default=None)


def current_run() -> Run:
    if (run := _current.get()) is None:
        raise InputError(
            "no model is running: decorate the function with @gen and use its .simulate(key, args)"
        )
    return run


def currently_live() -> Flag:
    return True if (run := _current.get()) is None else run.live


def _draw_if_needed(distribution: Distribution, key: Key, value: Any, fresh: Flag) -> Any:
    """A move seldom brings a masked choice into being, and drawing a discrete one costs more than a branch."""
    if not (traced(fresh) and is_array(value) and jnp.issubdtype(value.dtype, np.integer)):
        return density.draw(distribution, key)

    def draw() -> Any:
        return cast(density.draw(distribution, key), value.dtype).reshape(value.shape)

    return jax.lax.cond(in_any_row(jnp.any(fresh)), draw, lambda: jnp.asarray(value))


def _checked(address: str, distribution: Distribution, value: Any, source: str, depth: int = 0) -> Any:
    if not is_array(value):
        if value is None or type(distribution).__module__.startswith("numpyro."):
            raise ChoiceError(f"{address!r} needs a number or an array, but the {source} value is {value!r}")
        return value
    if np.shape(value) != distribution.shape()[depth:]:
        raise ChoiceError(
            f"{address!r} has shape {distribution.shape()[depth:]}, but the {source} value has shape "
            f"{np.shape(value)}"
            + (
                "; to repeat a distribution, use .expand(shape)"
                if np.ndim(value) > len(distribution.shape())
                else ""
            )
        )
    value = density.coerce(distribution, value)
    return jnp.broadcast_to(value, distribution.shape()) if depth else value


def _score(address: str, distribution: Distribution, value: Any) -> jax.Array:
    logp = density.log_density(distribution, value)
    if logp.shape != distribution.batch_shape:
        raise ChoiceError(
            f"the distribution at {address!r} has batch shape {distribution.batch_shape} but log densities "
            f"of shape {logp.shape}; build it inside the model, not under an outer vmap"
        )
    return logp
