"""Hamiltonian trajectories, and their tuning, on a vector.

They are ours and not NumPyro's so that a failure can be traced to a coordinate, and coordinates can be held still.
Momenta are standard normal: a `scale`, a vector or a matrix, turns them into velocities.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc_util import build_adaptation_schedule, dual_averaging, welford_covariance

from ppl.arrays import choose, keep
from ppl.inference.execution import for_loop, while_loop
from ppl.keys import Key, derive, normal, uniform

_DIVERGENT = 1000.0  # an error in energy


class Point(NamedTuple):
    position: Any
    log_density: Any
    gradient: Any


class Outcome(NamedTuple):
    acceptance: Any  # the mean chance, over the trajectory, that a point would be accepted
    diverged: Any
    nan_gradient: Any  # for each coordinate
    last: Point  # where the trajectory was given up, if it diverged


class Dynamics(NamedTuple):
    evaluate: Callable[[Any], Point]
    active: Any
    step_size: Any
    scale: Any

    def momentum(self, key: Key) -> Any:
        return keep(self.active, normal(derive(key, "momentum"), self.scale.shape[:1]))

    def leapfrog(self, point: Point, momentum: Any, direction: Any = 1) -> tuple[Point, Any]:
        def force(gradient: Any) -> Any:
            # Any field of force leaves the posterior invariant, so a NaN can safely be dropped.
            gradient = keep(self.active & (gradient == gradient), gradient)
            return gradient * self.scale if self.scale.ndim == 1 else keep(self.active, gradient @ self.scale)

        step = direction * self.step_size
        momentum += step / 2 * force(point.gradient)
        velocity = self.scale * momentum if self.scale.ndim == 1 else keep(self.active, self.scale @ momentum)
        point = self.evaluate(point.position + step * velocity)
        return point, momentum + step / 2 * force(point.gradient)

    def is_nan(self, point: Point) -> Any:
        return jnp.isnan(point.gradient) & self.active & jnp.isfinite(point.log_density)


def _log_weight(point: Point, momentum: Any) -> Any:
    weight = point.log_density - 0.5 * jnp.sum(momentum**2)
    return jnp.where(weight < jnp.inf, weight, -jnp.inf)


def fixed_length(key: Key, dynamics: Dynamics, start: Point, num_steps: Any) -> tuple[Point, Outcome]:
    def step(_: Any, state: tuple[Any, ...]) -> tuple[Any, ...]:
        point, momentum = dynamics.leapfrog(*state[:2])
        return point, momentum, state[2] | dynamics.is_nan(point)

    first = dynamics.momentum(key)
    end, momentum, nan = for_loop(num_steps, step, (start, first, dynamics.is_nan(start)))
    gain = _log_weight(end, momentum) - _log_weight(start, first)
    accepted = jnp.log(uniform(derive(key, "accept"))) < gain
    return choose(accepted, end, start), Outcome(jnp.exp(jnp.minimum(gain, 0)), gain < -_DIVERGENT, nan, end)


class _Tree(NamedTuple):
    end: tuple[Point, Any]  # the one that grew last, with its momentum
    chosen: Point
    log_weight: Any
    momenta: Any  # their sum
    size: Any
    turned: Any
    diverged: Any
    acceptance: Any  # the sum
    nan_gradient: Any


def _turns(first: Any, last: Any, momenta: Any) -> Any:
    between = momenta - (first + last) / 2
    return (jnp.sum(first * between, -1) <= 0) | (jnp.sum(last * between, -1) <= 0)


def no_u_turn(key: Key, dynamics: Dynamics, start: Point, max_depth: int) -> tuple[Point, Outcome]:
    """Hoffman and Gelman's sampler, with Betancourt's multinomial choice, and without recursion."""
    first, false = dynamics.momentum(key), jnp.asarray(False)
    zero, coins = _log_weight(start, first), uniform(derive(key, "doubling"), (max_depth, 2))
    spans = 2 ** np.arange(1, max(max_depth, 2), dtype=np.int32)[:, None]

    def extend(old: _Tree, end: tuple[Point, Any], direction: Any) -> _Tree:
        """As many leaves again. For each span, `openings` has the momenta at and before its latest first leaf."""

        def leaf(state: tuple[_Tree, Any]) -> tuple[_Tree, Any]:
            tree, openings = state
            point, momentum = dynamics.leapfrog(*tree.end, direction)
            weight = _log_weight(point, momentum) - zero
            log_weight, momenta = jnp.logaddexp(tree.log_weight, weight), tree.momenta + momentum
            picked = jnp.log(uniform(derive(key, "leaf", old.size + tree.size))) < weight - log_weight
            place = tree.size & (spans - 1)
            openings = choose(place[:, 0] == 0, (momentum[None], tree.momenta[None]), openings)
            turned = ((place == spans - 1)[:, 0] & _turns(openings[0], momentum, momenta - openings[1])).any()
            acceptance = tree.acceptance + jnp.exp(jnp.minimum(weight, 0))
            return _Tree(
                *((point, momentum), choose(picked, point, tree.chosen), log_weight, momenta, tree.size + 1),
                *(turned, ~(weight > -_DIVERGENT), acceptance, tree.nan_gradient | dynamics.is_nan(point)),
            ), openings

        empty = old._replace(
            end=end, log_weight=zero * 0 - jnp.inf, momenta=jnp.zeros_like(first), size=old.size * 0
        )
        openings = (jnp.zeros((len(spans), len(first)), first.dtype),) * 2
        return while_loop(
            lambda s: (s[0].size < old.size) & ~(s[0].turned | s[0].diverged), leaf, (empty, openings)
        )[0]

    def double(state: tuple[Any, ...]) -> tuple[Any, ...]:
        old, other_end, direction, depth = state
        reverse, chance = coins[depth, 0] < 0.5, coins[depth, 1]
        end, other_end = choose(reverse, (other_end, old.end), (old.end, other_end))
        direction = jnp.where(reverse, -direction, direction)
        new = extend(old, end, direction)
        picked = ~(new.turned | new.diverged) & (jnp.log(chance) < new.log_weight - old.log_weight)
        momenta = old.momenta + new.momenta
        tree = new._replace(
            chosen=choose(picked, new.chosen, old.chosen),
            log_weight=jnp.logaddexp(old.log_weight, new.log_weight),
            momenta=momenta,
            size=old.size + new.size,
            turned=new.turned | _turns(other_end[1], new.end[1], momenta),
        )
        return tree, other_end, direction, depth + 1

    nothing = jnp.zeros_like(zero)
    seed = _Tree(
        (start, first), start, nothing, first, jnp.int32(1), false, false, nothing, dynamics.is_nan(start)
    )
    state = seed, seed.end, nothing + 1, jnp.int32(0)
    tree = while_loop(lambda s: (s[3] < max_depth) & ~(s[0].turned | s[0].diverged), double, state)[0]
    return tree.chosen, Outcome(
        tree.acceptance / (tree.size - 1), tree.diverged, tree.nan_gradient, tree.end[0]
    )


class Tuning(NamedTuple):
    """Stan's schedule: the step size adapts all along, and the scale at the end of each of some windows."""

    step_size: Any
    scale: Any
    averaging: Any
    moments: Any  # of positions and gradients

    @classmethod
    def start(cls, step_size: Any, scale: Any) -> "Tuning":
        averaging = dual_averaging()[0](jnp.log(10 * step_size))
        return cls(step_size, scale, averaging, welford_covariance()[0](2 * len(scale)))

    def after(self, step: Any, num_steps: int, point: Point, acceptance: Any, target: Any) -> "Tuning":
        ends = np.array([window.end for window in build_adaptation_schedule(num_steps)])
        averaging = dual_averaging()[1](target - acceptance, self.averaging)
        step_size = jnp.exp(jnp.clip(jnp.where(step == num_steps - 1, averaging[1], averaging[0]), -60, 60))
        both = jnp.concatenate([point.position, jnp.nan_to_num(point.gradient)])
        moments = choose(step > ends[0], welford_covariance()[1](both, self.moments), self.moments)
        spread, steepness = jnp.split(jnp.sqrt(moments[1] / jnp.maximum(moments[2] - 1, 1)), 2)
        # Gradients reveal a scale that the chain has not yet had time to cross.
        scale = jnp.where(step < ends[max(len(ends) - 2, 0)], jnp.sqrt(spread / steepness), spread)
        scale = jnp.where((scale > 0) & (scale < jnp.inf), scale, jnp.where(spread > 0, spread, self.scale))
        tuning = Tuning(step_size, self.scale, averaging, moments)
        tuning = choose((step == ends[1:-1]).any(), Tuning.start(step_size, scale), tuning)
        return choose(step < num_steps, tuning, self)
