"""The generative function: a theory of the game from the prior, and experience and advice observed under it."""

from typing import Any

import jax
import jax.numpy as jnp
from numpyro.distributions import Categorical, CategoricalProbs

from ppl import Mask, Partial, Vmap, call, gen, observe, sample

from .assertions import Assertions, Told
from .likelihood import Experience, Hypothesis, Play
from .space import KnownColors, Prior, Theory


class _Choice(CategoricalProbs):
    """Thousands of entries share one table, so its logarithm is taken first."""

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return jnp.take_along_axis(jnp.log(self.probs), value[..., None], -1, mode="clip")[..., 0]


@gen
def _line(probabilities: jax.Array) -> jax.Array:
    return sample("values", _Choice(probabilities))


def _lines(address: str, exists: Any, probabilities: jax.Array) -> jax.Array:
    """One line wherever `exists`, and zeros elsewhere. One that comes into being is drawn from the prior."""
    values = call(address, Vmap(Mask(_line), in_axes=(0, None)), exists.ravel(), probabilities)
    return values.reshape(*exists.shape, *probabilities.shape[:-1])


def _draw(prior: Prior, known: KnownColors) -> Theory:
    """A colour joins the theory when it is first seen, and a pair's rules when the two first come close."""
    return Theory(
        colors=_lines("colors", known.seen, prior.color),
        rules=_lines("rules", known.met, prior.pair),
        clock=sample("clock", Categorical(prior.clock)),
    )


theory_prior = gen(_draw)


@gen
def game_model(
    prior: Prior, known: KnownColors, experience: Experience, assertions: Assertions
) -> Hypothesis:
    theory = _draw(prior, known)
    play = Play(theory, known)
    observe("experience", play, experience)
    observe("advice", Told(theory), assertions)
    return Hypothesis(theory, play.fit)


def as_choices(theory: Theory, known: KnownColors) -> dict[str, Any]:
    """The choices at which `game_model` makes this theory."""

    def lines(values: Any, exists: Any) -> Partial:
        return Partial(values.reshape(-1, *values.shape[exists.ndim :]), exists.ravel())

    return {
        "colors/values": lines(theory.colors, known.seen),
        "rules/values": lines(theory.rules, known.met),
        "clock": theory.clock,
    }
