"""A frame in the engine of Tsividis et al."""

from ...rules.grid import VECTORS, Action, Direction
from ...syntax.game import EDGE, Ending, Game, Rule
from .common import AVATARS, ORIENTED, Interpreter, Point, Sprite

_KILLING = (
    "killSprite",
    "killIfHasLess",
    "killIfOtherHasMore",
    "collectResource",
    "addResource",
    "removeResource",
)


def _rank(rule: Rule) -> int:
    if rule.effect in ("changeScore", "changeResource"):
        return 2 if (rule.amount or rule.score) > 0 else 3
    if rule.effect in ("stepBack", "bounceForward"):
        return 5
    return 1 if rule.effect == "nothing" else 4 if rule.effect in _KILLING else 6


class EmpaInterpreter(Interpreter):
    cell, least_held = 30, -1

    def __init__(self, game: Game, level: int, seed: int = 0) -> None:
        super().__init__(game, level, seed)
        self.rules = sorted((game.rules[line] for line in dict.fromkeys(game.lines())), key=_rank)
        self.endings = sorted(game.endings, key=self.ending_rank)
        self.lists: dict[str, list[Sprite]] = {}
        self.out: set[Sprite] = set()
        self.groups: list[set[Sprite]] = []

    def ending_rank(self, ending: Ending) -> int:
        if ending.termination != "SpriteCounter":
            return 2
        return int(ending.win or any(self.game[name].cls not in AVATARS for name in ending.types))

    def play_frame(self, action: int) -> None:
        for kind in sorted(self.game.types, key=lambda kind: kind.cls in AVATARS):
            if kind.cls not in AVATARS or action != Action.NOOP:
                for sprite in list(self.sprites[kind.name]):
                    self.update(sprite, action)
        self.out = {sprite for group in self.sprites.values() for sprite in group if sprite.doomed}
        self.lists, self.groups = {}, []
        done: set[tuple[Sprite, Sprite]] = set()
        while met := self.play_round(done):
            done |= met
        holder = self.oldest_avatar()
        for name, group in self.sprites.items():
            self.sprites[name] = [sprite for sprite in group if not sprite.doomed]
        if holder := self.oldest_avatar() or holder:
            self.held = dict(holder.held)
        self.check_endings(self.endings, wages=True)

    def bear(self, name: str, pos: Point) -> None:
        self.create(name, pos)

    def give(self, sprite: Sprite, resource: str, amount: int) -> None:
        self.change_held(sprite, resource, amount)

    def counts(self, sprite: Sprite) -> bool:
        return not sprite.doomed

    def distance(self, dx: int, dy: int) -> int:
        return dx * dx + dy * dy

    def is_due(self, sprite: Sprite, early: bool) -> bool:
        return (sprite.timer + early) % (sprite.type.cooldown or 1) == 0

    def update(self, sprite: Sprite, action: int) -> None:
        kind = sprite.type
        sprite.timer += 1
        sprite.age += 1
        if kind.cls != "SpawnPoint":
            sprite.prev = sprite.pos
        self.obey(sprite, action)
        due = self.is_due(sprite, early=kind.cls not in ("RandomNPC", "Bomber"))
        if due and (direction := self.heading(sprite, action)) is not None:
            self.shift(sprite, VECTORS[direction], kind)
        if kind.cls in ("Flicker", "OrientedFlicker"):
            sprite.doomed = sprite.age > (kind.limit or 0)
        if kind.cls in ("SpawnPoint", "Bomber") and kind.stype:
            sprite.doomed = kind.total is not None and sprite.spawned >= kind.total
            on_beat = self.time % kind.spawn_cooldown == (3 if kind.spawn_cooldown >= 11 else 0)
            if not sprite.doomed and on_beat and self.draw_birth(sprite):
                self.create(kind.stype, sprite.pos)
                sprite.spawned += 1

    def listed(self, name: str) -> list[Sprite]:
        if name not in self.lists:
            self.lists[name] = self.named(name)
        return self.lists[name]

    def list_afresh(self, sprite: Sprite) -> None:
        for name in (sprite.type.name, *sprite.type.parents):
            self.lists.pop(name, None)

    def play_round(self, done: set[tuple[Sprite, Sprite]]) -> set[tuple[Sprite, Sprite]]:
        """Returns the pairs that met."""
        met = set()
        for rule in self.rules:
            actors, partners = map(self.listed, rule.written or (rule.actor, rule.partner))
            few, many = sorted((actors, partners), key=len)
            if rule.partner != EDGE and not any(self.overlapping(sprite, many) for sprite in few):
                continue
            for actor in actors:
                if rule.partner == EDGE and self.outside(actor):
                    self.apply(rule, actor, None)
                for partner in self.overlapping(actor, partners):
                    if actor not in self.out and partner not in self.out and (actor, partner) not in done:
                        met.add((actor, partner))
                        self.apply(rule, actor, partner)
        return met

    def apply(self, rule: Rule, actor: Sprite, partner: Sprite | None) -> None:
        self.add_score(rule.score)
        match rule.effect:
            case "stepBack":
                for sprite in {actor}.union(*(group for group in self.groups if actor in group)):
                    sprite.pos = sprite.prev
            case "bounceForward" if partner:
                if self.is_due(actor, early=True):
                    self.shift(actor, partner.movement, actor.type)
                self.groups = [group | {actor} if partner in group else group for group in self.groups]
                self.groups.append({actor, partner})
                self.list_afresh(actor)
            case "reverseDirection":
                actor.direction ^= 1
            case "turnAround":
                actor.pos, actor.timer = actor.prev, (actor.type.cooldown or 1) - 1
                self.shift(actor, VECTORS[Direction.DOWN], actor.type)
                actor.direction ^= 1
                self.list_afresh(actor)
            case "teleportToExit" if partner:
                self.teleport(actor, partner)
            case "transformTo" if rule.product:
                heir = self.create(rule.product, actor.pos)
                if heir and actor.type.cls in ORIENTED and heir.type.cls in ORIENTED:
                    heir.direction, heir.held = actor.direction, dict(actor.held)
                actor.doomed = True
                self.out.add(actor)
            case _:
                super().apply(rule, actor, partner)
