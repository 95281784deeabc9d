"""Running a kernel for many steps, on one chain or many at once."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial as Bound
from rich.console import Console
from rich.progress import track

from ppl.arrays import stack, staging
from ppl.choices import unknown
from ppl.errors import InputError
from ppl.inference import summaries
from ppl.inference.execution import Mode, check_count, compiled, each, scan, unzip
from ppl.inference.fusion import fused
from ppl.inference.kernels import Kernel, as_rate, repeat
from ppl.inference.population import Health, Population, Shared, latent_choices
from ppl.keys import Key, derive, derive_many
from ppl.loops import put
from ppl.trace import Trace

Recorder = Callable[[Trace], dict[str, Any]]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Chains:
    """The draws of some Markov chains, and where the chains stand."""

    draws: dict[str, Any]  # by name, with axes (chain, draw, ...); NaN where a choice did not exist
    acceptance: jax.Array  # the mean rate after burn-in, with axes (chain,) or (chain, move of a cycle)
    final: Population
    num_draws: jax.Array  # so far, those of burn-in and of earlier calls included

    def __getitem__(self, name: str) -> Any:
        if name not in self.draws:
            raise unknown(name, self.draws)
        return self.draws[name]

    def summary(self) -> summaries.Summary:
        """The mean, deviation, quantiles, effective sample size and split R-hat of every element."""
        return summaries.of_chains(self.draws, self.acceptance)

    def plot(self, *names: str) -> Any:
        """A Matplotlib figure of each chain's path and histogram."""
        return summaries.plot_chains({name: self[name] for name in names or self.draws})

    def to_arviz(self) -> Any:
        return summaries.to_arviz(self.draws)

    def __repr__(self) -> str:
        return f"Chains of {sorted(self.draws)}; see .summary()"


def run_chains(
    key: Key,
    kernel: Kernel,
    start: Trace | Population | Chains,
    num_draws: int,
    *,
    burn_in: int = 0,
    thin: int = 1,
    record: Recorder | None = None,
    mode: Mode | None = None,
    progress: bool = False,
) -> Chains:
    """Drop `burn_in` draws and keep `num_draws`, with `thin` applications of the kernel for each.

    `start` is a trace for one chain, or a population for a chain from each particle, or earlier chains to
    continue: with the same key, the draws are those of an unbroken run. `record(trace)` returns the named
    values to keep; by default, every choice that is not known to be observed.
    """
    for name, count, least in (("num_draws", num_draws, 1), ("burn_in", burn_in, 0), ("thin", thin, 1)):
        check_count(name, count, least)
    done = start.num_draws if isinstance(start, Chains) else jnp.zeros((), int)
    population = _as_population(start.final if isinstance(start, Chains) else start, mode)
    move = kernel if thin == 1 else repeat(kernel, thin)
    if record is None:
        record = Bound(latent_choices, population.shared.fully_observed())
    piece = -(-num_draws // 20) if progress else num_draws
    plan = [(size, False) for size in _split(burn_in, piece)] + [
        (size, True) for size in _split(num_draws, piece)
    ]
    draws, rates = [], []
    shown = progress and not staging()
    for size, kept in track(plan, "sampling", console=Console(stderr=True)) if shown else plan:
        run = compiled(_run, population.mode)
        population, values, accepted = run(key, move, population, done, np.int32(size), piece, record)
        done = done + size
        if shown:
            jax.block_until_ready(accepted)
        if kept:
            short = size < piece and population.mode != "eager"
            draws.append({name: value[:, :size] for name, value in values.items()} if short else values)
            rates.append(accepted)
    return Chains(_joined(draws, population.mode), sum(rates[1:], rates[0]) / num_draws, population, done)


def _split(count: int, piece: int) -> list[int]:
    return [min(piece, count - start) for start in range(0, count, piece)]


def _as_population(start: Trace | Population, mode: Mode | None) -> Population:
    if isinstance(start, Population):
        if mode is not None and (mode == "eager") != (start.mode == "eager"):
            raise InputError(f"a population made in mode {start.mode!r} cannot run in mode {mode!r}")
        return start.replace(mode=mode or start.mode)
    if not isinstance(start, Trace) or start.batch.ndim > 1:
        raise InputError("start must be one trace, a population or chains; generate returns (trace, weight)")
    shared = Shared(start.args, {}, {}, start.powers)
    particle = shared.strip(start)
    particles = (
        [particle] if mode == "eager" else jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], particle)
    )
    return Population.start(
        particles, shared, jnp.zeros(1), jnp.zeros(()), Health.start(), mode or "sequential"
    )


def _run(
    key: Key, kernel: Kernel, population: Population, done: Any, count: Any, capacity: int, record: Recorder
) -> tuple[Population, Any, Any]:
    """Make `count` draws. Only `capacity` is a constant, so that all pieces of a run share compiled code."""
    shared, mode = population.shared, population.mode

    def draw(key: Key, particle: Trace, index: Any) -> tuple[Trace, tuple[Any, Any]]:
        trace, accepted = kernel(derive(key, "draw", done + index), shared.for_kernel(particle))
        return shared.strip(trace), (record(trace), as_rate(accepted))

    def eager_chain(key: Key, particle: Trace) -> tuple[Any, Any]:
        particle, steps = scan(mode, functools.partial(draw, key), particle, count)
        return (particle, [values for values, _ in steps]), stack([rate for _, rate in steps]).sum(0)

    def chain(key: Key, particle: Trace) -> tuple[Any, Any]:
        advance = jax.jit(functools.partial(draw, key), inline=True)  # traced once, for shapes and loop alike

        def step(index: Any, state: tuple[Any, ...]) -> tuple[Any, ...]:
            particle, (values, accepted) = advance(state[0], index)
            return particle, put(state[1], index, values), state[2] + accepted

        values, accepted = jax.eval_shape(advance, particle, 0 * count)[1]
        empty = jax.tree.map(lambda leaf: jnp.zeros((capacity, *leaf.shape), leaf.dtype), values)
        run = functools.partial(
            jax.lax.fori_loop, 0 * count, count, step, (particle, empty, jnp.zeros(accepted.shape))
        )
        particle, values, accepted = fused(run) if mode == "sequential" else run()
        return (particle, values), accepted

    keys = derive_many(key, "chain", len(population))
    ends, accepted = each(mode, eager_chain if mode == "eager" else chain, keys, population.particles)
    particles, draws = unzip(mode, ends)
    return population.replace(particles=particles), draws, accepted


def _joined(pieces: list[Any], mode: Mode) -> dict[str, Any]:
    if mode != "eager":
        return (
            pieces[0] if len(pieces) == 1 else jax.tree.map(lambda *parts: jnp.concatenate(parts, 1), *pieces)
        )
    rows = [row for chain in zip(*pieces, strict=True) for piece in chain for row in piece]
    columns = summaries.columns(rows)
    return {name: column.reshape(len(pieces[0]), -1, *column.shape[1:]) for name, column in columns.items()}
