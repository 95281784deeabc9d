"""What a model calls, and the one interpreter behind every trace operation.

A run decides each choice's value: *given* by the caller, *kept* from an old trace, or *fresh* from its
distribution. It records values and densities. Weights are worked out afterwards, in `ppl.weights`.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl import density
from ppl.arrays import Flag, both, choose, either, keep, negate, settle, traced, wrap_text
from ppl.choices import ChoiceError, Partial, covered, join, selected
from ppl.density import Distribution
from ppl.errors import InputError
from ppl.keys import Key, derive
from ppl.trace import Site

if TYPE_CHECKING:
    from ppl.generative import GenerativeFunction


class ControlFlowError(InputError):
    """A compiled model needed the value of a draw in Python."""


@dataclasses.dataclass
class Run:
    """The inputs and the record of one run. Inside a loop, those of one element."""

    key: Key | None
    given: dict[str, Partial] = dataclasses.field(default_factory=dict)
    old: dict[str, Site] = dataclasses.field(default_factory=dict)
    selection: dict[str, Partial] = dataclasses.field(default_factory=dict)
    # Loop records that still hold. Emptied at the first choice that may change, as all after it may too.
    old_loops: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Sees each choice's address and distribution, and where it is fresh. It may return the fresh value.
    visitor: Callable[[str, Distribution, Flag], Any] | None = None
    prefix: str = ""
    live: Flag = True
    sites: dict[str, Site] = dataclasses.field(default_factory=dict)
    loops: dict[str, Any] = dataclasses.field(default_factory=dict)
    calls: dict[str, tuple[Any, ...]] = dataclasses.field(default_factory=dict)  # (model, args, live)

    def execute(self, model: "GenerativeFunction", args: tuple[Any, ...]) -> Any:
        token = _current.set(self)
        try:
            with density.unvalidated():
                return model.body(*args)
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerIntegerConversionError) as error:
            raise ControlFlowError(
                f"{model!r} uses a traced value in Python (in `if`, `while`, `range` or a shape), which "
                "cannot be compiled. Use jnp.where, Switch or Mask for `if`, and Scan or Vmap(Mask(...)) for "
                'a loop; or run the model without jit, by passing mode="eager" to the algorithm.'
            ) from error
        except jax.errors.TracerArrayConversionError as error:
            raise ControlFlowError(
                f"{model!r} hands a traced value to NumPy, or indexes a NumPy array with it. Use jax.numpy "
                'and its arrays; or wrap the code in Host; or pass mode="eager" to the algorithm.'
            ) from error
        finally:
            _current.reset(token)

    def claim(self, name: str) -> str:
        address = join(self.prefix, name)
        if address in self.sites or address in self.calls:
            raise ChoiceError(
                f"the address {address!r} is used twice; in a loop, use Vmap, Scan or f'x{{i}}'"
            )
        return address

    def record(self, address: str, value: Any, logp: Any) -> None:
        self.sites[address] = Site(value, keep(self.live, logp), None if self.live is True else self.live)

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


_current: contextvars.ContextVar[Run | None] = contextvars.ContextVar("run", default=None)


def current_run() -> Run:
    if (run := _current.get()) is None:
        raise InputError(
            "no model is running: decorate the function with @gen and use its .simulate(key, args)"
        )
    return run


def currently_live() -> Flag:
    return True if (run := _current.get()) is None else run.live


def sample(address: str, distribution: Distribution) -> Any:
    """Make a random choice and return its value."""
    run = current_run()
    address = run.claim(address)
    if not isinstance(distribution, Distribution):
        raise ChoiceError(
            f"{address!r} needs a NumPyro distribution, not {distribution!r}; for a model use call"
        )
    entry, old = run.given.get(address), run.old.get(address)
    given = settle(covered(address, entry, distribution.batch_shape))
    redrawn = settle(selected(address, run.selection, distribution.batch_shape))
    if given is not False or redrawn is not False:
        run.old_loops = {}
    kept = (
        False if old is None or old.value is None else settle(both(old.live, negate(either(given, redrawn))))
    )
    fresh = settle(both(run.live, negate(either(given, kept))))

    value = None
    if old is not None and kept is not False:
        value = _checked(address, distribution, old.value, "kept")
    if entry is not None and given is not False:
        offered = _checked(address, distribution, entry.value, "given", len(entry.index))
        value = offered if value is None else choose(given, offered, value)
    value, missing = _fill(run, address, distribution, value, fresh)
    if settle(run.live) is not True:
        value = choose(run.live, value, density.placeholder(distribution, value))
    run.record(address, value, keep(negate(missing), _score(address, distribution, value), np.nan))
    return value


def _fill(run: Run, address: str, distribution: Distribution, value: Any, fresh: Flag) -> tuple[Any, Flag]:
    """Draw the fresh elements. Also returns where one was needed but could not be had."""
    drawn = run.visitor(address, distribution, fresh) if run.visitor else None
    if fresh is False and value is not None:
        return value, False
    if drawn is None and run.key is not None:
        with contextlib.suppress(NotImplementedError):
            drawn = density.draw(distribution, derive(run.key, address))
    if drawn is not None:
        drawn = _checked(address, distribution, drawn, "drawn")
        return drawn if value is None else choose(fresh, drawn, value), False
    if fresh is not False and not traced(fresh):
        reason = "" if run.key is None else ", and its distribution cannot be sampled"
        raise ChoiceError(f"no value is given for {address!r}{reason}")
    return density.coerce(distribution, np.zeros(distribution.shape())) if value is None else value, fresh


def _checked(address: str, distribution: Distribution, value: Any, source: str, depth: int = 0) -> Any:
    if not density.is_array(value):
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


def call(address: str, model: "GenerativeFunction", *args: Any) -> Any:
    """Run another generative function, with its choices below `address`, and return its return value."""
    run = current_run()
    address = run.claim(address)
    if not hasattr(model, "body"):
        raise ChoiceError(f"{address!r} needs a generative function, not {model!r}; decorate it with @gen")
    run.calls[address] = model, args, run.live
    with run.inside(address):
        return model.body(*args)


def factor(address: str, log_weight: Any) -> None:
    """Add to the score. Every operation treats a factor as it treats an observed choice."""
    run = current_run()
    run.record(run.claim(address), None, density.cast(log_weight, jnp.result_type(float)))


def condition(address: str, holds: Any) -> None:
    """Make the trace impossible unless `holds` is true everywhere."""
    factor(address, jnp.where(holds, 0.0, -jnp.inf))


def observe(address: str, distribution: Distribution, value: Any) -> None:
    """A factor of the density at `value`, for data that the model receives as an argument."""
    run = current_run()
    address = run.claim(address)
    value = _checked(address, distribution, wrap_text(value), "observed")
    if settle(run.live) is not True:
        value = choose(run.live, value, density.placeholder(distribution, value))
    run.record(address, None, _score(address, distribution, value))
