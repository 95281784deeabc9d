"""Gradients of the score, and Hamiltonian moves on selected choices.

They move in unconstrained space, so bounded choices need no special care.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ppl.arrays import choose, keep
from ppl.choices import Partial, Selection, read_selection
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import GenerativeFunction, run_model
from ppl.inference.execution import check_count
from ppl.inference.failures import noted
from ppl.inference.hamiltonian import Dynamics, Outcome, Point, fixed_length, no_u_turn
from ppl.inference.kernels import with_shared, without_shared
from ppl.inference.unconstrained import Space, continuous_choices
from ppl.interpreter import Run
from ppl.jax_internals import staging
from ppl.keys import Key, derive
from ppl.observations import latent_part, released
from ppl.trace import Trace


@takes_data
def score_gradient(model: GenerativeFunction, trace: Trace, selection: Selection) -> dict[str, jax.Array]:
    """The gradient of the score by each selected choice. It is 0 for dead, observed and unselected elements."""
    flags = continuous_choices(trace, latent_part(trace.replace(starts={}), read_selection(selection)))

    def score(values: dict[str, Any]) -> jax.Array:
        given = {address: Partial(values[address], flag) for address, flag in flags.items()}
        return run_model(model, Run(None, given, trace.sites), trace.args, trace).score

    return jax.grad(score)({address: trace[address] for address in flags})


def space_of(key: Key, model: GenerativeFunction, trace: Trace, selection: Selection) -> Space:
    entries = latent_part(trace, read_selection(selection))
    return Space(derive(key, "space"), model, released(trace, entries), continuous_choices(trace, entries))


def evaluator(space: Space, forward_mode: bool) -> Callable[[Any], Point]:
    def log_density(position: Any) -> Any:
        return space.place(position)[1]

    def evaluate(position: Any) -> Point:
        if forward_mode:
            return Point(position, log_density(position), jax.jacfwd(log_density)(position))
        return Point(position, *jax.value_and_grad(log_density)(position))

    return jax.jit(evaluate, inline=True) if staging() else evaluate  # so that the model is traced once


def with_failures(trace: Trace, space: Space, outcome: Outcome, scale: Any) -> Trace:
    def steepest() -> dict[str, Any]:
        slope = jnp.nan_to_num(outcome.last.gradient, nan=jnp.inf)
        slope = keep(space.active, abs(slope * (scale if scale.ndim == 1 else jnp.diag(scale))))
        return space.suspects(slope == slope.max())

    nan = outcome.nan_gradient
    trace = noted(trace, "divergences", outcome.diverged, steepest)
    return noted(trace, "nan_gradients", nan.any(), lambda: space.suspects(nan))


def _move(
    space: Space,
    trajectory: Callable[..., Any],
    step_size: Any,
    inverse_mass: Any,
    forward_mode: bool = False,
) -> tuple[Trace, jax.Array]:
    if not space.start.size:
        return space.trace, jnp.asarray(False)
    variance = jnp.ones_like(space.start) if inverse_mass is None else jnp.asarray(inverse_mass, float)
    if variance.shape not in (space.start.shape, space.start.shape * 2):
        raise InputError(
            f"inverse_mass has shape {variance.shape}, but there are {space.start.size} coordinates"
        )
    scale = jnp.sqrt(variance) if variance.ndim == 1 else jnp.linalg.cholesky(variance)
    evaluate, old = evaluator(space, forward_mode), space.trace
    point, outcome = trajectory(Dynamics(evaluate, space.active, step_size, scale), evaluate(space.start))
    moved = ((point.position != space.start) & jnp.isfinite(space.start)).any()
    new = with_shared(choose(moved, without_shared(space.place(point.position)[0]), without_shared(old)), old)
    return with_failures(new, space, outcome, scale), moved


@takes_data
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
    space = space_of(key, model, trace, selection)
    return _move(space, lambda *start: fixed_length(key, *start, num_steps), step_size, inverse_mass)  # type: ignore[call-arg]


def mala(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, step_size: float = 0.1
) -> tuple[Trace, jax.Array]:
    """Langevin MH: propose x + h * h / 2 * gradient + h * noise. That is one leapfrog step of size h."""
    return hmc(key, model, trace, selection, step_size, 1)


@takes_data
def nuts(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    selection: Selection,
    step_size: float = 0.1,
    inverse_mass: Any = None,
    max_tree_depth: int = 10,
    forward_mode: bool = False,
) -> tuple[Trace, jax.Array]:
    """The No-U-Turn sampler. `accepted` says whether the trace moved."""
    check_count("max_tree_depth", max_tree_depth)

    def trajectory(dynamics: Dynamics, start: Point) -> tuple[Point, Outcome]:
        return no_u_turn(key, dynamics, start, max_tree_depth)

    return _move(space_of(key, model, trace, selection), trajectory, step_size, inverse_mass, forward_mode)
