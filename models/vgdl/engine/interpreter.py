"""The executable specification: VGDL in plain Python, written to be read. The jitted engine must agree."""

import math
from dataclasses import dataclass, field
from typing import Any

from ppl.errors import InputError

from ..syntax.game import (
    AVATARS,
    CELL,
    EDGE,
    FLIERS,
    MAX_SPRITES,
    SHOOTERS,
    SPAWNERS,
    VECTORS,
    Action,
    Class,
    Effect,
    Game,
    Rule,
    SpriteType,
)
from . import dice

Point = tuple[int, int]

MAX_HELD = 1_000_000_000
ROUNDING = 1e-3  # keeps a slanted push of a whole number of hundredths from being truncated to one less
_STEERING = (Effect.bounceForward, Effect.reverseDirection, Effect.turnAround)


@dataclass(eq=False)
class Sprite:
    type: SpriteType
    serial: int
    pos: Point
    prev: Point
    direction: int
    wait: int = 0
    count: int = 0
    held: dict[str, int] = field(default_factory=dict)
    pusher: "Sprite | None" = None
    doomed: bool = False

    def overlaps(self, other: "Sprite") -> bool:
        return abs(self.pos[0] - other.pos[0]) < CELL and abs(self.pos[1] - other.pos[1]) < CELL

    def move(self, dx: float, dy: float) -> None:
        if self.wait >= self.type.cooldown:
            x, y = (int(d * self.type.step + math.copysign(ROUNDING, d)) for d in (dx, dy))
            self.pos = (self.pos[0] + x, self.pos[1] + y)
            self.wait = 0

    def chain(self, links: int) -> list["Sprite"]:
        """This sprite, its pusher, the pusher's pusher, ..."""
        chain = [self]
        while len(chain) <= links and (pusher := chain[-1].pusher):
            chain.append(pusher)
        return chain

    def undo(self) -> None:
        for sprite in self.chain(6):
            sprite.pos = sprite.prev

    def origin(self) -> Point:
        first = self.chain(3)[-1]
        return first.pos[0] - first.prev[0], first.pos[1] - first.prev[1]


