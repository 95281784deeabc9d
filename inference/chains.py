"""Running a kernel for many steps, on one chain or many at once."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial as Bound
from rich.console import Console
from rich.progress import track

from ppl.arrays import is_float, negate, numpy_for, spread, stack
from ppl.choices import unknown
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.inference import diagnostics, summaries
from ppl.inference.execution import Mode, check_count, compiled, each, scan, unzip
from ppl.inference.failures import Failures, Tally, warn
from ppl.inference.kernels import Kernel, as_rate, repeat
from ppl.inference.population import Health, Population, Shared, latent_choices, log_likelihoods
from ppl.jax_internals import as_one_kernel, staging, traced
from ppl.keys import Key, derive, derive_many
from ppl.loops import put
from ppl.observations import switched_off
from ppl.trace import Trace

Recorder = Callable[[Trace], dict[str, Any]]
MAX_LOG_LIKELIHOODS = 2**26


class Draw(NamedTuple):
    values: dict[str, Any]
    log_likelihood: dict[str, Any] | None
    failures: Any  # without the kinds that the kernel cannot have


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Chains:
    """The draws of some Markov chains, and where the chains stand."""

    draws: dict[str, Any]  # by name, with axes (chain, draw, ...); NaN where a choice did not exist
    acceptance: jax.Array  # the mean rate after burn-in, with axes (chain,) or (chain, move of a cycle)
    final: Population
    num_draws: jax.Array  # so far, those of burn-in and of earlier calls included
    # Of each observed element in each draw. None with a `record` of your own, and empty past MAX_LOG_LIKELIHOODS.
    log_likelihood: dict[str, Any] | None = None
    failures: Failures = dataclasses.field(default_factory=Failures)  # in each draw

    def __getitem__(self, name: str) -> Any:
        if name not in self.draws:
            raise unknown(name, self.draws)
        return self.draws[name]

    @property
    def divergences(self) -> Any:
        """How many trajectories diverged, after burn-in."""
        return np.sum(self.failures.divergences.number)

    @property
    def problems(self) -> list[str]:
        """Every reason to doubt the draws."""
        totals = Failures(
            *(Tally(np.sum(number), np.max(culprit)) for number, culprit in jax.device_get(self.failures))
        )
        draws, must_move = self.draws, {}
        if self.log_likelihood is not None:
            trace = self.final.trace(0)
            draws = {
                a: values for a, values in draws.items() if a not in trace or trace.is_data(a) is not True
            }
            for address in draws.keys() & trace.addresses:
                if is_float(trace[address]) and trace[address].ndim == trace.sites[address].logp.ndim:
                    latent = spread(negate(trace.is_data(address)), trace[address].shape)
                    must_move[address] = latent if latent.shape == draws[address].shape[2:] else False
        return totals.describe() + diagnostics.problems(draws or self.draws, must_move)

    def check(self) -> "Chains":
        """Warn of each problem. Call it after your own `jit`."""
        if not staging() and not traced(*jax.tree.leaves((self.draws, self.failures))):
            for line in self.problems:
                warn(line)
        return self

    def summary(self) -> summaries.Summary:
        """The mean, deviation, quantiles, effective sample size and split R-hat of every element."""
        return summaries.of_chains(self.draws, self.acceptance, self.problems)

    def plot(self, *names: str) -> Any:
        """A Matplotlib figure of each chain's path and histogram."""
        return summaries.plot_chains({name: self[name] for name in names or self.draws})

    def to_arviz(self, predictive: dict[str, Any] | None = None) -> Any:
        """The draws, log likelihoods and failures; and the result of `posterior_predictive`, if it is given."""
        if self.log_likelihood == {} and log_likelihoods(self.final.trace(0)):
            warn(
                f"there were over {MAX_LOG_LIKELIHOODS:,} log likelihoods, so none was kept; use fewer draws"
            )
        shape = np.shape(next(iter(self.draws.values()), np.zeros((0, 0))))[:2]
        stats = {
            k: np.broadcast_to(t.number, shape) for k, t in zip(Failures._fields, self.failures, strict=True)
        }
        stats["diverging"] = stats.pop("divergences") > 0
        return summaries.to_arviz(self.draws, self.log_likelihood or {}, stats, predictive)

    def __repr__(self) -> str:
        return f"Chains of {sorted(self.draws)}; see .summary()"


