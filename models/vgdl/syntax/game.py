"""A VGDL game as plain data. Rules name only the types that have sprites, and each of those has its own colour."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from ..rules.catalogue import Vocabulary, vocabulary_of
from ..rules.dialects import COLAS
from ..rules.grid import CELL, Direction
from ..rules.records import SpriteClass
from ..rules.terminations import MULTI_SPRITE_COUNTER, SPRITE_COUNTER, TIMEOUT

FRAMES_PER_SECOND = 20  # when a game is played in real time
EDGE = "EOS"  # the partner in a rule about leaving the board
NOOP_FRAMES = 2  # pressing no key takes this long, at most

MAX_TYPES = 32
MAX_DECLARATIONS = 4 * MAX_TYPES  # with the parents
MAX_RULES = 1024
MAX_ENDINGS = 128
MAX_SIDE = 128
MAX_SPRITES = 8000
MAX_SPEED = 10
SCORE_PLACES = 6


def points(score: float) -> float:
    """Without the error that adding fractions leaves, and as an int if it is whole."""
    score = round(score, SCORE_PLACES)
    return int(score) if score == int(score) else score


@dataclass(frozen=True)
class SpriteType:
    name: str
    cls: str
    color: str
    step: int = CELL  # hundredths of a cell per move
    cooldown: int = 0
    spawn_cooldown: int = 1
    orientation: Direction = Direction.RIGHT
    stype: str | None = None  # one that is sought may be a parent
    spare_stype: str | None = None  # sought if there is no sprite of `stype`
    prob: float = 1.0
    total: int | None = None
    limit: int | None = None  # a lifetime, or a resource's cap
    singleton: bool = False
    fleeing: bool = False
    parents: tuple[str, ...] = ()  # outermost first; kept only in a dialect where they matter


@dataclass(frozen=True)
class Rule:
    actor: str
    partner: str
    effect: str
    product: str | None = None  # the type that it creates
    resource: str | None = None
    amount: int = 0
    score: float = 0
    written: tuple[str, str] | None = None  # the names on its line, if one is a parent that was kept


@dataclass(frozen=True)
class Ending:
    termination: str
    types: tuple[str, ...]
    limit: int
    win: bool
    score: float = 0


def counter(types: tuple[str, ...], win: bool, limit: int = 0) -> Ending:
    """Holds when at most `limit` sprites of these types are left. At 0 the two counters mean the same."""
    record = MULTI_SPRITE_COUNTER if len(types) > 1 and not limit else SPRITE_COUNTER
    return Ending(record.name, types, limit, win)


def timeout(limit: int, win: bool) -> Ending:
    return Ending(TIMEOUT.name, (), limit, win)


@dataclass(frozen=True)
class Game:
    """A game's rules and levels. `levels` holds the rows of characters that `mapping` explains.

    If each level has rules of its own, they are in `by_level`, and the game's are those of level 0.
    """

    name: str
    types: tuple[SpriteType, ...]
    rules: tuple[Rule, ...]
    endings: tuple[Ending, ...]
    mapping: tuple[tuple[str, tuple[str, ...]], ...] = ()
    levels: tuple[tuple[str, ...], ...] = ()
    warnings: tuple[str, ...] = field(default=(), compare=False)
    dialect: str = COLAS.name
    by_level: tuple["Game", ...] = ()

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.types, self.rules, self.endings))

    def __getstate__(self) -> dict[str, object]:
        """Without what is cached, which holds only in this process."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def at(self, level: int) -> "Game":
        """The game with the rules that hold on a level."""
        return replace(self.by_level[level], name=self.name, levels=self.levels) if self.by_level else self

    @cached_property
    def vocabulary(self) -> Vocabulary:
        names = [*(sprite.cls for sprite in self.types), *(rule.effect for rule in self.rules)]
        return vocabulary_of(self.dialect, frozenset(names))

    @cached_property
    def index(self) -> dict[str, int]:
        return {sprite.name: kind for kind, sprite in enumerate(self.types)}

    def __getitem__(self, name: str) -> SpriteType:
        return self.types[self.index[name]]

    def class_of(self, name: str) -> SpriteClass:
        return self.vocabulary.classes[self[name].cls]

    def family(self, name: str | None) -> tuple[str, ...]:
        """The types that a name stands for."""
        return tuple(sprite.name for sprite in self.types if name in (sprite.name, *sprite.parents))

    @cached_property
    def avatars(self) -> tuple[str, ...]:
        return tuple(name for name in self.index if self.class_of(name).keys)

    @cached_property
    def resources(self) -> tuple[str, ...]:
        return tuple(name for name in self.index if self.class_of(name).holdable)

    @property
    def colors(self) -> list[str]:
        """Of every level."""
        return list(dict.fromkeys(sprite.color for game in self.by_level or [self] for sprite in game.types))

    def lines(self) -> list[int]:
        """For each rule, the number of the first that was written on the same line."""
        lines: list[int] = []
        for number, rule in enumerate(self.rules):
            first = self.rules[lines[-1]] if lines else rule
            goes_on = rule.written and rule != first
            goes_on = goes_on and replace(rule, actor=first.actor, partner=first.partner) == first
            lines.append(lines[-1] if goes_on else number)
        return lines

    def shape(self, level: int) -> tuple[int, int]:
        """Width and height, in cells."""
        return len(self.levels[level][0]), len(self.levels[level])

    def placements(self, level: int) -> list[tuple[str, int, int]]:
        """Each sprite's type and position at the start of a level, in creation order."""
        game = self.at(level)
        mapping = dict(game.mapping)
        placements, singletons = [], set()
        for y, row in enumerate(self.levels[level]):
            for x, char in enumerate(row):
                for name in (name for name in mapping.get(char, ()) if name not in singletons):
                    placements.append((name, x * CELL, y * CELL))
                    singletons.update([name] * game[name].singleton)
        return placements