class Interpreter:
    """One episode of one level."""

    def __init__(self, game: Game, level: int, seed: int = 0) -> None:
        self.game, self.seed = game, seed % 2**32
        self.width, self.height = game.shape(level)
        self.sprites: dict[str, list[Sprite]] = {sprite.name: [] for sprite in game.types}
        self.time = self.score = self.created = 0
        self.won = self.lost = False
        self.held: dict[str, int] = {}
        self.births: list[tuple[str, Point]] = []
        self.gifts: list[tuple[Sprite, str, int]] = []
        blocking = [rule for rule in game.rules if rule.effect == Effect.stepBack]
        steering = [rule for rule in game.rules if rule.effect in _STEERING]
        others = [rule for rule in game.rules if rule.effect not in (Effect.stepBack, *_STEERING)]
        self.passes = blocking + steering + blocking + others
        for name, x, y in game.placements(level):
            self.create(name, (x, y))

    def step(self, action: int) -> None:
        if self.won or self.lost:
            return
        self.time += 1
        for sprite in [sprite for group in self.sprites.values() for sprite in group]:
            self.update(sprite, action)
        for rule in self.passes:
            if rule.partner == EDGE:
                self.apply_at_edge(rule)
            else:
                self.apply_to_overlaps(rule)
        self.remove_doomed()
        self.create_queued()
        self.change_resources()
        self.check_endings()

    def frame(self) -> dict[str, Any]:
        """The state, in the form that `replay` gives."""
        return {
            "sprites": {
                name: sorted([s.pos[0] / CELL, s.pos[1] / CELL] for s in group)
                for name, group in self.sprites.items()
            },
            "resources": {name: self.held.get(name, 0) for name in self.game.resources},
            "score": self.score,
            "won": self.won,
            "lost": self.lost,
        }

    def roll(self, sprite: Sprite, purpose: int) -> int:
        return dice.roll(self.seed, self.time, sprite.serial, purpose)

    def create(self, name: str, pos: Point) -> Sprite | None:
        kind = self.game[name]
        if kind.singleton and self.sprites[name]:
            return None
        self.sprites[name].append(Sprite(kind, self.created, pos, pos, kind.orientation))
        self.created += 1
        return self.sprites[name][-1]

    def update(self, sprite: Sprite, action: int) -> None:
        kind = sprite.type
        sprite.pusher, sprite.prev = None, sprite.pos
        if kind.cls != Class.SpawnPoint:
            sprite.wait += 1
        if kind.cls in AVATARS:
            self.obey(sprite, action)
        elif kind.cls in FLIERS:
            sprite.move(*VECTORS[sprite.direction])
        elif kind.cls in (Class.RandomNPC, Class.Chaser):
            options = sorted(self.chase_options(sprite)) or [0, 1, 2, 3]
            sprite.move(*VECTORS[options[self.roll(sprite, dice.MOVE) % len(options)]])
        elif kind.cls == Class.Flicker:
            sprite.count += 1
            sprite.doomed = sprite.count >= (kind.limit or 1)
        if kind.cls in SPAWNERS and kind.stype:
            due = self.time % kind.spawn_cooldown == 0
            if due and self.roll(sprite, dice.SPAWN) < dice.threshold(kind.prob):
                self.births.append((kind.stype, sprite.pos))
                sprite.count += 1
            sprite.doomed = kind.total is not None and sprite.count >= kind.total

    def obey(self, avatar: Sprite, action: int) -> None:
        kind = avatar.type
        arrows = (
            (Action.LEFT, Action.RIGHT) if kind.cls == Class.FlakAvatar else range(Action.UP, Action.SHOOT)
        )
        if action in arrows:
            avatar.direction = action - Action.UP
            avatar.move(*VECTORS[avatar.direction])
        elif action == Action.SHOOT and kind.cls in SHOOTERS and kind.stype:
            dx, dy = VECTORS[avatar.direction] if kind.cls == Class.ShootAvatar else (0, 0)
            shot = self.create(kind.stype, (avatar.pos[0] + dx * CELL, avatar.pos[1] + dy * CELL))
            if shot and kind.cls == Class.ShootAvatar and shot.type.cls in FLIERS:
                shot.direction = avatar.direction

    def chase_options(self, sprite: Sprite) -> list[int]:
        """The directions that a Chaser draws from, with repeats."""
        if sprite.type.cls != Class.Chaser or not sprite.type.stype:
            return []
        x, y = sprite.pos
        offsets = [(t.pos[0] - x, t.pos[1] - y) for t in self.sprites[sprite.type.stype]]
        least = min((abs(dx) + abs(dy) for dx, dy in offsets), default=0)
        return [
            direction
            for dx, dy in offsets
            if abs(dx) + abs(dy) == least
            for direction, (ux, uy) in enumerate(VECTORS)
            if (abs(dx - ux) + abs(dy - uy) > least) == sprite.type.fleeing
        ]

    def apply_to_overlaps(self, rule: Rule) -> None:
        actors, partners = self.sprites[rule.actor], self.sprites[rule.partner]
        actors_outside = len(actors) <= len(partners)
        outer, inner = (actors, partners) if actors_outside else (partners, actors)
        for one in outer:
            for other in [other for other in inner if other is not one and other.overlaps(one)]:
                actor, partner = (one, other) if actors_outside else (other, one)
                if not actor.doomed:
                    self.apply(rule, actor, partner)

    def outside(self, sprite: Sprite, margin: int = 0) -> bool:
        x, y = sprite.pos
        right, bottom = CELL * (self.width - 1), CELL * (self.height - 1)
        return not (-margin <= x <= right + margin and -margin <= y <= bottom + margin)

    def apply_at_edge(self, rule: Rule) -> None:
        for actor in reversed(self.sprites[rule.actor]):
            if self.outside(actor):
                self.apply(rule, actor, None)
                actor.doomed |= self.outside(actor)

    def apply(self, rule: Rule, actor: Sprite, partner: Sprite | None) -> None:
        self.score += rule.score
        match rule.effect:
            case Effect.stepBack if not actor.doomed and not (partner and partner.doomed):
                if actor.pos != actor.prev:
                    actor.undo()
                elif partner:
                    partner.undo()
            case Effect.bounceForward if partner:
                pushed, pusher = (actor, partner) if partner.origin() != (0, 0) else (partner, actor)
                dx, dy = pusher.origin()
                length = math.hypot(dx, dy)
                pushed.move(*((dx / length, dy / length) if length else (1, 0)))
                pushed.pusher = pusher
            case Effect.reverseDirection:
                actor.pos = actor.prev
                actor.direction ^= 1
            case Effect.turnAround:
                actor.pos, actor.wait = (actor.prev[0], actor.prev[1] + CELL), 0
                actor.direction ^= 1
            case Effect.teleportToExit if partner and partner.type.stype:
                exits = self.sprites[partner.type.stype]
                chosen = min(exits, key=lambda e: self.roll(actor, dice.EXIT + e.serial), default=actor)
                actor.pos, actor.wait = chosen.pos, 0
            case Effect.killSprite:
                actor.doomed = True
            case Effect.transformTo if rule.target:
                actor.doomed = True
                self.births.append((rule.target, actor.pos))
            case Effect.addResource | Effect.removeResource if partner and rule.target:
                actor.doomed = True
                self.gifts.append((partner, rule.target, rule.amount))
            case Effect.killIfHasLess if rule.target:
                actor.doomed |= actor.held.get(rule.target, 0) <= rule.amount

    def remove_doomed(self) -> None:
        for name, group in self.sprites.items():
            self.sprites[name] = [s for s in group if not s.doomed and not self.outside(s, CELL - 1)]

    def create_queued(self) -> None:
        for name, pos in self.births:
            self.create(name, pos)
        self.births.clear()
        if sum(map(len, self.sprites.values())) > MAX_SPRITES:
            raise InputError(f"{self.game.name}: more sprites than the limit of {MAX_SPRITES:,}")

    def change_resources(self) -> None:
        for sprite, resource, amount in self.gifts:
            cap = self.game[resource].limit
            held = sprite.held.get(resource, 0) + amount
            sprite.held[resource] = max(0, min(held, MAX_HELD if cap is None else cap))
        self.gifts.clear()
        avatars = [s for kind in self.game.types if kind.cls in AVATARS for s in self.sprites[kind.name]]
        if avatars:
            self.held = dict(min(avatars, key=lambda avatar: avatar.serial).held)

    def check_endings(self) -> None:
        for ending in self.game.endings:
            count = sum(len(self.sprites[name]) for name in ending.types)
            if not ending.types:
                holds = self.time >= ending.limit
            else:
                holds = count == ending.limit if ending.exactly else count <= ending.limit
            if holds:
                self.score += ending.score
                self.won, self.lost = ending.win, not ending.win
                return
