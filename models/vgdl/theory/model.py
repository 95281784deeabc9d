"""The generative function: a theory of the game from the prior, and play and advice under it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Categorical, CategoricalProbs

from ppl import Mask, Partial, Vmap, call, factor, gen, observe, sample

from .assertions import Assertions, Told
from .likelihood import Experience
from .space import Field, KnownColors, Prior, Theory, space_of
from .witness import Play, Script

PERVERSE = float(np.log(0.01))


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


def count_perverse_goals(colors: Any, known: KnownColors) -> Any:
    """Colours that must run out to win, though that helps to lose, or they are the player's own shots."""
    space = space_of(known.vocabulary)
    shoots = jnp.array([space.traits(cls).shoots for cls in space.avatars])[colors[0, Field.AVATAR_CLASS]]
    is_shot = shoots & (jnp.arange(len(colors)) == colors[0, Field.STYPE])
    return ((colors[:, Field.WIN] != 0) & ((colors[:, Field.LOSS] != 0) | is_shot)).sum()


@gen
def theory_prior(prior: Prior, known: KnownColors) -> Theory:
    """A colour's line is drawn once it is seen, and a pair's rules once they come close or advice pairs them."""
    colors = _lines("colors", known.seen, prior.color)
    factor("sense", PERVERSE * count_perverse_goals(colors, known))  # people are seldom set such goals
    return Theory(colors, _lines("rules", known.met, prior.pair), sample("clock", Categorical(prior.clock)))


@gen
def game_model(prior: Prior, known: KnownColors, experience: Experience | Script, told: Assertions) -> Theory:
    """Given a `Script` for the experience, it runs forward: it plays that, and a teacher raises some of `told`."""
    theory = call("theory", theory_prior, prior, known)
    if isinstance(experience, Script):
        sample("experience", Play(theory, known, experience))
        sample("advice", Told(theory, told))
    else:
        observe("experience", Play(theory, known), experience)
        observe("advice", Told(theory), told)
    return theory


def as_choices(theory: Theory, known: KnownColors) -> dict[str, Any]:
    """The choices at which `game_model` makes this theory."""

    def lines(values: Any, exists: Any) -> Partial:
        return Partial(values.reshape(-1, *values.shape[exists.ndim :]), exists.ravel())

    return {
        "theory/colors/values": lines(theory.colors, known.seen),
        "theory/rules/values": lines(theory.rules, known.met),
        "theory/clock": theory.clock,
    }
