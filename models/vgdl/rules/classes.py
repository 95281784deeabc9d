"""The sprite classes: what each does by itself, before any rule."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp

from ..native.scalar import Scalar, i32
from .catalogue import built_in
from .dialects import EMPA
from .grid import ARROWS, Action
from .handles import Sprite
from .parameters import (
    AVATAR_COOLDOWN,
    BEAT,
    CHILD,
    COOLDOWN,
    FLEEING,
    LIMIT,
    ORIENTATION,
    PERIODS,
    PROB,
    SPAWN_COOLDOWN,
    SPEED,
    TARGET,
    TOTAL,
    Form,
    Parameter,
)
from .records import SpriteClass

Fields = dict[str, Any]
PACE = SPEED, COOLDOWN

# Things that stand still.

IMMOVABLE = built_in(
    SpriteClass("Immovable", says="{name} stays still", manual="Nothing, unless pushed", weight=4)
)
PASSIVE = built_in(
    replace(IMMOVABLE, name="Passive", says="{name} stays still unless pushed", parameters=PACE, weight=1)
)
RESOURCE_PACK = built_in(
    SpriteClass(
        "ResourcePack",
        says="{name} is a resource{cap}",
        manual="Can be held, up to `limit`",
        parameters=(LIMIT,),
        holdable=True,
        differs={EMPA: {"weight": 0}},
    )
)
built_in(replace(RESOURCE_PACK, name="Resource", dialects=(EMPA,), differs={}))
built_in(replace(IMMOVABLE, name="VGDLSprite", dialects=(EMPA,), weight=0))

SPARE_EXIT = Parameter("otherwise", "spare_stype", Form.TARGET)
PORTAL = built_in(
    SpriteClass(
        "Portal",
        says="{name} is a portal to {stype}",
        manual="Leads to a random sprite of `stype`",
        parameters=(TARGET,),
        otherwise="Immovable",
        differs={
            EMPA: {
                "parameters": (TARGET, SPARE_EXIT),
                "complete": lambda given: {"spare_stype": "goal"} | given,
            }
        },
    )
)


def fade(sprite: Sprite, grace: int = 0) -> None:
    sprite.when(sprite.age >= sprite[LIMIT] + grace)(sprite.kill)


FLICKER = built_in(
    SpriteClass(
        "Flicker",
        says="{name} lasts {limit} frames",
        manual="Vanishes after `limit` frames",
        parameters=(replace(LIMIT, key="total", entry=None), LIMIT),  # Colas et al. call it `total`
        act=fade,
        otherwise="Immovable",
        complete=lambda given: given | {"limit": given.get("limit") or 1},
        differs={
            EMPA: {
                "parameters": (LIMIT,),
                "act": partial(fade, grace=1),
                "complete": lambda given: {"limit": 20} | given,
            }
        },
    )
)
built_in(
    replace(
        FLICKER.in_dialect(EMPA),
        name="OrientedFlicker",
        parameters=(LIMIT, ORIENTATION),
        weight=0,
        dialects=(EMPA,),
        differs={},
    )
)

# Spawners and movers.


def _breed(sprite: Sprite) -> None:
    world = sprite.world

    def add_child() -> None:
        sprite.create(sprite[CHILD])
        world.spawned[sprite.row] += 1

    on_beat = world.dialect.on_beat(world.time.value, sprite[SPAWN_COOLDOWN])
    sprite.when(on_beat)(lambda: sprite.when(sprite.may_spawn())(add_child))


def _is_spent(sprite: Sprite) -> Scalar:
    return sprite.world.spawned[sprite.row] >= sprite[TOTAL]


def spawn(sprite: Sprite) -> None:
    _breed(sprite)
    sprite.when(_is_spent(sprite))(sprite.kill)


def spawn_and_linger(sprite: Sprite) -> None:
    """It goes in the frame after its last child."""
    spent = _is_spent(sprite)
    sprite.when(spent)(sprite.kill)
    sprite.when(~spent)(lambda: _breed(sprite))


def _own_beat(given: Fields) -> Fields:
    return given | {"spawn_cooldown": given.get("spawn_cooldown") or 1, "total": given.get("total") or None}


def _shared_beat(given: Fields, still: bool) -> Fields:
    """The cooldown is the beat, unless another is given."""
    cooldown = given.get("cooldown") or 1
    beat = given.get("spawn_cooldown") or cooldown
    return _own_beat(given) | {"cooldown": beat if still else cooldown, "spawn_cooldown": beat}


_BREEDING = CHILD, PROB, TOTAL
_ONE_PERIOD = replace(COOLDOWN, values=PERIODS), SPAWN_COOLDOWN
built_in(
    SpriteClass(
        "SpawnPoint",
        says="{name} makes {births}",
        manual="Creates `stype`, and vanishes after `total`",
        parameters=(*_BREEDING, *_ONE_PERIOD),
        act=spawn,
        ticks=False,
        otherwise="Immovable",
        complete=partial(_shared_beat, still=True),
        differs={
            EMPA: {"parameters": (*_BREEDING, SPAWN_COOLDOWN), "act": spawn_and_linger, "complete": _own_beat}
        },
    )
)


def fly(sprite: Sprite) -> None:
    sprite.when(sprite.is_due)(lambda: sprite.walk(sprite.direction))


MISSILE = built_in(
    SpriteClass(
        "Missile",
        says="{name} flies straight{pace}",
        manual="Flies straight",
        parameters=(*PACE, ORIENTATION),
        move=fly,
        head_start=1,
    )
)
built_in(
    SpriteClass(
        "Bomber",
        says="{name} flies straight{pace}, and drops {births}",
        manual="A `Missile` and a `SpawnPoint`",
        parameters=(SPEED, ORIENTATION, *_BREEDING, *_ONE_PERIOD),
        move=fly,
        act=spawn,
        otherwise="Missile",
        complete=partial(_shared_beat, still=False),
        differs={
            EMPA: {
                "parameters": (*PACE, ORIENTATION, *_BREEDING, BEAT),
                "act": spawn_and_linger,
                "complete": _own_beat,
            }
        },
    )
)


def wander(sprite: Sprite) -> None:
    sprite.when(sprite.is_due)(lambda: sprite.walk(sprite.random_direction()))


RANDOM_NPC = built_in(
    SpriteClass(
        "RandomNPC",
        says="{name} wanders{pace}",
        manual="Moves in a random direction",
        parameters=PACE,
        move=wander,
    )
)


def chase(sprite: Sprite, measure: Callable[[Scalar, Scalar], Scalar]) -> None:
    """Each of the nearest targets votes for the directions that lead towards it, or for the others if it flees."""

    def tally(dx: Scalar, dy: Scalar, so_far: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        (least, *counts), distance = so_far, measure(dx, dy)

        def count_it() -> tuple[Scalar, ...]:
            sides = zip(counts, (True, dy < 0, dy > 0, dx < 0, dx > 0), strict=True)
            return distance, *(jnp.where(distance < least, 0, count) + i32(flag) for count, flag in sides)

        return sprite.world.memory.choose(distance <= least, count_it, so_far)

    @sprite.when(sprite.is_due)
    def _() -> None:
        _, nearest, *towards = sprite.fold_targets(tally, (2**31 - 1, 0, 0, 0, 0, 0))
        votes = [jnp.where(sprite[FLEEING] != 0, nearest - count, count) for count in towards]
        aimless = i32(sum(votes) == 0)
        sprite.walk(sprite.random_direction([count + aimless for count in votes]))


CHASER = built_in(
    SpriteClass(
        "Chaser",
        says="{name} {chases} {stype}{pace}",
        manual="Moves towards the nearest `stype`, or away",
        parameters=(*PACE, TARGET, FLEEING),
        move=partial(chase, measure=lambda dx, dy: jnp.abs(dx) + jnp.abs(dy)),
        head_start=1,
        otherwise="RandomNPC",
        differs={EMPA: {"move": partial(chase, measure=lambda dx, dy: dx * dx + dy * dy)}},
    )
)
built_in(
    replace(
        CHASER,
        name="Fleeing",
        manual="Moves away from the nearest `stype`",
        complete=lambda given: {"fleeing": True} | given,
        weight=0,
        dialects=(EMPA,),
    )
)
built_in(
    SpriteClass(
        "AStarChaser",
        says="{name} finds its way to {stype}",
        manual="May be declared, but not played",
        parameters=(TARGET,),
        runs=False,
        weight=0,
        dialects=(EMPA,),
    )
)

# Avatars.

_STEERING = SPEED, AVATAR_COOLDOWN


def steer(avatar: Sprite) -> None:
    key = avatar.key

    @avatar.when((key != Action.NOOP) & (key != Action.SHOOT))
    def _() -> None:
        avatar.direction = key - Action.UP
        fly(avatar)


def shoot(avatar: Sprite, ahead: bool) -> None:
    avatar.when(avatar.key == Action.SHOOT)(lambda: avatar.shoot(avatar[CHILD], ahead))


MOVING_AVATAR = built_in(
    SpriteClass(
        "MovingAvatar",
        says="you are {name}, and move with the arrow keys",
        manual="Follows the arrow keys",
        parameters=_STEERING,
        keys=ARROWS,
        move=steer,
        head_start=1,
    )
)
built_in(
    replace(
        MOVING_AVATAR,
        name="ShootAvatar",
        says="you are {name}, move with the arrow keys, and shoot {stype} ahead",
        manual="Follows the arrow keys, and shoots `stype` ahead",
        parameters=(*_STEERING, ORIENTATION, CHILD),
        keys=(*ARROWS, Action.SHOOT),
        act=partial(shoot, ahead=True),
        otherwise="MovingAvatar",
    )
)
built_in(
    replace(
        MOVING_AVATAR,
        name="FlakAvatar",
        says="you are {name}, move left and right, and shoot {stype}",
        manual="Moves sideways, and shoots `stype` from where it is",
        parameters=(*_STEERING, CHILD),
        keys=(Action.LEFT, Action.RIGHT, Action.SHOOT),
        act=partial(shoot, ahead=False),
    )
)
built_in(
    replace(
        MOVING_AVATAR,
        name="HorizontalAvatar",
        says="you are {name}, and move left and right",
        manual="Moves sideways",
        keys=(Action.LEFT, Action.RIGHT),
        dialects=(EMPA,),
    )
)
