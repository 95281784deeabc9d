"""What a theory means: as rules for the engine, as outcomes of counts and time, and as a `Game`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..engine import dice
from ..engine.rules import EDGE_KIND, UNLIMITED, Endings, Interactions, Kinds, Rules
from ..engine.scalar import on_cpu
from ..engine.world import LOST, PLAYING, WON
from ..syntax.game import (
    AVATARS,
    CELL,
    EDGE,
    FLIERS,
    MAX_RESOURCES,
    MAX_TYPES,
    MOVERS,
    NEEDS_PARTNER,
    NEEDS_STYPE,
    RESOURCE_EFFECTS,
    SPAWNERS,
    Class,
    Direction,
    Effect,
    Ending,
    Game,
    Rule,
    SpriteType,
)
from . import space
from .space import ALONE, JOINTLY, Clock, Field, Part, Theory


class Cast(NamedTuple):
    """What has been seen of each colour, whatever the theory."""

    seen: Any
    controlled: Any
    slot: Any  # the order in which the avatar first held this colour, or -1
    met: Any  # [actor, partner]: whether the two have been close enough to touch; the edge comes last


def _among(values: jax.Array, options: Sequence[int]) -> jax.Array:
    return (sum(1 << option for option in options) >> values) & 1 == 1


def _lookup(table: np.ndarray, index: jax.Array) -> jax.Array:
    return jnp.asarray(table, jnp.int32).at[index].get(mode="clip")


def rules_of_theory(theory: Theory, cast: Cast) -> Rules:
    """The engine's form of a theory. It has no endings: `outcome` judges those on observed counts."""
    kinds = _kinds(theory.colors, cast)
    padded = [jnp.pad(column, (0, MAX_TYPES - len(column))) for column in kinds[:-1]]
    order = jnp.concatenate([kinds.update_order, jnp.arange(len(cast.seen), MAX_TYPES)])
    return Rules(
        Kinds._make([*padded, order]),
        _interactions(theory.rules, kinds.cls, cast),
        Endings(*jnp.zeros((len(Endings._fields), 1), jnp.int32)),
    )


def _kinds(colors: jax.Array, cast: Cast) -> Kinds:
    cls = jnp.where(
        cast.controlled, Class.MovingAvatar + colors[:, Field.AVATAR_CLASS], colors[:, Field.CLASS]
    )
    cls = jnp.where(cast.seen, cls, Class.Immovable)
    before = np.tri(len(cls), k=-1, dtype=bool)
    unheld = (cls == Class.ResourcePack) & (cast.slot < 0)
    resource = jnp.where(cast.slot >= 0, cast.slot, cast.slot.max() + 1 + (before & unheld).sum(1))
    cls = jnp.where(unheld & (resource >= MAX_RESOURCES), Class.Immovable, cls)
    # Of the still classes only a Passive has a pace of its own, for when it is pushed.
    paced = (cls == Class.Passive) | (cls >= Class.SpawnPoint)
    cooldown = _lookup(space.COOLDOWNS, paced * colors[:, Field.COOLDOWN])
    # The avatar moves first and Chasers last, so that they aim at where their targets have just gone.
    rank = (1 - cast.controlled + (cls == Class.Chaser)) * len(cls) + np.arange(len(cls))
    place = (rank[:, None] > rank).sum(1)

    def read(field: Field, *classes: int) -> jax.Array:
        """Zero where the class has no use for it, so that theories that mean the same give equal rules."""
        return jnp.where(_among(cls, classes), colors[:, field], 0)

    total, limit = read(Field.TOTAL, *SPAWNERS), read(Field.LIMIT, Class.Flicker, Class.ResourcePack)
    return Kinds(
        cls=cls,
        step=_lookup(space.STEPS, read(Field.SPEED, Class.Passive, *MOVERS, *AVATARS)),
        cooldown=jnp.where((cooldown == 1) & ~_among(cls, SPAWNERS), 0, cooldown),
        spawn_cooldown=cooldown,
        orientation=_lookup(space.ORIENTATIONS, read(Field.ORIENTATION, *FLIERS, Class.ShootAvatar)),
        stype=read(Field.STYPE, *NEEDS_STYPE),
        threshold=_lookup(
            np.array([dice.threshold(rate) for rate in space.RATES]), read(Field.RATE, *SPAWNERS)
        ),
        total=jnp.where(total > 0, total, UNLIMITED),
        limit=jnp.where(limit > 0, limit, UNLIMITED),
        singleton=colors[:, Field.SINGLETON],
        fleeing=read(Field.FLEEING, Class.Chaser),
        resource=resource,
        update_order=((place == np.arange(len(cls))[:, None]) * np.arange(len(cls))).sum(1),
    )


