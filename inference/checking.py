"""One call that says whether a model, and a kernel for it, are right."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np

from ppl.choices import ChoiceError, Choices, Selection, check_selection, read_choices, read_selection
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction
from ppl.inference.enumeration import enumerate_posterior
from ppl.inference.execution import Mode, check_count, gather
from ppl.inference.identities import model_findings
from ppl.inference.invariance import kernel_findings
from ppl.inference.kernels import Kernel
from ppl.inference.population import Population
from ppl.inference.smc import importance, uniform
from ppl.keys import Key, derive
from ppl.printing import html_table, text_table
from ppl.trace import Trace


class Finding(NamedTuple):
    passed: bool
    detail: str


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """The findings by name. A report is true if all passed, so `assert check(...)` is a test."""

    findings: dict[str, Finding]

    @property
    def failed(self) -> list[str]:
        return [name for name, finding in self.findings.items() if not finding.passed]

    def __bool__(self) -> bool:
        return not self.failed

    def _cells(self) -> list[list[str]]:
        rows = [[name, "ok" if f.passed else "FAILED", f.detail] for name, f in self.findings.items()]
        return [["check", "result", "detail"], *rows]

    def __repr__(self) -> str:
        return text_table(self._cells())

    def _repr_html_(self) -> str:
        return html_table("Checks", self._cells())


@takes_data
def check(
    key: Key,
    model: GenerativeFunction,
    args: Args = (),
    observed: Selection | Choices = (),
    kernel: Kernel | None = None,
    *,
    posterior: Population | None = None,
    num_samples: int | None = None,
    num_moves: int = 5,
    false_alarm: float = 0.001,
    identities: bool = True,
    mode: Mode = "vmap",
) -> Report:
    """Test a model's weight identities, and that `kernel` leaves its posterior invariant.

    The kernel makes `num_moves` moves from each of `num_samples` exact samples (default 10,000, or 300 in
    eager mode). If `observed` lists addresses, those come from simulating the model, data and all. If it is
    a choice map, or the model has factors, they come from enumeration, or from `posterior`, which must hold
    exact samples, as `rejection` returns. A correct kernel fails with probability at most `false_alarm`.
    `identities=False` skips the tests of the model, for when it has been checked already.
    """
    count = (300 if mode == "eager" else 10_000) if num_samples is None else num_samples
    check_count("num_samples", count, 20)
    check_count("num_moves", num_moves)
    if not 0 < false_alarm < 1:
        raise InputError(f"false_alarm must be between 0 and 1, not {false_alarm}")
    if kernel is None and not identities:
        raise InputError("there is nothing to check: pass a kernel, or leave identities on")
    data = observed if isinstance(observed, Mapping) else {}
    fixed = read_selection(list(read_choices(data)) if data else observed)
    findings = model_findings(derive(key, "model"), model, args, data, mode) if identities else {}
    if kernel is not None and findings.get("indices in range", (True,))[0]:
        start = _exact_samples(derive(key, "start"), model, args, data, posterior, count, mode)
        check_selection(fixed, {a for trace in _some_traces(start) for a in trace.addresses})
        fixed = read_choices(data) or fixed
        findings |= kernel_findings(
            derive(key, "kernel"), model, kernel, start, fixed, num_moves, false_alarm
        )
    return Report({name: Finding(bool(passed), detail) for name, (passed, detail) in findings.items()})


def _some_traces(population: Population) -> list[Trace]:
    return [population.trace(index) for index in range(len(population) if population.mode == "eager" else 1)]


def _exact_samples(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    data: Choices,
    posterior: Population | None,
    count: int,
    mode: Mode,
) -> Population:
    if posterior is None and not data:
        joint = importance(key, model, args, None, count, mode=mode)
        if all(address in trace for trace in _some_traces(joint) for address in trace.sites):
            return joint
    if posterior is not None and np.ptp(np.asarray(posterior.log_weights)) == 0:
        check_count("the number of posterior samples", len(posterior), 20)
        return posterior
    try:
        exact = posterior or enumerate_posterior(model, args, data, mode=mode)
    except ChoiceError as error:
        raise InputError(
            f"checking a kernel needs exact samples, but {error}. List the observed addresses without "
            "values, so that the data is simulated; or pass posterior=rejection(...)"
        ) from None
    bounds = np.cumsum(np.asarray(exact.weights, float))
    picks = np.searchsorted(bounds, (1 - np.asarray(jax.random.uniform(key, (count,)), float)) * bounds[-1])
    return exact.replace(particles=gather(exact.mode, exact.particles, picks), log_weights=uniform(count))
