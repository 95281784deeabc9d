"""Made-up games for the speaker to talk about in training.

The prior over theories seldom makes a game that anyone would design. These are put together from motifs, so
that the listener also learns what goes with what: a thing worth shooting often has to go, say.
"""

from random import Random

from ...syntax.colors import PALETTE
from ...syntax.game import Game, Rule, SpriteType, counter, timeout

_AMOUNTS = {"addResource": 1, "removeResource": -1}


class _Draft:
    def __init__(self, rng: Random) -> None:
        self.rng, self.spare = rng, rng.sample(list(PALETTE), len(PALETTE))
        self.types: list[SpriteType] = []
        self.rules: list[Rule] = []
        self.goals: list[str] = []
        self.wards: list[str] = []
        self.shot = self.new("Missile") if self.chance(0.4) else None
        self.you = self.new("ShootAvatar" if self.shot else "MovingAvatar", self.shot)
        self.rule(self.you, self.new(), "stepBack")

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def new(self, cls: str = "Immovable", stype: str | None = None) -> str:
        color = self.spare.pop()
        self.types.append(SpriteType(color, cls, color, stype=stype))
        return color

    def rule(self, actor: str, partner: str, effect: str = "killSprite", to: str | None = None) -> None:
        product, resource = (to, None) if effect == "transformTo" else (None, to)
        self.rules.append(Rule(actor, partner, effect, product, resource, _AMOUNTS.get(effect, 0)))

    def several(self) -> range:
        return range(self.rng.choice((1, 1, 2, 2, 3)))

    def mover(self) -> str:
        cls = self.rng.choice(("Missile", "RandomNPC", "Chaser"))
        return self.new(cls, self.you if cls == "Chaser" else None)

    def hazard(self, still: float = 0.5) -> str:
        name = self.new() if self.chance(still) else self.mover()
        self.rule(self.you, name)
        return name

    def hazards(self) -> None:
        for _ in self.several():
            name = self.hazard()
            if self.chance(0.15):
                self.new("SpawnPoint", name)

    def prize(self, counts: float = 0.3) -> None:
        name = self.new()
        self.rule(name, self.you)
        self.goals += [name] * self.chance(counts)

    def portals(self) -> None:
        for _ in range(self.rng.choice((1, 2))):
            self.rule(self.you, self.new("Portal", self.new()), "teleportToExit")

    def lock(self) -> None:
        key, door = self.new("ResourcePack"), self.new()
        self.rule(key, self.you, "addResource", key)
        self.rule(self.you, door, "killIfHasLess", key)
        self.rule(door, self.you, "removeResource", key)

    def boxes(self) -> None:
        box = self.new("Passive")
        self.rule(box, self.you, "bounceForward")
        for _ in range(self.rng.choice((1, 1, 2))):
            use = self.rng.randrange(4)
            other = self.hazard(1) if use < 2 and self.chance(0.7) else self.new()
            if use < 2:
                self.rule(other, box, "bounceForward" if use else "killSprite")
            elif use == 2:
                self.rule(box, other, "transformTo", self.new())
            else:
                self.rule(box, other)
                if self.chance(0.5):
                    self.rule(other, box)
                self.goals.append(box if self.chance(0.8) else other)

    def ally(self) -> None:
        prey = self.hazard()
        self.rule(prey, self.new("Chaser", prey))

    def switch(self) -> None:
        for _ in range(self.rng.choice((1, 2))):
            self.rule(self.new(), self.you, "transformTo", self.new())

    def enemies(self) -> None:
        counts = self.chance(0.75)
        for _ in self.several():
            name = self.new("Bomber", self.hazard(0)) if self.chance(0.3) else self.mover()
            self.rule(name, self.shot or self.you)
            if self.shot and self.chance(0.7):
                self.rule(self.you, name)
            self.goals += [name, *([self.new("SpawnPoint", name)] if self.chance(0.3) else [])] * counts

    def siege(self) -> None:
        ward, ruin = self.new(), self.new() if self.chance(0.5) else None
        self.wards.append(ward)
        if ruin:
            self.rule(ruin, self.rng.choice((self.you, self.shot or self.you)), "transformTo", ward)
        for _ in range(self.rng.choice((1, 2))):
            raider = self.new("Chaser", ward)
            self.rule(ward, raider, "transformTo" if ruin else "killSprite", ruin)
            if self.chance(0.3):
                self.rule(raider, ward)
            if self.chance(0.75):
                self.rule(raider, self.shot or self.you)
                self.goals.append(raider)
            elif self.chance(0.8):
                self.rule(self.you, raider)


def made_up_game(rng: Random) -> Game:
    draft = _Draft(rng)
    motifs = [draft.hazards, draft.hazards, draft.prize, draft.portals, draft.lock, draft.boxes, draft.boxes]
    motifs += [draft.ally, draft.switch]
    if draft.shot:
        rng.choice((draft.enemies, draft.siege))()
    for motif in rng.sample(motifs, rng.choice((0, 1) if draft.shot else (1, 2, 3))):
        motif()
    if not draft.goals and draft.chance(0.3 if draft.shot else 0.85):
        draft.prize(counts=1)
    endings = [counter((name,), False) for name in (draft.you, *draft.wards)]
    endings.append(counter(tuple(draft.goals), True) if draft.goals else timeout(500, True))
    return Game("made up", tuple(draft.types), tuple(draft.rules), tuple(endings))
