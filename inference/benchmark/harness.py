"""Error against an exact answer, over time and over the number of particles."""

import dataclasses
import functools
import itertools
import json
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ppl.choices import Choices
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction
from ppl.inference.chains import run_chains
from ppl.inference.enumeration import enumerate_posterior
from ppl.inference.execution import Mode, check_count
from ppl.inference.failures import SamplerWarning
from ppl.inference.kernels import Kernel
from ppl.inference.smc import importance, resample
from ppl.keys import Key, derive
from ppl.printing import html_table, text_table
from ppl.trace import Trace

Estimator = Callable[[Key, int, int], Any]  # (key, number of particles, number of steps) -> estimate


@dataclasses.dataclass(frozen=True)
class Task:
    """A question with a known answer. `run(kernel, key, num_particles, num_steps)` estimates `exact`."""

    name: str
    model: GenerativeFunction  # what a kernel for this task must move traces of
    run: Callable[[Any, Key, int, int], Any]
    exact: Any
    kernel: Kernel | None
    num_particles: int
    num_steps: int
    baselines: Mapping[str, Estimator] = dataclasses.field(default_factory=dict)
    error_norm: int = 2  # 2 for the root mean square over seeds and elements, 1 for the mean absolute error

    @classmethod
    def from_model(
        cls,
        name: str,
        model: GenerativeFunction,
        args: Args,
        observations: Choices | None,
        statistic: Callable[[Trace], Any],
        kernel: Kernel | None = None,
        *,
        exact: Any = None,
        num_particles: int = 100,
        num_steps: int = 100,
        mode: Mode = "vmap",
    ) -> "Task":
        """Estimating the posterior mean of `statistic(trace)`. By default, enumeration gives the answer.

        Each resampled importance sample starts a chain, and the second halves of the chains are averaged.
        """

        def record(trace: Trace) -> dict[str, Any]:
            return {"statistic": statistic(trace)}

        def run(kernel: Kernel, key: Key, num_particles: int, num_steps: int) -> Any:
            start = importance(derive(key, "start"), model, args, observations, num_particles, mode=mode)
            start, half = resample(derive(key, "resample"), start), num_steps // 2
            chains = run_chains(key, kernel, start, num_steps - half, burn_in=half, record=record)
            return np.mean(np.asarray(chains["statistic"], float), axis=(0, 1))

        if exact is None:
            exact = enumerate_posterior(model, args, observations, mode=mode).mean(statistic)
        return cls(name, model, run, np.asarray(exact), kernel, num_particles, num_steps)


class Row(NamedTuple):
    task: str
    implementation: str
    particles: int
    steps: int
    seconds: float  # warm, the median over seeds
    cpu_seconds: float
    compile_seconds: float  # by how much the first run was slower
    error: float
    ratio: float | None  # seconds, over those of the task's first baseline


@dataclasses.dataclass(frozen=True, repr=False)
class Results:
    rows: list[Row]

    def to_json(self) -> str:
        """One object per line. An error that is not finite is null."""
        rows = (row._asdict() | {"error": row.error if np.isfinite(row.error) else None} for row in self.rows)
        return "".join(json.dumps({"version": 1} | row) + "\n" for row in rows)

    def plot(self) -> Any:
        """A Matplotlib figure: for each task, error over time and over the number of particles."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import LogLocator, NullFormatter

        tasks = list(dict.fromkeys(row.task for row in self.rows))
        figure = Figure((9, 3 * len(tasks)), layout="constrained")
        for task, (by_time, by_count) in zip(
            tasks, figure.subplots(len(tasks), 2, squeeze=False), strict=True
        ):
            rows = [row for row in self.rows if row.task == task]
            most_particles, most_steps = max(row.particles for row in rows), max(row.steps for row in rows)
            varies = len({row.steps for row in rows}) > 1
            for name in dict.fromkeys(row.implementation for row in rows):
                own = [row for row in rows if row.implementation == name]
                timed = [(r.seconds, r.error) for r in own if r.particles == most_particles or not varies]
                counted = [(row.particles, row.error) for row in own if row.steps == most_steps]
                by_time.loglog(*zip(*sorted(timed), strict=True), "o-", label=name)
                by_count.loglog(*zip(*sorted(counted), strict=True), "o-")
            for axis in (by_time.xaxis, by_time.yaxis, by_count.xaxis, by_count.yaxis):
                low, high = axis.get_data_interval()
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(NullFormatter())
            by_time.set(xlabel="warm seconds", ylabel="error")
            by_count.set(xlabel="particles")
            by_time.set_title(task, parse_math=False, loc="left")
            for label in by_time.legend().get_texts():
                label.set_parse_math(False)
        return figure

    def _cells(self) -> list[list[str]]:
        def show(cell: Any) -> str:
            return "" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell)

        return [
            [name.replace("_", " ") for name in Row._fields],
            *(list(map(show, row)) for row in self.rows),
        ]

    def __repr__(self) -> str:
        return text_table(self._cells())

    def _repr_html_(self) -> str:
        return html_table("Kernel benchmark", self._cells())


def compare(
    task: Task,
    kernels: Mapping[str, Kernel] | None = None,
    *,
    particles: Sequence[int] = (),
    steps: Sequence[int] = (),
    seeds: int = 10,
) -> Results:
    """Run the task with its own kernel ("hearsay"), with `kernels`, and with its baselines.

    Every number of particles is tried with every number of steps. The implementations take turns, seed by
    seed, so that a noisy machine slows all alike.
    """
    for name, counts in (("seeds", [seeds]), ("particles", particles), ("steps", steps)):
        for count in counts:
            check_count(name, count)
    named = ({} if kernels and task.kernel is None else {"hearsay": task.kernel}) | dict(kernels or {})
    if clash := named.keys() & task.baselines.keys():
        raise InputError(f"{min(clash)!r} is the name of a baseline; give the kernel another")
    runs: dict[str, Estimator] = {name: functools.partial(task.run, kernel) for name, kernel in named.items()}
    runs |= task.baselines
    sizes = itertools.product(particles or [task.num_particles], steps or [task.num_steps])
    return Results([row for size in sizes for row in _measure(task, runs, size, seeds)])


def _measure(task: Task, runs: dict[str, Estimator], size: tuple[int, int], seeds: int) -> list[Row]:
    def timed(name: str, seed: int) -> tuple[float, float, float]:
        key = jax.block_until_ready(jax.random.key(seed))
        wall, cpu = time.perf_counter(), time.process_time()
        with warnings.catch_warnings(action="ignore", category=SamplerWarning):  # the error says it better
            estimate = np.asarray(runs[name](key, *size), float)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        if estimate.shape != np.shape(task.exact):
            raise InputError(f"{name} gave shape {estimate.shape}, but the answer has {np.shape(task.exact)}")
        return wall, cpu, np.mean(np.abs(estimate - task.exact) ** task.error_norm)

    first = {name: timed(name, seeds)[0] for name in runs}
    trials = np.array([[timed(name, seed) for name in runs] for seed in range(seeds)])
    walls, cpus = np.median(trials[..., :2], axis=0).T.tolist()
    errors = (trials[..., 2].mean(0) ** (1 / task.error_norm)).tolist()
    baseline = walls[list(runs).index(next(iter(task.baselines)))] if task.baselines else None
    return [
        Row(
            task.name,
            name,
            *size,
            wall,
            cpu,
            max(0.0, first[name] - wall),
            error,
            baseline and wall / baseline,
        )
        for name, wall, cpu, error in zip(runs, walls, cpus, errors, strict=True)
    ]