@takes_data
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
    values to keep; by default, every choice that is not known to be observed. A chain that starts from an
    impossible trace is refused, and one that fails or does not mix gives a `SamplerWarning`.
    """
    for name, count, least in (("num_draws", num_draws, 1), ("burn_in", burn_in, 0), ("thin", thin, 1)):
        check_count(name, count, least)
    done = start.num_draws if isinstance(start, Chains) else np.int32(0)
    done = numpy_for(done).asarray(done)
    population = as_population(start.final if isinstance(start, Chains) else start, mode)
    move = kernel if thin == 1 else repeat(kernel, thin)
    refuse_impossible(population)
    keep = recorder(population, record, num_draws)
    piece = -(-num_draws // 20) if progress else num_draws
    plan = [(size, False) for size in _split(burn_in, piece)] + [
        (size, True) for size in _split(num_draws, piece)
    ]
    draws: list[Any] = []
    rates, run = [], compiled(_run, population.mode)
    shown = progress and not staging()
    for size, kept in track(plan, "sampling", console=Console(stderr=True)) if shown else plan:
        if kept and not draws:
            _refuse_dead_data(population)
        population, values, accepted = run(key, move, population, done, np.int32(size), piece, keep)
        done = done + np.int32(size)
        if shown:
            jax.block_until_ready(accepted)
        if kept:
            short = size < piece and population.mode != "eager"
            draws.append(jax.tree.map(lambda leaf, size=size: leaf[:, :size], values) if short else values)
            rates.append(accepted)
    return assemble(draws, sum(rates[1:], rates[0]) / num_draws, population, done)


def recorder(population: Population, record: Recorder | None, num_draws: int) -> Callable[[Trace], Draw]:
    if record is not None:
        return Bound(_draw, record, False)
    size = sum(np.size(logp) for logp in log_likelihoods(population.trace(0)).values())
    fits = size * len(population) * num_draws <= MAX_LOG_LIKELIHOODS
    return Bound(_draw, Bound(latent_choices, population.shared.fully_observed()), fits or None)


def _draw(record: Recorder, likelihoods: bool | None, trace: Trace) -> Draw:
    tallies = (trace.failures or Failures())._asdict().items()
    failures = {kind: tally for kind, tally in tallies if traced(*tally) or not staging()}
    return Draw(
        record(trace),
        log_likelihoods(trace) if likelihoods else {} if likelihoods is None else None,
        failures,
    )


def refuse_impossible(population: Population) -> None:
    scores = compiled(_scores, population.mode)(population)
    if not traced(scores) and not np.isfinite(scores).all():
        chain = int(np.argmin(np.isfinite(scores)))
        trace = population.trace(chain)
        culprits = [repr(a) for a in sorted(trace.sites) if not np.isfinite(trace.logp(a)).all()]
        raise InputError(
            f"chain {chain} starts at a score of {scores[chain]}, because of {' and '.join(culprits[:3])}. Check the "
            "data there for NaN and for values outside the support; or start from resample(key, population)"
        )


def _scores(population: Population) -> Any:
    return population.scores


def _refuse_dead_data(population: Population) -> None:
    traces = population.particles if population.mode == "eager" else [population.particles]
    data = population.shared.observed | traces[0].starts
    if staging() or all(a in t.sites and t.sites[a].mask is None for t in traces for a in data):
        return
    for chain in np.flatnonzero(np.isneginf(population.log_weights) | (len(population) == 1)):
        for address, flags in switched_off(population.trace(chain)).items():
            if np.any(flags):
                raise InputError(
                    f"chain {chain} has the data at {address!r} in a branch that is switched off, which is "
                    "impossible. Start from resample(key, population), or burn in"
                )


def _split(count: int, piece: int) -> list[int]:
    return [min(piece, count - start) for start in range(0, count, piece)]


def as_population(start: Trace | Population, mode: Mode | None) -> Population:
    if isinstance(start, Population):
        if mode is not None and (mode == "eager") != (start.mode == "eager"):
            raise InputError(f"a population made in mode {start.mode!r} cannot run in mode {mode!r}")
        return start.replace(mode=mode or start.mode)
    if not isinstance(start, Trace) or start.batch.ndim > 1:
        raise InputError("start must be one trace, a population or chains; generate returns (trace, weight)")
    shared = Shared(start.args, start.observed, {}, start.powers)
    particle = shared.strip(start)
    particles = (
        [particle] if mode == "eager" else jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], particle)
    )
    return Population.start(
        particles, shared, jnp.zeros(1), jnp.zeros(()), Health.start(), mode or "sequential"
    )


def _run(
    key: Key, kernel: Kernel, population: Population, done: Any, count: Any, capacity: int, record: Any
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
        particle, values, accepted = as_one_kernel(run) if mode == "sequential" else run()
        return (particle, values), accepted

    keys = derive_many(key, "chain", len(population))
    ends, accepted = each(mode, eager_chain if mode == "eager" else chain, keys, population.particles)
    particles, draws = unzip(mode, ends)
    return population.replace(particles=particles), draws, accepted


def assemble(pieces: list[Any], acceptance: Any, final: Population, num_draws: Any) -> Chains:
    """Chains from each piece's draws, checked."""
    if final.mode != "eager":
        draws = (
            pieces[0] if len(pieces) == 1 else jax.tree.map(lambda *parts: jnp.concatenate(parts, 1), *pieces)
        )
    else:
        rows = [row for chain in zip(*pieces, strict=True) for piece in chain for row in piece]
        values, likelihoods, tallies = zip(*rows, strict=True)
        pointwise = None if likelihoods[0] is None else summaries.columns(likelihoods)
        draws = Draw(summaries.columns(values), pointwise, stack(list(tallies)))
        draws = jax.tree.map(lambda column: column.reshape(len(final), -1, *column.shape[1:]), draws)
    failures = Failures(**draws.failures)
    return Chains(draws.values, acceptance, final, num_draws, draws.log_likelihood, failures).check()
