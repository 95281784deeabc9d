"""Weighted particles: what importance sampling, enumeration and SMC return."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import Flag, cast, keep, lead, settle, stack, wrap_text
from ppl.choices import Entries, unknown
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.inference import summaries
from ppl.inference.dead_choices import defined
from ppl.inference.execution import Mode, each
from ppl.inference.failures import Failures, warn
from ppl.inference.kernels import without_shared
from ppl.inference.resampling import effective_size, multinomial, normalise
from ppl.jax_internals import staging, traced
from ppl.keys import Key
from ppl.observations import marked
from ppl.trace import Datum, Site, Trace


class DeadPopulationWarning(UserWarning):
    """Every particle has become impossible."""


class Shared(NamedTuple):
    """What all particles have in common. It is stored once."""

    args: tuple[Any, ...]
    observed: dict[str, Datum]
    values: dict[str, Any]  # of the choices that are observed in full and always live
    powers: dict[str, Any]

    @classmethod
    def of(cls, args: tuple[Any, ...]) -> "Shared":
        return cls(wrap_text(args), {}, {}, {})

    def fully_observed(self) -> tuple[str, ...]:
        return tuple(
            a for a, datum in self.observed.items() if datum.mask is None or settle(datum.mask) is True
        )

    def strip(self, trace: Trace) -> Trace:
        sites = {a: s._replace(value=None) if a in self.values else s for a, s in trace.sites.items()}
        return without_shared(trace).replace(sites=sites, failures=None)

    def for_kernel(self, particle: Trace) -> Trace:
        return self.restore(particle).replace(moving=True, failures=Failures())

    def restore(self, particle: Trace) -> Trace:
        sites = {a: s._replace(value=self.values.get(a, s.value)) for a, s in particle.sites.items()}
        return particle.replace(args=self.args, powers=self.powers, observed=self.observed, sites=sites)


class Health(NamedTuple):
    """Compiled code cannot raise, so it records what went wrong. Steps count from 0, and -1 means never."""

    step: Any
    dead_step: Any
    nan_step: Any
    nan_particle: Any
    nan_count: Any  # NaN weights that were taken as impossible
    failures: Failures = Failures()  # in the moves on possible particles

    @classmethod
    def start(cls) -> "Health":
        return cls(*np.array([-1, -1, -1, -1, 0], np.int32))

    def report(self, since: "Health | None" = None, culprit: Callable[[int], str] = lambda _: "") -> None:
        if traced(*jax.tree.leaves(self)):
            return
        if int(self.nan_step) >= 0:
            raise InputError(
                f"the weight of particle {self.nan_particle} is NaN or +inf at step {self.nan_step}"
                f"{culprit(self.nan_particle)}: look for an invalid parameter or an index past the end of an "
                "array, or pass nan_is_impossible=True"
            )
        if int(self.dead_step) >= 0:
            warn(f"every particle is impossible at step {self.dead_step}", DeadPopulationWarning)
        self.report_moves(since)

    def report_moves(self, since: "Health | None") -> None:
        if not traced(*jax.tree.leaves((self.failures, since))):
            for line in self.failures.describe(since and since.failures):
                warn(line)


def add_log_weights(
    log_weights: Any, increments: Any, health: Health, nan_is_impossible: bool
) -> tuple[Any, Any, Health]:
    """Apply one step's log weights. Returns them normalised, the gain in log evidence, and the health."""
    log_weights = jnp.where(log_weights == -jnp.inf, -jnp.inf, log_weights + increments)
    broken = ~(log_weights < jnp.inf)
    health = health._replace(step=health.step + 1)
    if nan_is_impossible:
        log_weights = jnp.where(broken, -jnp.inf, log_weights)
        health = health._replace(nan_count=health.nan_count + broken.sum(dtype=jnp.int32))
    gain = normalise(log_weights)[1]
    first = ~(gain < jnp.inf) & (health.nan_step < 0)
    known = jnp.asarray(health.nan_particle)
    culprit = jax.lax.cond(first, lambda: jnp.argmax(broken).astype(known.dtype), lambda: known)
    health = health._replace(
        nan_step=jnp.where(first, health.step, health.nan_step),
        nan_particle=culprit,
        dead_step=jnp.where((gain == -jnp.inf) & (health.dead_step < 0), health.step, health.dead_step),
    )
    return log_weights - jnp.where(gain == -jnp.inf, 0, gain), gain, health


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Population:
    """Weighted traces of one model. It is a pytree, so it passes through `jit`."""

    particles: Any  # traces without their shared part: one batched trace, or a list in eager mode
    shared: Shared
    log_weights: jax.Array  # normalised
    log_evidence: jax.Array
    acceptance: jax.Array  # the mean rate in the latest rejuvenation; NaN before the first
    health: Health
    mode: Mode = dataclasses.field(metadata={"static": True})

    @classmethod
    def start(
        cls, particles: Any, shared: Shared, log_weights: Any, log_evidence: Any, health: Health, mode: Mode
    ) -> "Population":
        no_rate: Any = np.full((), np.nan, jnp.result_type(float))
        return cls(particles, shared, log_weights, log_evidence, no_rate, health, mode)

    def __len__(self) -> int:
        return len(self.log_weights)

    @property
    def weights(self) -> jax.Array:
        return normalise(self.log_weights)[0]

    @property
    def ess(self) -> jax.Array:
        """The effective sample size."""
        return effective_size(self.weights)

    def __getitem__(self, address: str) -> Any:
        """A choice's value in every particle."""
        return self.map(lambda trace: trace[address])

    @property
    def retvals(self) -> Any:
        return self.map(lambda trace: trace.retval)

    @property
    def scores(self) -> jax.Array:
        return self.map(lambda trace: trace.score)

    def trace(self, index: Any) -> Trace:
        """One particle's whole trace."""
        if self.mode == "eager":
            return self.shared.restore(self.particles[int(index)])
        return self.shared.restore(jax.tree.map(lambda leaf: leaf[index], self.particles))

    @takes_data
    def map(self, function: Callable[[Trace], Any]) -> Any:
        """`function(trace)` for every particle, stacked."""
        if self.mode == "eager":
            return stack([function(self.shared.restore(particle)) for particle in self.particles])
        return jax.vmap(lambda particle: function(self.shared.restore(particle)))(self.particles)

    @takes_data
    def mean(self, quantity: str | Callable[[Trace], Any]) -> Any:
        """The weighted mean of a choice, or of any function of a trace, given that what it reads exists."""
        weights = self.posterior_weights()

        def average(values: Any, counts: Flag) -> jax.Array:
            shares = keep(counts, lead(weights, values.ndim))
            return (shares * keep(shares > 0, values)).sum(0) / shares.sum(0)

        if isinstance(quantity, str):
            if self.mode == "eager" and quantity not in self.shared.observed:
                values = self.latents(quantity)[quantity]
                return average(values, values == values)
            values, live = self.map(lambda trace: (trace[quantity], trace.live(quantity)))
            return jax.tree.map(lambda leaf: average(leaf, live), values)
        values, exists = defined(self.map, quantity, self.particles)
        return jax.tree.map(average, values, exists)

    def summary(self) -> summaries.Summary:
        """The weighted mean, deviation and quantiles of every latent element."""
        return summaries.of_particles(repr(self), self.latents(), self.posterior_weights())

    def plot(self, *addresses: str) -> Any:
        """A Matplotlib figure of weighted histograms."""
        return summaries.plot_particles(self.latents(*addresses), self.posterior_weights())

    def to_arviz(self, key: Key) -> Any:
        """The particles, resampled to equal weights, as one chain."""
        picks = np.asarray(multinomial(key, self.posterior_weights()))
        groups = self.latents(), self._columns(log_likelihoods)
        return summaries.to_arviz(
            *({a: np.asarray(v)[picks][None] for a, v in group.items()} for group in groups)
        )

    @takes_data
    def _columns(self, read: Callable[[Trace], dict[str, Any]]) -> dict[str, Any]:
        if self.mode == "eager":
            return summaries.columns([read(self.trace(index)) for index in range(len(self))])
        return self.map(read)

    def latents(self, *addresses: str) -> dict[str, Any]:
        """The values of some latent choices, or of all, with NaN where they do not exist."""
        values = self._columns(functools.partial(latent_choices, self.shared.fully_observed()))
        if missing := set(addresses) - values.keys():
            raise unknown(min(missing), values)
        return {address: values[address] for address in addresses or values}

    def posterior_weights(self) -> jax.Array:
        if not traced(self.log_weights) and not np.max(self.log_weights) > -np.inf:
            step = max(self.health.dead_step, self.health.nan_step)
            raise InputError(f"there is no posterior: no particle had a valid weight at step {step}")
        return self.weights

    def weighed_by(self, increments: Any, nan_is_impossible: bool) -> "Population":
        log_weights, gain, health = add_log_weights(
            self.log_weights, increments, self.health, nan_is_impossible
        )
        return self.replace(log_weights=log_weights, log_evidence=self.log_evidence + gain, health=health)

    def __repr__(self) -> str:
        if (
            not isinstance(self.log_weights, jax.Array | np.ndarray)
            or staging()
            or self.log_weights.ndim != 1
        ):
            return "Population(...)"
        rate = "" if np.isnan(self.acceptance) else f", acceptance {self.acceptance:.2f}"
        return f"{len(self)} particles, ESS {self.ess:.1f}, log evidence {self.log_evidence:.4f}{rate}"

    def check(self, since: Health | None = None) -> "Population":
        """Raise if a weight was NaN, and warn if all particles died or moves failed. Call it after your own `jit`."""

        def culprit(particle: int) -> str:
            sites = [a for a, site in self.trace(particle).sites.items() if not np.all(site.logp < np.inf)]
            return f", because of {sites[0]!r}" if sites else ""

        self.health.report(since, culprit)
        return self

    def replace(self, **changes: Any) -> "Population":
        return dataclasses.replace(self, **changes)


