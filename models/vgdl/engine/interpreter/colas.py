"""A frame in the engine of Colas et al."""

from ...rules.grid import VECTORS
from ...syntax.game import EDGE, Game, Rule
from .common import Interpreter, Point, Sprite

_STEERING = ("bounceForward", "reverseDirection", "turnAround")


def _chain(sprite: Sprite, links: int) -> list[Sprite]:
    """This sprite, its pusher, the pusher's pusher, ..."""
    return [sprite, *(_chain(sprite.pusher, links - 1) if links and sprite.pusher else ())]


def _origin(sprite: Sprite) -> Point:
    return _chain(sprite, 3)[-1].movement


class ColasInterpreter(Interpreter):
    cell, least_held = 100, 0

    def __init__(self, game: Game, level: int, seed: int = 0) -> None:
        super().__init__(game, level, seed)
        self.births: list[tuple[str, Point]] = []
        self.gifts: list[tuple[Sprite, str, int]] = []
        blocking = [rule for rule in game.rules if rule.effect == "stepBack"]
        steering = [rule for rule in game.rules if rule.effect in _STEERING]
        others = [rule for rule in game.rules if rule.effect not in ("stepBack", *_STEERING)]
        self.passes = blocking + steering + blocking + others

    def play_frame(self, action: int) -> None:
        for sprite in [sprite for group in self.sprites.values() for sprite in group]:
            self.update(sprite, action)
        for rule in self.passes:
            (self.apply_at_edge if rule.partner == EDGE else self.apply_to_overlaps)(rule)
        for name, group in self.sprites.items():
            self.sprites[name] = [s for s in group if not s.doomed and not self.outside(s, self.cell - 1)]
        for birth in self.births:
            self.create(*birth)
        for gift in self.gifts:
            self.change_held(*gift)
        self.births, self.gifts = [], []
        if avatar := self.oldest_avatar():
            self.held = dict(avatar.held)
        self.check_endings(self.game.endings, wages=False)

    def bear(self, name: str, pos: Point) -> None:
        self.births.append((name, pos))

    def give(self, sprite: Sprite, resource: str, amount: int) -> None:
        self.gifts.append((sprite, resource, amount))

    def distance(self, dx: int, dy: int) -> int:
        return abs(dx) + abs(dy)

    def move(self, sprite: Sprite, vector: Point) -> None:
        if sprite.timer >= sprite.type.cooldown:
            self.shift(sprite, vector, sprite.type)
            sprite.timer = 0

    def update(self, sprite: Sprite, action: int) -> None:
        kind = sprite.type
        sprite.pusher, sprite.prev = None, sprite.pos
        sprite.timer += kind.cls != "SpawnPoint"
        sprite.age += 1
        self.obey(sprite, action)
        if sprite.timer >= kind.cooldown and (direction := self.heading(sprite, action)) is not None:
            self.move(sprite, VECTORS[direction])
        if kind.cls in ("Flicker", "OrientedFlicker"):
            sprite.doomed = sprite.age >= (kind.limit or 0) + (kind.cls == "OrientedFlicker")
        if kind.cls in ("SpawnPoint", "Bomber") and kind.stype:
            if self.time % kind.spawn_cooldown == 0 and self.draw_birth(sprite):
                self.bear(kind.stype, sprite.pos)
                sprite.spawned += 1
            sprite.doomed = kind.total is not None and sprite.spawned >= kind.total

    def apply_to_overlaps(self, rule: Rule) -> None:
        actors, partners = self.sprites[rule.actor], self.sprites[rule.partner]
        actors_outside = len(actors) <= len(partners)
        outer, inner = (actors, partners) if actors_outside else (partners, actors)
        for one in outer:
            for other in self.overlapping(one, inner):
                actor, partner = (one, other) if actors_outside else (other, one)
                if not actor.doomed:
                    self.apply(rule, actor, partner)

    def apply_at_edge(self, rule: Rule) -> None:
        for actor in reversed(self.sprites[rule.actor]):
            if self.outside(actor):
                self.apply(rule, actor, None)
                actor.doomed |= self.outside(actor)

    def apply(self, rule: Rule, actor: Sprite, partner: Sprite | None) -> None:
        self.add_score(rule.score)
        match rule.effect:
            case "stepBack":
                mover = actor if actor.pos != actor.prev else partner
                if mover and not actor.doomed and not (partner and partner.doomed):
                    for sprite in _chain(mover, 6):
                        sprite.pos = sprite.prev
            case "bounceForward" if partner:
                pushed, pusher = (actor, partner) if any(_origin(partner)) else (partner, actor)
                self.move(pushed, _origin(pusher))
                pushed.pusher = pusher
            case "reverseDirection":
                actor.pos = actor.prev
                actor.direction ^= 1
            case "turnAround":
                actor.pos, actor.timer = (actor.prev[0], actor.prev[1] + self.cell), 0
                actor.direction ^= 1
            case "teleportToExit" if partner:
                self.teleport(actor, partner)
                actor.timer = 0
            case "transformTo" if rule.product:
                actor.doomed = True
                self.bear(rule.product, actor.pos)
            case _:
                super().apply(rule, actor, partner)
