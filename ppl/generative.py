"""Generative functions and their operations.

In the equations, l and l' are a site's old and new log density. G is the given choices and all factors, K the
kept choices, and a choice in neither is drawn afresh. Dead choices count for nothing.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax

from ppl import weights
from ppl.arrays import settle, wrap_text
from ppl.choices import Choices, Selection, check_selection, protect, read_choices, read_selection, unknown
from ppl.errors import InputError
from ppl.interpreter import Run
from ppl.keys import Key
from ppl.trace import Trace

Args = tuple[Any, ...]


class GenerativeFunction:
    """A probabilistic program. Make one with `@gen` or a combinator."""

    def body(self, *args: Any) -> Any:
        raise NotImplementedError

    def simulate(self, key: Key, args: Args = ()) -> Trace:
        """Draw every choice from its distribution. Factors enter the score, but do not bias the draw."""
        return run_model(self, Run(key), args)

    def generate(self, key: Key, args: Args = (), given: Choices | None = None) -> tuple[Trace, jax.Array]:
        """A trace with the given choices, and the log weight: the sum of l' over G."""
        run = Run(key, read_choices(given))
        trace = run_model(self, run, args)
        return trace, weights.generate_weight(trace, run.given)

    def assess(self, args: Args, choices: Choices) -> tuple[jax.Array, Any]:
        """The score of a complete set of choices, and the return value."""
        run = Run(None, read_choices(choices))
        trace = run_model(self, run, args)
        return weights.assess_weight(trace, run.given), trace.retval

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
        new = run_model(self, run, trace.args if args is None else args, trace)
        return new, weights.update_weight(trace, new, run.given), weights.discarded(trace, new, run.given)

    def regenerate(self, key: Key, trace: Trace, selection: Selection) -> tuple[Trace, jax.Array]:
        """Redraw the selected choices. The log weight is the sum of l' - l over K and all factors."""
        run = Run(key, old=trace.sites, selection=read_selection(selection))
        check_selection(run.selection, trace.addresses)
        if any(entry.index for entry in run.selection.values()):
            run.old_loops = trace.loops
        new = run_model(self, run, trace.args, trace)
        return new, weights.regenerate_weight(trace, new, run.selection)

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


def run_model(model: GenerativeFunction, run: Run, args: Args, old: Trace | None = None) -> Trace:
    """The trace of a run. It inherits the powers and the protected observations of an `old` trace."""
    if type(args) not in (tuple, list):
        raise InputError(
            f"the arguments of {model!r} must be a tuple such as (x,), not {type(args).__name__}"
        )
    powers, observed = ({}, ()) if old is None else (old.powers, old.observed)
    protect(observed, run.given | run.selection)
    args = wrap_text(tuple(args))
    trace = Trace(args, run.execute(model, args), run.sites, powers, run.loops, observed=observed)
    for address, entry in run.given.items():
        if address not in trace and settle(entry.where) is not False:
            raise unknown(address, trace.addresses)
    return trace
