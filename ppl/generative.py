"""Generative functions and their operations.

In the equations, l and l' are a site's old and new log density. G is the given choices and all factors, K the
kept choices, and a choice in neither is drawn afresh. Dead choices count for nothing.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ppl import observations, weights
from ppl.arrays import settle, wrap_text
from ppl.choices import (
    Choices,
    Partial,
    Selection,
    check_selection,
    read_choices,
    read_selection,
    unknown,
    whole_values,
)
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.interpreter import Run
from ppl.jax_internals import traced
from ppl.keys import Key
from ppl.numpyro_models import hearing_numpyro
from ppl.trace import Datum, Trace, total

Args = tuple[Any, ...]


class GenerativeFunction:
    """A probabilistic program. Make one with `@gen` or a combinator."""

    def body(self, *args: Any) -> Any:
        raise NotImplementedError

    @takes_data
    def simulate(self, key: Key, args: Args = ()) -> Trace:
        """Draw every choice from its distribution. Factors enter the score, but do not bias the draw."""
        return run_model(self, Run(key), args)

    @takes_data
    def generate(self, key: Key, args: Args = (), given: Choices | None = None) -> tuple[Trace, jax.Array]:
        """A trace with the given choices, and the log weight: the sum of l' over G.

        The elements of a `Partial` are data. So is a whole value, until a move names its exact address.
        """
        run, whole = Run(key, read_choices(given)), whole_values(given)
        trace = run_model(self, run, args)
        data = observations.marked({}, run.given, trace.sites)
        starts = {address: Datum(data.pop(address).value, np.True_) for address in sorted(whole)}
        return trace.replace(observed=data, starts=starts), weights.generate_weight(trace, run.given)

    @takes_data
    def assess(self, args: Args, choices: Choices) -> tuple[jax.Array, Any]:
        """The score of a complete set of choices, and the return value."""
        run = Run(None, read_choices(choices))
        trace = run_model(self, run, args)
        return weights.assess_weight(trace, run.given), trace.retval

    @takes_data
    def update(
        self, key: Key, trace: Trace, given: Choices | None = None, args: Args | None = None
    ) -> tuple[Trace, jax.Array, dict[str, Any]]:
        """Change choices, arguments or both.

        Returns the new trace; the log weight, which is the sum of l' over G and K less the old score; and
        the discard, which is the old choices that were overwritten or have ceased to exist.
        """
        run = Run(key, read_choices(given), trace.sites)
        if args is None and any(entry.index for entry in run.given.values()):
            run.old_loops = trace.loops
        forbidden = trace.moving and observations.overwritten(trace, run.given)
        new = run_model(self, run, trace.args if args is None else args, trace)
        weight = weights.update_weight(trace, new, run.given)
        if trace.moving and forbidden is not False:
            weight = total([weight], [weights.impossible_if(forbidden)])
        elif not trace.moving:
            new = new.replace(observed=observations.revised(new, run.given))
        return new, weight, weights.discarded(trace, new, run.given)

    @takes_data
    def regenerate(self, key: Key, trace: Trace, selection: Selection) -> tuple[Trace, jax.Array]:
        """Redraw the selected latent choices. The log weight is the sum of l' - l over K and all factors."""
        run = Run(key, old=trace.sites, selection=observations.latent_part(trace, read_selection(selection)))
        if any(entry.index for entry in run.selection.values()):
            run.old_loops = trace.loops
        new = run_model(self, run, trace.args, trace)
        return new, weights.regenerate_weight(trace, new, run.selection)

    @takes_data
    def project(self, trace: Trace, selection: Selection) -> jax.Array:
        """The sum of l over the selected sites."""
        entries = read_selection(selection)
        check_selection(entries, trace.sites)
        return weights.project_weight(trace, entries)

    def __call__(self, *args: Any) -> Any:
        raise InputError(
            f"run {self!r} with .simulate(key, args), or from a model with call(address, model, ...)"
        )


class _Program(GenerativeFunction):
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def body(self, *args: Any) -> Any:
        return self._function(*args)

    def __repr__(self) -> str:
        return getattr(self._function, "__name__", repr(self._function))


def gen(function: Callable[..., Any]) -> GenerativeFunction:
    """Turn a function that uses `sample` and `call` into a generative function."""
    return _Program(function)


def from_numpyro(model: Callable[..., Any], **keywords: Any) -> GenerativeFunction:
    """A NumPyro model as a generative function of its positional arguments. `obs=` becomes `observe`."""
    return _Program(functools.update_wrapper(functools.partial(model, **keywords), model))


def run_model(model: Any, run: Run, args: Args, old: Trace | None = None) -> Trace:
    """The trace of a run. It inherits the powers and the data of an `old` trace."""
    if type(args) not in (tuple, list):
        raise InputError(
            f"the arguments of {model!r} must be a tuple such as (x,), not {type(args).__name__}"
        )
    args = wrap_text(tuple(args))
    old = Trace((), None, {}) if old is None else observations.released(old, run.given | run.selection)
    for address, datum in (old.observed | old.starts).items():
        run.data[address] = Partial(datum.value, True if datum.mask is None else datum.mask)
    with hearing_numpyro():
        retval = run.execute(model, args)
    trace = old.replace(args=args, retval=retval, sites=run.sites, loops=run.loops, batch=np.zeros(0, bool))
    for address, entry in run.given.items():
        if address not in trace and settle(entry.where) is not False:
            raise unknown(address, trace.addresses)
    if run.stray_indices and not traced(score := trace.score) and np.isnan(score):
        raise InputError(run.stray_indices[0])
    return trace