def _interactions(rules: jax.Array, cls: jax.Array, cast: Cast) -> Interactions:
    actor, partner, _ = np.indices(rules.shape[:3])
    at_edge = partner == len(cls)
    effect, target = rules[..., Part.EFFECT], rules[..., Part.TARGET]
    is_portal = jnp.append(cls == Class.Portal, False)[:, None]
    idle = (at_edge & _among(effect, NEEDS_PARTNER)) | ((effect == Effect.teleportToExit) & ~is_portal)
    effect = jnp.where(idle | ~cast.met[..., None], Effect.nothing, effect)
    # With no such resource, or no such colour to become, all that is left of the effect is the death.
    bits = 1 << jnp.arange(len(cls))
    is_seen, is_resource = (
        (bits * flag).sum() >> target & 1 == 1 for flag in (cast.seen, cls == Class.ResourcePack)
    )
    plain = ((effect == Effect.transformTo) & ~is_seen) | (_among(effect, RESOURCE_EFFECTS) & ~is_resource)
    effect = jnp.where(plain, Effect.killSprite, effect)
    target = jnp.where(effect >= Effect.transformTo, target, 0)
    reward = jnp.where(effect >= Effect.killSprite, rules[..., Part.REWARD], 0)
    effect = in_file_order(effect)
    return Interactions(
        in_file_order(actor),
        in_file_order(np.where(at_edge, EDGE_KIND, partner)),
        effect,
        in_file_order(target),
        amount=(effect == Effect.addResource) * 1 - (effect == Effect.removeResource),
        score=_lookup(space.REWARDS, in_file_order(reward)),
    )


def in_file_order(table: Any) -> Any:
    """Rules go by partner, and the avatar is colour 0, so that a push passes down a chain from the avatar."""
    return table.transpose(1, 0, 2).ravel()


def time_limit(clock: Any) -> Any:
    limit = 100 * clock[Clock.HUNDREDS] + clock[Clock.UNITS]
    return limit + (limit == 0)


def outcome(theory: Theory, cast: Cast, present: jax.Array, time: jax.Array) -> jax.Array:
    """PLAYING, WON or LOST, for each mask of the colours present and its frame number."""
    bits = 1 << jnp.arange(len(cast.seen))

    def all_gone(members: jax.Array) -> jax.Array:
        mask = (bits * members).sum()
        return (mask != 0) & (present & mask == 0)

    def ends(field: Field, timed: int) -> jax.Array:
        role = jnp.where(cast.seen & ~cast.controlled, theory.colors[:, field], space.NEVER)
        by_time = (theory.clock[Clock.OUTCOME] == timed) & (time >= time_limit(theory.clock))
        return all_gone(role == JOINTLY) | (~present & (bits * (role == ALONE)).sum() != 0) | by_time

    won, lost = (
        ends(Field.WIN, space.TIME_WINS),
        ends(Field.LOSS, space.TIME_LOSES) | all_gone(cast.controlled),
    )
    return jnp.where(
        won & (~lost | (theory.clock[Clock.WIN_FIRST] == 1)), WON, jnp.where(lost, LOST, PLAYING)
    )


_decode = on_cpu(jax.jit(rules_of_theory))


def decoded(theory: Theory, cast: Cast) -> Rules:
    """`rules_of_theory`, in NumPy arrays."""
    return jax.tree.map(np.asarray, _decode(theory, cast))


