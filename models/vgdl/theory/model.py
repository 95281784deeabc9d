"""The generative function: a theory of the game from the prior, and play and advice under it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Categorical, CategoricalProbs

from ppl import GenerativeFunction, Mask, Partial, Trace, Vmap, call, factor, gen, observe, sample
from ppl.errors import InputError

from .assertions import Assertions, Told
from .prior import Prior
from .space import EDGE_SORT, PLAYER_SORT, SHOT_SORT, Field, KnownColors, Part, Tables, Theory, space_of
from .speech import Speech
from .witness import Play, Script

PERVERSE = float(np.log(0.01))


class Rules(NamedTuple):
    """A theory as a model sees it. Its flags are by colour, in order of appearance, and colour 0 is the avatar's."""

    theory: Theory
    tables: Tables  # what it was drawn from
    known: KnownColors

    def has_class(self, name: str) -> Any:
        space, (colors, _, _), known = space_of(self.known.vocabulary), self.theory, self.known
        plain, avatar = (
            _named(name, [cls.name for cls in classes], space.vocabulary.classes)[colors[:, entry]]
            for classes, entry in ((space.classes, Field.CLASS), (space.avatars, Field.AVATAR_CLASS))
        )
        return known.seen & jnp.where(known.controlled, avatar, plain)

    def has_rule(self, effect: str) -> Any:
        """By actor and partner. The last partner is the edge."""
        space, effects = space_of(self.known.vocabulary), self.theory.rules[..., Part.EFFECT]
        named = _named(effect, [option.effect.name for option in space.options], space.vocabulary.effects)
        return (named[effects] & (effects > 0)).any(-1)

    @property
    def must_go(self) -> Any:
        return (self.theory.colors[:, Field.WIN] != 0) & ~self.known.controlled

    @property
    def must_stay(self) -> Any:
        return (self.theory.colors[:, Field.LOSS] != 0) & ~self.known.controlled


def _named(name: str, names: list[str], catalogue: Any) -> jax.Array:
    if name not in catalogue:
        raise InputError(f"unknown name {name!r}; expected one of {', '.join(dict.fromkeys(names))}")
    return jnp.array([own == name for own in names])


class _Choice(CategoricalProbs):
    """Thousands of entries share one table, so its logarithm is taken first."""

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return jnp.take_along_axis(jnp.log(self.probs), value[..., None], -1, mode="clip")[..., 0]


@gen
def _line(probabilities: jax.Array) -> jax.Array:
    return sample("values", _Choice(probabilities))


def _lines(address: str, exists: Any, probabilities: jax.Array) -> jax.Array:
    """One line wherever `exists`, and zeros elsewhere. The lines share a table, or have one each."""
    axis = 0 if probabilities.ndim == 3 else None
    return call(address, Vmap(Mask(_line), in_axes=(0, axis)), exists.ravel(), probabilities)


def sorts_of(behaviour: Any, known: KnownColors, xp: Any = jnp) -> Any:
    space = space_of(known.vocabulary)
    shoots = xp.array([space.traits(cls).shoots for cls in space.avatars])[behaviour[0, Field.AVATAR_CLASS]]
    is_shot = shoots & (xp.arange(known.capacity) == behaviour[0, Field.STYPE])
    by_class = xp.array(space.sorts)[behaviour[:, Field.CLASS]]
    return xp.where(known.controlled, PLAYER_SORT, xp.where(is_shot, SHOT_SORT, by_class))


@gen
def theory_prior(prior: Prior | Tables, known: KnownColors) -> Rules:
    """A colour's line is drawn once it is seen, and a pair's rules once they come close or advice pairs them."""
    tables = prior.tables(space_of(known.vocabulary), known.capacity) if isinstance(prior, Prior) else prior
    color, pair, clock, contacts, stakes, _ = map(jnp.asarray, tables)
    behaviour = _lines("colors", known.seen, color[: Field.WIN])
    sorts = sorts_of(behaviour, known)
    roles = _lines("stakes", known.seen, stakes[sorts])
    # People are seldom asked to be rid of their own shots, or of what they must keep.
    factor("sense", PERVERSE * ((roles[:, 0] != 0) & ((roles[:, 1] != 0) | (sorts == SHOT_SORT))).sum())
    by_pair = contacts[sorts[:, None], jnp.append(sorts, EDGE_SORT)]
    effects = _lines("effects", known.met, by_pair.reshape(-1, 1, pair.shape[-1]))
    details = _lines("details", known.met, pair.reshape(-1, pair.shape[-1])[1:])
    rules = jnp.hstack([effects, details]).reshape(*known.met.shape, *pair.shape[:-1])
    return Rules(
        Theory(jnp.hstack([behaviour, roles]), rules, sample("clock", Categorical(clock))), tables, known
    )


class Evidence(NamedTuple):
    """All that a player has seen and been told."""

    known: KnownColors
    experience: Any  # an `Experience`, or a `Script` to simulate
    told: Assertions
    speech: Speech | None = None  # if a language model scores the messages, `told` only guides the moves


@gen
def play_and_advice(rules: Rules, evidence: Evidence) -> None:
    """Given a `Script` for the experience, it runs forward: it plays that, and a teacher raises some of `told`."""
    known, experience, told, speech = evidence
    if isinstance(experience, Script):
        sample("experience", Play(rules.theory, known, experience))
        sample("advice", Told(rules.theory, told))
        return
    observe("experience", Play(rules.theory, known), experience)
    if speech is None:
        observe("advice", Told(rules.theory), told)
        return
    for number, message in enumerate(speech.speaker.messages):
        observe(f"advice/{number}", speech.said(message, rules.theory, known), message)


@gen
def game_model(prior: Tables | GenerativeFunction, evidence: Evidence) -> Rules:
    """The prior may be a model of the user's, which takes the known colours and calls `theory_prior`."""
    if isinstance(prior, GenerativeFunction):
        rules = call("theory", prior, evidence.known)
    else:
        rules = call("theory", theory_prior, prior, evidence.known)
    call("seen", play_and_advice, rules, evidence)
    return rules


def address_of_theory(trace: Trace) -> str:
    """Where a model called `theory_prior`, as a prefix."""
    found = [a.removesuffix(_MARK) for a in trace.addresses if a == _MARK or a.endswith(f"/{_MARK}")]
    if len(found) != 1:
        raise InputError(
            f"the model calls theory_prior {len(found)} times; call it once, or name its address"
        )
    return found[0]


_MARK = "stakes/values"


def as_choices(theory: Theory, known: KnownColors, prefix: str = "theory/") -> dict[str, Any]:
    """The choices at which `theory_prior` makes this theory."""
    rules, met = theory.rules.reshape(known.met.size, -1), known.met.ravel()
    return {
        f"{prefix}colors/values": Partial(theory.colors[:, : Field.WIN], known.seen),
        f"{prefix}stakes/values": Partial(theory.colors[:, Field.WIN :], known.seen),
        f"{prefix}effects/values": Partial(rules[:, :1], met),
        f"{prefix}details/values": Partial(rules[:, 1:], met),
        f"{prefix}clock": theory.clock,
    }
