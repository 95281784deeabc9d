"""Proposals that rewrite one rule of a theory, aimed at the events that the theory fails to explain.

A move picks an *edit* (which entries) and a place (which colours), and draws new values from the guide. It
then swaps them with the old ones, which is its own inverse.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Categorical

from ppl import Trace, gen, sample
from ppl.inference import accept, involutive_mh

from ..syntax.game import Class
from .likelihood import Hypothesis
from .meaning import Cast
from .model import as_choices, game_model
from .space import ALONE, RULES_PER_PAIR, Clock, Field, Part, Prior, Theory

PAIR, COLOR, ENDING, ALL_ENDINGS = range(4)  # what kind of place an edit applies to
FOCUS = 4.0  # the odds that a move goes to a known fault and not to just anywhere

_BEHAVIOUR = [field for field in Field if field not in (Field.WIN, Field.LOSS)]
_ROLES = [Field.WIN, Field.LOSS]


class Edit(NamedTuple):
    """Masks of the entries that a move redraws, for the colours `a` and `b` of its place."""

    place: Any
    weight: Any
    lines: Any  # the fields of a, then of b
    rules: Any  # a's rules with b, then b's with a
    clock: Any
    roles: Any  # WIN and LOSS, of every colour at once


def _edit(
    place: int,
    weight: float,
    a: Any = (),
    b: Any = (),
    rules: Any = np.s_[:0],
    clock: Any = (),
    roles: Any = (),
) -> Edit:
    lines, pair = np.zeros((2, len(Field)), bool), np.zeros((2, RULES_PER_PAIR, len(Part)), bool)
    lines[0, list(a)] = lines[1, list(b)] = pair[rules] = True
    return Edit(place, weight, lines, pair, np.isin(np.arange(len(Clock)), clock), np.isin(_ROLES, roles))


ONE_RULE = [_edit(PAIR, 8, rules=np.s_[0, 0]), _edit(PAIR, 1.5, rules=np.s_[0, 1])]
WHOLE_PAIR = [_edit(PAIR, 4, rules=np.s_[:])]
_EDITS = [
    *ONE_RULE,
    _edit(PAIR, 1, rules=np.s_[0, :, Part.TARGET]),
    _edit(PAIR, 1.5, rules=np.s_[0, :, Part.REWARD]),
    *WHOLE_PAIR,
    # A push, a portal or a resource shows only once the rule and the class agree.
    _edit(PAIR, 1.5, a=[Field.CLASS, Field.SPEED, Field.COOLDOWN], rules=np.s_[0, 0]),
    _edit(PAIR, 1, a=[Field.SPEED, Field.COOLDOWN], rules=np.s_[:]),
    _edit(PAIR, 3, b=[Field.CLASS, Field.STYPE], rules=np.s_[0, 0]),
    _edit(COLOR, 6, a=_BEHAVIOUR),
    _edit(COLOR, 2, a=[Field.CLASS, Field.AVATAR_CLASS, Field.STYPE, Field.FLEEING]),
    _edit(COLOR, 1, a=[Field.COOLDOWN, Field.RATE]),
    *(_edit(COLOR, 0.4, a=[field]) for field in _BEHAVIOUR),
    _edit(ENDING, 1, a=_ROLES),
    *(_edit(ENDING, 0.4, a=[role], b=[role]) for role in _ROLES),
    # Rival accounts of a win may share no colour, and nothing halfway between them explains it.
    *(_edit(ALL_ENDINGS, 0.5, roles=[role]) for role in _ROLES),
    *(_edit(ALL_ENDINGS, 0.4, roles=[role], clock=list(Clock)) for role in _ROLES),
    _edit(ALL_ENDINGS, 0.5, clock=list(Clock)),
]
EDITS = Edit(*(np.array(column) for column in zip(*_EDITS, strict=True)))


class Aim(NamedTuple):
    """What moves propose, and where. It may follow experience, but not the particle that is moved."""

    guide: Theory
    edits: Any  # a weight for each
    pairs: Any  # [actor, partner]: whose rules may be rewritten


def aim_anywhere(guide: Theory) -> Aim:
    return Aim(guide, EDITS.weight.astype(np.float32), np.ones(guide.rules.shape[:2], bool))


def aim_at_endings(guide: Theory) -> Aim:
    aim = aim_anywhere(guide)
    return aim._replace(edits=aim.edits * (EDITS.place >= ENDING))


def aims_at_pairs(prior: Prior, pairs: np.ndarray, among: list[Edit]) -> Iterator[Aim]:
    """One for each row of actor and partner, which makes one of these edits with values from the prior."""
    capacity = prior.pair.shape[-1]
    unguided = Theory(
        jnp.broadcast_to(prior.color, (capacity, *prior.color.shape)),
        jnp.broadcast_to(prior.pair, (capacity, capacity + 1, *prior.pair.shape)),
        jnp.asarray(prior.clock),
    )
    edits = np.array([any(edit is wanted for wanted in among) for edit in _EDITS], np.float32)
    for actor, partner in pairs:
        yield Aim(unguided, edits, np.outer(np.arange(capacity) == actor, np.arange(capacity + 1) == partner))


def _places(hypothesis: Hypothesis, cast: Cast, aim: Aim) -> jax.Array:
    """For each kind of place, a weight for each pair of colours. Their sum is 1, plus FOCUS if any is at fault."""
    fit, capacity, allowed = hypothesis.fit, len(cast.seen), cast.met & aim.pairs
    each = np.arange(capacity)
    blamed = ((fit.mistaken[:, None] >> each) & 1).any(0) & cast.seen
    suspects = (fit.suspects[:capacity, None] >> each) & 1 == 1
    pairs = jnp.concatenate([suspects | suspects.T, blamed[:, None]], 1) & allowed
    alone = np.arange(capacity + 1) == 0
    # A random walk explains any path, so it is never at fault, yet it may be a poor account of a chase.
    wanders = hypothesis.theory.colors[:, Field.CLASS] >= Class.RandomNPC
    colors = (cast.seen * (1 + 2 * wanders))[:, None] * alone
    counted = hypothesis.theory.colors[:, _ROLES].any(1) + 5 * (1 - aim.guide.colors[:, _ROLES, 0]).sum(1)
    counted *= cast.seen
    endings = jnp.stack([counted[:, None] * jnp.append(counted, 0), np.outer(each == 0, alone)])
    anywhere = jnp.stack([allowed, colors, *endings]).astype(jnp.float32)
    miscast = (blamed | fit.miscast)[:, None] & alone
    at_fault = jnp.stack([pairs, miscast, *endings * (fit.wrong_endings > 0)])

    def normalised(weights: jax.Array) -> jax.Array:
        return weights / jnp.maximum(weights.sum((1, 2), keepdims=True), 1e-9)

    return normalised(anywhere) + FOCUS * normalised(at_fault.astype(jnp.float32))


def _both_ways(theory: Theory, a: Any, b: Any) -> tuple[jax.Array, jax.Array]:
    other = jnp.minimum(b, len(theory.colors) - 1)
    return (
        jnp.stack([theory.colors[a], theory.colors[other]]),
        jnp.stack([theory.rules[a, b], theory.rules[other, a]]),
    )


@gen
def rewrite(trace: Trace, aim: Aim) -> None:
    guide, places = aim.guide, _places(trace.retval, trace.args[1], aim)
    edit = sample("edit", Categorical(aim.edits * places.sum((1, 2))[EDITS.place]))
    place = sample("place", Categorical(places[jnp.asarray(EDITS.place)[edit]].ravel()))
    lines, rules = _both_ways(guide, *jnp.divmod(place, places.shape[2]))
    sample("lines", Categorical(lines))
    sample("rules", Categorical(rules))
    sample("clock", Categorical(guide.clock))
    sample("roles", Categorical(guide.colors[:, Field.WIN :, : ALONE + 1]))


def swap(trace: Trace, move: Trace) -> tuple[dict[str, Any], dict[str, Any]]:
    theory, cast = trace.retval.theory, trace.args[1]
    capacity = len(cast.seen)
    edit = Edit(*(jnp.asarray(column)[move["edit"]] for column in EDITS))
    a, b = jnp.divmod(move["place"], capacity + 1)
    has_other = jnp.stack([True, (b != a) & (b < capacity)])
    lines_mask, rules_mask = edit.lines & has_other[:, None], edit.rules & has_other[:, None, None]
    old_lines, old_rules = _both_ways(theory, a, b)
    actor, partner = np.arange(capacity)[:, None, None, None], np.arange(capacity + 1)[:, None, None]
    roles_mask, old_roles = cast.seen[:, None] & edit.roles, theory.colors[:, Field.WIN :]
    colors = theory.colors.at[:, Field.WIN :].set(jnp.where(roles_mask, move["roles"], old_roles))
    rules = theory.rules
    for side, (one, other) in enumerate([(a, b), (b, a)]):
        colors = jnp.where((actor[..., 0, 0] == one) & lines_mask[side], move["lines"][side], colors)
        rules = jnp.where((actor == one) & (partner == other) & rules_mask[side], move["rules"][side], rules)
    new = Theory(colors, rules, jnp.where(edit.clock, move["clock"], theory.clock))
    return as_choices(new, cast), {
        "edit": move["edit"],
        "place": move["place"],
        "lines": jnp.where(lines_mask, old_lines, move["lines"]),
        "rules": jnp.where(rules_mask, old_rules, move["rules"]),
        "clock": jnp.where(edit.clock, theory.clock, move["clock"]),
        "roles": jnp.where(roles_mask, old_roles, move["roles"]),
    }


def _as_rival(trace: Trace) -> Trace:
    """The same trace, whose updates reuse its own scoring."""
    prior, cast, experience, testimony = trace.args
    return trace.replace(args=(prior, cast, replace(experience, rival=trace.retval), testimony))


def hastings_move(aim: Aim, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    new, accepted = involutive_mh(key, game_model, _as_rival(trace), rewrite, swap, (aim,), jacobian=False)
    return new.replace(args=trace.args), accepted


def uncorrected_move(aim: Aim, key: jax.Array, trace: Trace) -> tuple[Trace, jax.Array]:
    """The paper's move: accepted on the ratio of posteriors alone, so it leans towards what the guide likes."""
    proposal_key, update_key, accept_key = jax.random.split(key, 3)
    changes, _ = swap(trace, rewrite.simulate(proposal_key, (trace, aim)))
    new, weight, _ = game_model.update(update_key, _as_rival(trace), changes)
    return accept(accept_key, trace, new.replace(args=trace.args), weight)