def game_of_theory(theory: Theory, cast: Cast, colors: Sequence[str]) -> Game:
    """The theory as a game without levels. Each type is named after its colour."""
    kinds, table, _ = decoded(theory, cast)
    # "floor" and "EOS" mean something in a game file.
    names = [re.sub(r"^(floor|eos)$", r"\1_", color.lower()) for color in colors]
    rules = [
        Rule(
            names[actor],
            EDGE if partner == EDGE_KIND else names[partner],
            Effect(effect),
            names[target] if effect >= Effect.transformTo else None,
            amount,
            score,
        )
        for actor, partner, effect, target, amount, score in np.stack(table, 1)[table.effect > 0].tolist()
    ]
    pushed = {
        name for rule in rules if rule.effect == Effect.bounceForward for name in (rule.actor, rule.partner)
    }
    types = [
        _sprite_type(Kinds(*(int(column[kind]) for column in kinds)), names, kind, colors[kind], pushed)
        for kind in kinds.update_order
        if kind < len(colors)
    ]
    portals = {sprite.name for sprite in types if sprite.cls == Class.Portal}
    rules = [rule for rule in rules if rule.effect != Effect.teleportToExit or rule.partner in portals]
    if any(sprite.stype == _UNSEEN.name for sprite in types):
        types.append(_UNSEEN)
    return Game("inferred", tuple(types), tuple(rules), _endings(theory, cast, names))


_UNSEEN = SpriteType("unseen_shot", Class.Flicker, "UNSEEN_SHOT", limit=1)
# What a class comes to if the colour that it shoots, spawns, chases or leads to has never been seen.
_WITHOUT_STYPE = {
    Class.ShootAvatar: Class.MovingAvatar,
    Class.SpawnPoint: Class.Immovable,
    Class.Bomber: Class.Missile,
    Class.Chaser: Class.RandomNPC,
    Class.Portal: Class.Immovable,
}


def _sprite_type(entry: Kinds, names: list[str], kind: int, color: str, pushed: set[str]) -> SpriteType:
    cls, name = Class(entry.cls), names[kind]
    stype = names[entry.stype] if entry.stype < len(names) else _UNSEEN.name
    if stype == _UNSEEN.name:
        cls = _WITHOUT_STYPE.get(cls, cls)
    if cls == Class.Flicker and entry.limit == UNLIMITED:
        cls = Class.Immovable
    if cls in (Class.Immovable, Class.Passive):
        cls = Class.Passive if name in pushed else Class.Immovable
    sprite = SpriteType(name, cls, color, stype=stype if cls in NEEDS_STYPE else None)
    sprite = replace(
        sprite, singleton=bool(entry.singleton), fleeing=cls == Class.Chaser and entry.fleeing == 1
    )
    moves = cls in MOVERS or cls >= Class.MovingAvatar or name in pushed
    sprite = replace(sprite, step=entry.step if moves else CELL, cooldown=entry.cooldown if moves else 0)
    if cls in (*FLIERS, Class.ShootAvatar):
        sprite = replace(sprite, orientation=Direction(entry.orientation))
    if cls in (Class.Flicker, Class.ResourcePack) and entry.limit != UNLIMITED:
        sprite = replace(sprite, limit=entry.limit)
    if cls in SPAWNERS:
        sprite = replace(
            sprite,
            cooldown=entry.spawn_cooldown,
            spawn_cooldown=entry.spawn_cooldown,
            prob=round(entry.threshold / 2**dice.BITS, 4),
            total=None if entry.total == UNLIMITED else entry.total,
        )
    return sprite


def _endings(theory: Theory, cast: Cast, names: list[str]) -> tuple[Ending, ...]:
    def endings(field: Field, timed: int, win: bool) -> list[Ending]:
        role = {name: theory.colors[k, field] for k, name in enumerate(names) if not cast.controlled[k]}
        groups = [tuple(name for name in role if role[name] == JOINTLY)]
        groups += [(name,) for name in role if role[name] == ALONE]
        lines = [Ending(group, 0, win) for group in groups if group]
        return lines + [Ending((), int(time_limit(theory.clock)), win)] * int(
            theory.clock[Clock.OUTCOME] == timed
        )

    avatars = tuple(name for k, name in enumerate(names) if cast.controlled[k])
    wins = endings(Field.WIN, space.TIME_WINS, True)
    losses = [Ending(avatars, 0, False), *endings(Field.LOSS, space.TIME_LOSES, False)]
    return tuple(wins + losses if theory.clock[Clock.WIN_FIRST] else losses + wins)
