"""A VGDL game as plain data. Nested types are already flattened, and every type has its own colour."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

CELL = 100  # positions are integers, in hundredths of a cell
FRAMES_PER_SECOND = 20  # when a game is played in real time
EDGE = "EOS"  # the partner in a rule about leaving the board
NOOP_FRAMES = 2  # pressing no key takes this long, at most

MAX_TYPES = 32
MAX_RESOURCES = 4
MAX_RULES = 1024
MAX_ENDINGS = 128
MAX_SIDE = 128
MAX_SPRITES = 8000
MAX_SPEED = 10


class Action(IntEnum):
    NOOP = 0
    UP = 1
    DOWN = 2
    LEFT = 3
    RIGHT = 4
    SHOOT = 5


class Direction(IntEnum):
    """In the order of the arrow keys, so that `direction ^ 1` is the opposite one."""

    UP = 0
    DOWN = 1
    LEFT = 2
    RIGHT = 3


VECTORS = ((0, -1), (0, 1), (-1, 0), (1, 0))


class Class(IntEnum):
    Immovable = 0
    Passive = 1
    ResourcePack = 2
    Portal = 3
    Flicker = 4
    SpawnPoint = 5
    Missile = 6
    Bomber = 7
    RandomNPC = 8
    Chaser = 9
    MovingAvatar = 10
    ShootAvatar = 11
    FlakAvatar = 12


class Effect(IntEnum):
    nothing = 0
    stepBack = 1
    bounceForward = 2
    reverseDirection = 3
    turnAround = 4
    teleportToExit = 5
    killSprite = 6
    transformTo = 7
    addResource = 8
    removeResource = 9
    killIfHasLess = 10


AVATARS = (Class.MovingAvatar, Class.ShootAvatar, Class.FlakAvatar)
SHOOTERS = (Class.ShootAvatar, Class.FlakAvatar)
SPAWNERS = (Class.SpawnPoint, Class.Bomber)
FLIERS = (Class.Missile, Class.Bomber)
MOVERS = (*FLIERS, Class.RandomNPC, Class.Chaser)
NEEDS_STYPE = (*SHOOTERS, *SPAWNERS, Class.Chaser, Class.Portal)

RESOURCE_EFFECTS = (Effect.addResource, Effect.removeResource, Effect.killIfHasLess)
REMOVING_EFFECTS = (Effect.killSprite, Effect.transformTo, *RESOURCE_EFFECTS)
NEEDS_PARTNER = (Effect.bounceForward, Effect.teleportToExit, Effect.addResource, Effect.removeResource)
DEFAULT_AMOUNTS = {Effect.addResource: 1, Effect.removeResource: -1, Effect.killIfHasLess: 1}


@dataclass(frozen=True)
class SpriteType:
    name: str
    cls: Class
    color: str
    step: int = CELL  # hundredths of a cell per move
    cooldown: int = 0
    spawn_cooldown: int = 1
    orientation: Direction = Direction.RIGHT
    stype: str | None = None
    prob: float = 1.0
    total: int | None = None
    limit: int | None = None  # a Flicker's lifetime, or a resource's cap
    singleton: bool = False
    fleeing: bool = False


@dataclass(frozen=True)
class Rule:
    actor: str
    partner: str
    effect: Effect
    target: str | None = None  # what the actor turns into, or the resource
    amount: int = 0  # the change in the resource, or the most that is too little
    score: int = 0


@dataclass(frozen=True)
class Ending:
    """Ends the game when `types` number at most (or `exactly`) `limit`; with no types, at frame `limit`."""

    types: tuple[str, ...]
    limit: int
    win: bool
    exactly: bool = False
    score: int = 0


@dataclass(frozen=True)
class Game:
    """A game's rules and levels. `levels` holds the rows of characters that `mapping` explains."""

    name: str
    types: tuple[SpriteType, ...]
    rules: tuple[Rule, ...]
    endings: tuple[Ending, ...]
    mapping: tuple[tuple[str, tuple[str, ...]], ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()
    warnings: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def index(self) -> dict[str, int]:
        return {sprite.name: kind for kind, sprite in enumerate(self.types)}

    @cached_property
    def resources(self) -> tuple[str, ...]:
        return tuple(sprite.name for sprite in self.types if sprite.cls == Class.ResourcePack)

    def __getitem__(self, name: str) -> SpriteType:
        return self.types[self.index[name]]

    def shape(self, level: int) -> tuple[int, int]:
        """Width and height, in cells."""
        return len(self.levels[level][0]), len(self.levels[level])

    def placements(self, level: int) -> list[tuple[str, int, int]]:
        """Each sprite's type and position at the start of a level, in creation order."""
        mapping = dict(self.mapping)
        placements, singletons = [], set()
        for y, row in enumerate(self.levels[level]):
            for x, char in enumerate(row):
                for name in (name for name in mapping.get(char, ()) if name not in singletons):
                    placements.append((name, x * CELL, y * CELL))
                    singletons.update([name] * self[name].singleton)
        return placements