def latent_choices(observed: tuple[str, ...], trace: Trace) -> dict[str, Any]:
    """The values of the other numeric choices, with NaN where they are dead."""
    return {
        address: keep(trace.live(address), trace[address], np.nan)
        for address in trace.addresses
        if address not in observed and hasattr(trace[address], "shape")
    }


def log_likelihoods(trace: Trace) -> dict[str, Any]:
    """The log density of each element of the data, with 0 for any element that is not."""
    found = {a: site.logp for a, site in trace.sites.items() if site.value is None and site.kind is not None}
    given = (trace.observed | trace.starts).keys() & trace.sites.keys()
    return found | {a: keep(trace.is_data(a), trace.sites[a].logp) for a in sorted(given)}


def build(
    mode: Mode,
    make: Callable[..., tuple[Trace, Any]],
    batches: tuple[Any, ...],
    shared: Shared,
    given: Entries,
) -> tuple[Any, Shared, Any]:
    """Map `make` over batches. Returns the particles, what they share, and `make`'s second results.

    `given` is the new observations. `shared` has the new arguments and what was observed before.
    """
    candidates = {a: value for a, value in shared.values.items() if a not in given}
    candidates |= {a: entry.value for a, entry in given.items() if entry.where is True and not entry.index}
    layout: dict[str, Site] = {}  # shapes and types, noted while the model is traced

    def one(*row: Any) -> tuple[Trace, Any]:
        trace, extra = make(*row)
        known = (given | shared.observed).keys() & trace.sites.keys()
        layout.update({address: jax.tree.map(_outline, trace.sites[address]) for address in sorted(known)})
        return shared._replace(values=common()).strip(trace), extra

    def common() -> dict[str, Any]:
        return {
            a: value
            for a, value in candidates.items()
            if mode != "eager" and a in layout and layout[a].mask is None
            if jax.tree.map(np.shape, layout[a].value) == jax.tree.map(np.shape, value)
        }

    particles, extras = each(mode, one, *batches)
    values = {
        a: jax.tree.map(lambda x, like: cast(x, like.dtype), v, layout[a].value) for a, v in common().items()
    }
    observed = marked(shared.observed, given, layout, typed=mode != "eager")
    return particles, shared._replace(observed=observed, values=values), extras


def _outline(leaf: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(np.shape(leaf), jnp.result_type(leaf))
