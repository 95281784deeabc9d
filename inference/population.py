"""Weighted particles: what importance sampling, enumeration and SMC return."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import keep, resize, settle, spread, stack, staging, traced, wrap_text
from ppl.choices import covered, unknown
from ppl.density import cast
from ppl.errors import InputError
from ppl.inference import summaries
from ppl.inference.execution import Mode, each
from ppl.inference.resampling import effective_size, multinomial, normalise
from ppl.keys import Key
from ppl.trace import Site, Trace
from ppl.weights import Entries


class DeadPopulationWarning(UserWarning):
    """Every particle has become impossible."""


class Shared(NamedTuple):
    """What all particles have in common. It is stored once."""

    args: tuple[Any, ...]
    observed: dict[str, Any]  # which elements of each choice are observed
    values: dict[str, Any]  # of the choices that are observed in full and always live
    powers: dict[str, Any]

    @classmethod
    def of(cls, args: tuple[Any, ...]) -> "Shared":
        return cls(wrap_text(args), {}, {}, {})

    def fully_observed(self) -> tuple[str, ...]:
        return tuple(a for a, flag in self.observed.items() if a in self.values or settle(flag) is True)

    def strip(self, trace: Trace) -> Trace:
        sites = {a: s._replace(value=None) if a in self.values else s for a, s in trace.sites.items()}
        return trace.replace(args=(), powers={}, observed=(), sites=sites)

    def for_kernel(self, particle: Trace) -> Trace:
        return self.restore(particle).replace(observed=self.fully_observed())

    def restore(self, particle: Trace) -> Trace:
        sites = {a: s._replace(value=self.values.get(a, s.value)) for a, s in particle.sites.items()}
        return particle.replace(args=self.args, powers=self.powers, sites=sites)


class Health(NamedTuple):
    """Compiled code cannot raise, so it records what went wrong. Steps count from 0, and -1 means never."""

    step: Any
    dead_step: Any
    nan_step: Any
    nan_particle: Any
    nan_count: Any  # NaN weights that were taken as impossible

    @classmethod
    def start(cls) -> "Health":
        return cls(*np.array([-1, -1, -1, -1, 0], np.int32))

    def report(self) -> None:
        if traced(*self):
            return
        if self.nan_step >= 0:
            raise InputError(
                f"the weight of particle {self.nan_particle} is NaN or +inf at step {self.nan_step}: "
                "check the distributions' parameters, or pass nan_is_impossible=True"
            )
        if self.dead_step >= 0:
            message = f"every particle is impossible at step {self.dead_step}"
            warnings.warn(message, DeadPopulationWarning, stacklevel=4)


def reweigh(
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
    culprit = jax.lax.cond(first, lambda: jnp.argmax(broken).astype(jnp.int32), lambda: health.nan_particle)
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
        return cls(particles, shared, log_weights, log_evidence, jnp.full((), jnp.nan, float), health, mode)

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

    def map(self, function: Callable[[Trace], Any]) -> Any:
        """`function(trace)` for every particle, stacked."""
        if self.mode == "eager":
            return stack([function(self.shared.restore(particle)) for particle in self.particles])
        return jax.vmap(lambda particle: function(self.shared.restore(particle)))(self.particles)

    def mean(self, quantity: str | Callable[[Trace], Any]) -> Any:
        """The weighted mean of a choice, or of any function of a trace."""
        weights = self._posterior_weights()

        def average(values: Any) -> jax.Array:
            counts = (weights > 0).reshape(-1, *[1] * (values.ndim - 1))
            return jnp.tensordot(weights, jnp.where(counts, values, 0), 1)

        return jax.tree.map(average, self[quantity] if isinstance(quantity, str) else self.map(quantity))

    def summary(self) -> summaries.Summary:
        """The weighted mean, deviation and quantiles of every latent element."""
        return summaries.of_particles(repr(self), self._latents(), self._posterior_weights())

    def plot(self, *addresses: str) -> Any:
        """A Matplotlib figure of weighted histograms."""
        return summaries.plot_particles(self._latents(*addresses), self._posterior_weights())

    def to_arviz(self, key: Key) -> Any:
        """The particles, resampled to equal weights, as one chain."""
        picks = np.asarray(multinomial(key, self._posterior_weights()))
        return summaries.to_arviz(
            {a: np.asarray(values)[picks][None] for a, values in self._latents().items()}
        )

    def _latents(self, *addresses: str) -> dict[str, Any]:
        read = functools.partial(latent_choices, self.shared.fully_observed())
        if self.mode == "eager":
            values = summaries.columns([read(self.trace(index)) for index in range(len(self))])
        else:
            values = self.map(read)
        if missing := set(addresses) - values.keys():
            raise unknown(min(missing), values)
        return {address: values[address] for address in addresses or values}

    def _posterior_weights(self) -> jax.Array:
        if not traced(self.log_evidence) and not self.log_evidence > -np.inf:
            step = max(self.health.dead_step, self.health.nan_step)
            raise InputError(f"there is no posterior: no particle had a valid weight at step {step}")
        return self.weights

    def __repr__(self) -> str:
        if not isinstance(self.log_weights, jax.Array) or staging() or self.log_weights.ndim != 1:
            return "Population(...)"
        rate = "" if np.isnan(self.acceptance) else f", acceptance {self.acceptance:.2f}"
        return f"{len(self)} particles, ESS {self.ess:.1f}, log evidence {self.log_evidence:.4f}{rate}"

    def check(self) -> "Population":
        """Raise if a weight was NaN, and warn if all particles died. Call it after your own `jit`."""
        self.health.report()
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
        layout.update(
            {a: jax.tree.map(_outline, trace.sites[a]) for a in given | shared.observed if a in trace}
        )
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
    observed = {}
    for address, site in layout.items():
        now = spread(covered(address, given.get(address), site.logp.shape), site.logp.shape)
        before = shared.observed.get(address)
        observed[address] = (
            now if before is None or before.ndim != now.ndim else now | resize(before, now.shape, False)
        )
    return particles, shared._replace(observed=observed, values=values), extras


def _outline(leaf: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(np.shape(leaf), jnp.result_type(leaf))
