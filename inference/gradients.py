"""Gradients of the score, and NumPyro's Hamiltonian samplers as kernels on selected choices.

The samplers move in unconstrained space, so bounded choices need no special care.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro.distributions import biject_to, constraints
from numpyro.infer.hmc import hmc as numpyro_hmc
from numpyro.util import control_flow_prims_disabled

from ppl.arrays import Flag, choose, keep, negate, staging
from ppl.choices import Partial, Selection, read_selection
from ppl.density import Distribution, support_of
from ppl.generative import GenerativeFunction, run_model
from ppl.inference.execution import Mode, check_count, compiled, scan
from ppl.inference.kernels import Kernel, kernel, with_shared, without_shared
from ppl.inference.metropolis import continuous_choices
from ppl.interpreter import Run, current_run
from ppl.keys import Key, derive, normal
from ppl.trace import Site, Trace, total
from ppl.weights import restructured, update_weight

_FREE = "/(unconstrained)"  # the suffix of a scratch site that goes through loops beside each moved choice


def score_gradient(model: GenerativeFunction, trace: Trace, selection: Selection) -> dict[str, jax.Array]:
    """The gradient of the score by each selected choice. It is 0 for dead and unselected elements."""
    flags = continuous_choices(trace, read_selection(selection))

    def score(values: dict[str, Any]) -> jax.Array:
        given = {address: Partial(values[address], flag) for address, flag in flags.items()}
        return run_model(model, Run(None, given, trace.sites), trace.args, trace).score

    return jax.grad(score)({address: trace[address] for address in flags})


class _Space:
    """The selected live choices of a trace as one unconstrained vector."""

    def __init__(self, key: Key, model: GenerativeFunction, trace: Trace, selection: Selection) -> None:
        self.key, self.model, self.trace = key, model, trace
        self.flags = continuous_choices(trace, read_selection(selection))
        self.selection = {address: Partial(None, flag) for address, flag in self.flags.items()}
        sites = run_model(model, Run(None, old=trace.sites, visitor=self._unconstrain), trace.args).sites
        # Elements that must not move get a dummy coordinate, with a standard normal density of its own.
        free = {address: sites[address + _FREE].value for address in self.flags}
        free = {a: keep(self.flags[a], u, normal(derive(key, a), u.shape)) for a, u in free.items()}
        self.start, self.unravel = ravel_pytree(free)

    def _unconstrain(self, address: str, distribution: Distribution, _: Flag) -> None:
        if address in self.flags:
            run = current_run()
            free = _bijection(distribution).inv(run.old[address].value)
            run.record(address + _FREE, free, jnp.zeros(distribution.batch_shape))

    def _constrain(self, address: str, distribution: Distribution, fresh: Flag) -> Any:
        if address not in self.flags:
            return None
        run, transform = current_run(), _bijection(distribution)
        free = run.given[address + _FREE].value
        value = transform(free)
        volume = transform.log_abs_det_jacobian(free, value)
        volume = volume.sum(tuple(range(len(distribution.batch_shape), volume.ndim)))
        run.record(address + _FREE, free, keep(fresh, volume))
        return value

    def place(self, point: jax.Array) -> tuple[Trace, jax.Array]:
        """The trace at a point, and the log density there, up to a constant."""
        free, old = self.unravel(point), self.trace
        given = {address + _FREE: Partial(values, True) for address, values in free.items()}
        run = Run(self.key, given, old.sites, self.selection, visitor=self._constrain)
        whole = run_model(self.model, run, old.args, old)
        sites: dict[str, Site] = {a: site for a, site in whole.sites.items() if a not in given}
        new = whole.replace(sites=sites)
        terms = [update_weight(old, new, {}), *(whole.sites[a].logp for a in given if a in whole.sites)]
        terms += [keep(negate(self.flags[a]), -0.5 * values**2) for a, values in free.items()]
        # A gradient move cannot add or remove choices, so it stays among traces of the same structure.
        return new, keep(negate(restructured(old, new)), total(terms, terms), -np.inf)

    def potential(self, point: jax.Array) -> jax.Array:
        return -self.place(point)[1]


def _bijection(distribution: Distribution) -> Any:
    return biject_to(support_of(distribution) or constraints.real)


def _sampler(space: _Space, key: Key, algorithm: str, **settings: Any) -> tuple[Any, Callable[[Any], Any]]:
    start, advance = numpyro_hmc(space.potential, algo=algorithm)
    return start(space.start, rng_key=derive(key, "sampler"), **settings), advance


def _move(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, algorithm: str, **settings: Any
) -> tuple[Trace, jax.Array]:
    space = _Space(derive(key, "space"), model, trace, selection)
    if not space.start.size:
        return trace, jnp.asarray(False)
    with contextlib.nullcontext() if staging() else control_flow_prims_disabled():
        fixed = {"num_warmup": 0, "adapt_step_size": False, "adapt_mass_matrix": False}
        state, advance = _sampler(space, key, algorithm, **fixed, **settings)
        point = advance(state).z
    moved = (point != space.start).any()
    new = without_shared(space.place(point)[0])
    return with_shared(choose(moved, new, without_shared(trace)), trace), moved


def hmc(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    selection: Selection,
    step_size: float = 0.1,
    num_steps: int = 10,
    inverse_mass: Any = None,
) -> tuple[Trace, jax.Array]:
    """Hamiltonian Monte Carlo with `num_steps` leapfrog steps."""
    check_count("num_steps", num_steps)
    settings = {"step_size": step_size, "num_steps": num_steps, "inverse_mass_matrix": inverse_mass}
    return _move(key, model, trace, selection, "HMC", trajectory_length=None, **settings)


def mala(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, step_size: float = 0.1
) -> tuple[Trace, jax.Array]:
    """Langevin MH: propose x + h * h / 2 * gradient + h * noise. That is one leapfrog step of size h."""
    return hmc(key, model, trace, selection, step_size, 1)


def nuts(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    selection: Selection,
    step_size: float = 0.1,
    inverse_mass: Any = None,
    max_tree_depth: int = 10,
) -> tuple[Trace, jax.Array]:
    """The No-U-Turn sampler. `accepted` says whether the trace moved."""
    settings = {"step_size": step_size, "inverse_mass_matrix": inverse_mass, "max_tree_depth": max_tree_depth}
    return _move(key, model, trace, selection, "NUTS", **settings)


def tune_nuts(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    selection: Selection,
    num_warmup: int = 500,
    *,
    mode: Mode = "vmap",
) -> tuple[Trace, Kernel]:
    """Run NumPyro's warm-up. Returns the last trace, and a `nuts` kernel with the settings found."""
    check_count("num_warmup", num_warmup)
    trace, step_size, inverse_mass = compiled(_warm_up, mode)(key, model, trace, selection, num_warmup, mode)
    return trace, kernel(nuts, model, selection, step_size, inverse_mass)


def _warm_up(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, count: int, mode: Mode
) -> tuple[Trace, Any, Any]:
    space = _Space(derive(key, "space"), model, trace, selection)
    with control_flow_prims_disabled() if mode == "eager" else contextlib.nullcontext():
        state, advance = _sampler(space, key, "NUTS", num_warmup=count)
        state, _ = scan(mode, lambda state, _: (advance(state), None), state, count)
    return space.place(state.z)[0], state.adapt_state.step_size, state.adapt_state.inverse_mass_matrix
