"""What the two dialects share. Positions here are in the dialect's own pixels."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ppl.errors import InputError

from ...rules.grid import CELL, VECTORS, Action, Direction
from ...syntax.game import MAX_SPRITES, Ending, Game, Rule, SpriteType, points
from .. import dice

Point = tuple[int, int]

MAX_HELD = 1_000_000_000
ROUNDING = 1e-3  # keeps a slanted move of a whole number of pixels from being truncated to one less
STILL = ("Immovable", "Passive", "ResourcePack", "Resource", "Portal", "VGDLSprite")
ORIENTED = ("Missile", "Bomber", "OrientedFlicker", "ShootAvatar")
SIDEWAYS = ("FlakAvatar", "HorizontalAvatar")
AVATARS = ("MovingAvatar", "ShootAvatar", *SIDEWAYS)


@dataclass(eq=False)
class Sprite:
    type: SpriteType
    serial: int
    pos: Point
    prev: Point
    direction: int
    timer: int = 0
    age: int = 0
    spawned: int = 0
    held: dict[str, int] = field(default_factory=dict)
    pusher: "Sprite | None" = None
    pulled_at: int = 0
    doomed: bool = False

    @property
    def movement(self) -> Point:
        return self.pos[0] - self.prev[0], self.pos[1] - self.prev[1]


class Interpreter:
    """One episode of one level."""

    cell: int
    least_held: int
    most_sprites = MAX_SPRITES

    def __init__(self, game: Game, level: int, seed: int = 0) -> None:
        self.game, self.seed = game, seed % 2**32
        self.width, self.height = game.shape(level)
        self.sprites: dict[str, list[Sprite]] = {sprite.name: [] for sprite in game.types}
        self.family = functools.cache(game.family)
        self.time = self.created = 0
        self.score: float = 0
        self.won = self.lost = False
        self.held: dict[str, int] = {}
        for name, x, y in game.placements(level):
            self.create(name, (x // CELL * self.cell, y // CELL * self.cell))

    def step(self, action: int) -> None:
        if not (self.won or self.lost):
            self.time += 1
            self.play_frame(action)

    def play_frame(self, action: int) -> None:
        raise NotImplementedError

    def bear(self, name: str, pos: Point) -> None:
        raise NotImplementedError

    def give(self, sprite: Sprite, resource: str, amount: int) -> None:
        raise NotImplementedError

    def frame(self) -> dict[str, Any]:
        """The state, in the form that `replay` gives."""
        return {
            "sprites": {
                name: sorted([round(along / self.cell, 2) for along in s.pos] for s in group)
                for name, group in self.sprites.items()
            },
            "resources": {name: self.held.get(name, 0) for name in self.game.resources},
            "score": self.score,
            "won": self.won,
            "lost": self.lost,
        }

    # Chance. A test may answer these from a recording.

    def roll(self, sprite: Sprite, purpose: int) -> int:
        return dice.roll(self.seed, self.time, sprite.serial, purpose)

    def draw_direction(self, sprite: Sprite, options: list[int]) -> int:
        return sorted(options)[self.roll(sprite, dice.MOVE) % len(options)]

    def draw_birth(self, sprite: Sprite) -> bool:
        return self.roll(sprite, dice.SPAWN) < dice.threshold(sprite.type.prob)

    def draw_exit(self, sprite: Sprite, exits: list[Sprite]) -> Point:
        return min(exits, key=lambda other: self.roll(sprite, dice.EXIT + other.serial)).pos

    # Sprites.

    def named(self, name: str | None) -> list[Sprite]:
        return [sprite for kin in self.family(name) for sprite in self.sprites[kin]]

    def counts(self, sprite: Sprite) -> bool:
        """For a singleton, and as a Chaser's target."""
        return True

    def create(self, name: str, pos: Point) -> Sprite | None:
        kind = self.game[name]
        if kind.singleton and any(map(self.counts, self.sprites[name])):
            return None
        if sum(map(len, self.sprites.values())) == self.most_sprites:
            raise InputError(f"{self.game.name}: more sprites than the limit of {self.most_sprites:,}")
        self.sprites[name].append(Sprite(kind, self.created, pos, pos, kind.orientation))
        self.created += 1
        return self.sprites[name][-1]

    def overlapping(self, sprite: Sprite, others: list[Sprite]) -> list[Sprite]:
        (x, y), cell = sprite.pos, self.cell
        left, top, right, bottom = x - cell, y - cell, x + cell, y + cell
        return [s for s in others if left < s.pos[0] < right and top < s.pos[1] < bottom and s is not sprite]

    def outside(self, sprite: Sprite, margin: int = 0) -> bool:
        x, y = sprite.pos
        right, bottom = self.cell * (self.width - 1), self.cell * (self.height - 1)
        return not (-margin <= x <= right + margin and -margin <= y <= bottom + margin)

    def shift(self, sprite: Sprite, vector: Point, pace: SpriteType) -> None:
        """By the step of `pace`, and to the right if the vector is zero."""
        vector = vector if any(vector) else VECTORS[Direction.RIGHT]
        scale = round(pace.step * self.cell / CELL) / math.hypot(*vector)
        dx, dy = (int(d * scale + math.copysign(ROUNDING, d)) for d in vector)
        sprite.pos = (sprite.pos[0] + dx, sprite.pos[1] + dy)

    def distance(self, dx: int, dy: int) -> int:
        raise NotImplementedError

    def heading(self, sprite: Sprite, action: int) -> int | None:
        """The way that a sprite goes when it is due, if any."""
        match sprite.type.cls:
            case "Missile" | "Bomber":
                return sprite.direction
            case "RandomNPC":
                return self.draw_direction(sprite, list(Direction))
            case "Chaser" | "Fleeing":
                return self.draw_direction(sprite, self.chase_options(sprite) or list(Direction))
            case cls if cls in AVATARS:
                return sprite.direction if self.steers(sprite, action) else None
            case cls if cls in (*STILL, "SpawnPoint", "Flicker", "OrientedFlicker"):
                return None
        raise InputError(f"the plain interpreter does not know the class {sprite.type.cls}")

    def steers(self, sprite: Sprite, action: int) -> bool:
        first = Action.LEFT if sprite.type.cls in SIDEWAYS else Action.UP
        return sprite.type.cls in AVATARS and first <= action <= Action.RIGHT

    def obey(self, sprite: Sprite, action: int) -> None:
        """An avatar turns or shoots."""
        kind = sprite.type
        if self.steers(sprite, action):
            sprite.direction = action - Action.UP
        elif action == Action.SHOOT and kind.cls == "FlakAvatar" and kind.stype:
            self.create(kind.stype, sprite.pos)
        elif action == Action.SHOOT and kind.cls == "ShootAvatar" and kind.stype:
            dx, dy = VECTORS[sprite.direction]
            shot = self.create(kind.stype, (sprite.pos[0] + dx * self.cell, sprite.pos[1] + dy * self.cell))
            if shot and shot.type.cls in ORIENTED:
                shot.direction = sprite.direction

    def chase_options(self, sprite: Sprite) -> list[int]:
        """The directions that a Chaser draws from, with repeats."""
        x, y = sprite.pos
        offsets = [(t.pos[0] - x, t.pos[1] - y) for t in self.named(sprite.type.stype) if self.counts(t)]
        least = min((self.distance(*offset) for offset in offsets), default=0)
        return [
            direction
            for dx, dy in offsets
            if self.distance(dx, dy) == least
            for direction, (ux, uy) in enumerate(VECTORS)
            if (self.distance(dx - ux, dy - uy) > least) == sprite.type.fleeing
        ]

    # Rules.

    def add_score(self, score: float) -> None:
        self.score = points(self.score + score)

    def change_held(self, sprite: Sprite, resource: str, amount: int) -> None:
        cap = self.game[resource].limit
        held = sprite.held.get(resource, 0) + amount
        sprite.held[resource] = max(self.least_held, min(held, MAX_HELD if cap is None else cap))

    def teleport(self, actor: Sprite, portal: Sprite) -> None:
        if exits := self.named(portal.type.stype) or self.named(portal.type.spare_stype):
            actor.pos = self.draw_exit(actor, exits)

    def wrap(self, actor: Sprite) -> None:
        if actor.type.cls in ORIENTED:
            (x, y), right, bottom = actor.pos, (self.width - 1) * self.cell, (self.height - 1) * self.cell
            actor.pos = ((x, bottom), (x, 0), (right, y), (0, y))[actor.direction]
        actor.timer = 0

    def apply(self, rule: Rule, actor: Sprite, partner: Sprite | None) -> None:
        """The effects that are the same in both dialects."""
        resource = rule.resource or ""
        match rule.effect:
            case "nothing" | "changeScore":
                pass
            case "killSprite":
                actor.doomed = True
            case "killIfHasLess":
                actor.doomed |= actor.held.get(resource, 0) <= rule.amount
            case "killIfOtherHasMore" if partner:
                actor.doomed |= partner.held.get(resource, 0) >= rule.amount
            case "killIfFromAbove" if partner:
                actor.doomed |= partner.prev[1] < actor.prev[1] and partner.movement[1] > 0
            case "addResource" | "removeResource" if partner:
                actor.doomed = True
                self.give(partner, resource, rule.amount)
            case "collectResource" if partner:
                actor.doomed = True
                if actor.type.name in self.game.resources:
                    self.give(partner, actor.type.name, 1)
            case "changeResource":
                self.give(actor, resource, rule.amount)
            case "spawnIfHasMore" if rule.product:
                if actor.held.get(resource, 0) >= rule.amount:
                    self.bear(rule.product, actor.pos)
            case "cloneSprite":
                self.bear(actor.type.name, actor.pos)
            case "undoAll":
                for sprite in (sprite for group in self.sprites.values() for sprite in group):
                    sprite.pos = sprite.prev
            case "wrapAround":
                self.wrap(actor)
            case "pullWithIt" if partner:
                if actor.pulled_at != self.time:
                    self.shift(actor, partner.movement, partner.type)
                actor.pulled_at = self.time
            case _:
                raise InputError(f"the plain interpreter does not know the effect {rule.effect}")

    def oldest_avatar(self) -> Sprite | None:
        avatars = (s for kind in self.game.types if kind.cls in AVATARS for s in self.sprites[kind.name])
        return min(avatars, key=lambda avatar: avatar.serial, default=None)

    def holds(self, ending: Ending) -> bool:
        count = sum(len(self.sprites[name]) for name in ending.types)
        if ending.termination == "Timeout":
            return self.time >= ending.limit
        return count <= ending.limit if ending.termination == "SpriteCounter" else count == ending.limit

    def check_endings(self, endings: Iterable[Ending], wages: bool) -> None:
        """With `wages`, a Timeout pays whenever it does not hold."""
        for ending in endings:
            holds = self.holds(ending)
            if holds != (wages and ending.termination == "Timeout"):
                self.add_score(ending.score)
            if holds:
                self.won, self.lost = ending.win, not ending.win
                return
