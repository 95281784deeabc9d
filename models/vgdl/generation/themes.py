"""A game's rules from the prior, given a plain avatar, solid walls, and the lines of a theme."""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from ..engine.traits import shot_of
from ..native.scalar import on_cpu
from ..rules.catalogue import vocabulary_of
from ..rules.dialects import COLAS
from ..rules.grid import CELL
from ..rules.parameters import PERIODS, RATES, STEPS
from ..syntax.colors import PALETTE
from ..syntax.game import Game, counter
from ..theory import space
from ..theory.as_game import game_of_theory
from ..theory.model import theory_prior
from ..theory.prior import Prior
from ..theory.space import Clock, Field, KnownColors, Theory

CAPACITY = 16
YOU, WALL, GOAL, FIRST, SECOND, THIRD, FOURTH = range(7)  # the colours that themes give a part
BUSIEST = 0.06  # births a frame, from one spawner

_simulate = on_cpu(
    jax.jit(lambda key, prior, known: theory_prior.simulate(key, (prior, known)).retval.theory)
)


def draw_theory(
    rng: np.random.Generator, num_colors: int, dialect: str = COLAS.name
) -> tuple[Theory, KnownColors]:
    """From the prior itself, with every colour seen and every pair met. Colour 0 is the avatar."""
    seen = np.arange(CAPACITY) < num_colors
    met = seen[:, None] & np.append(seen, True)
    known = KnownColors(
        seen, np.arange(CAPACITY) == YOU, np.full(CAPACITY, -1, np.int32), met, vocabulary_of(dialect)
    )
    key = jax.random.key(int(rng.integers(2**31)))
    theory = jax.tree.map(
        np.array, _simulate(key, Prior().tables(space.space_of(known.vocabulary), CAPACITY), known)
    )
    theory.colors[:, Field.STYPE] %= num_colors
    theory.rules[..., space.Part.TARGET] %= num_colors
    return theory, known


class Sketch:
    """A theory in which some entries are being fixed. They are independent, so the rest stay as drawn."""

    def __init__(self, rng: np.random.Generator, num_colors: int, dialect: str) -> None:
        self.rng, self.num_colors = rng, num_colors
        self.theory, self.known = draw_theory(rng, num_colors, dialect)
        self.colors, self.rules, self.clock = self.theory
        self.space = space.space_of(self.known.vocabulary)

    def be(self, color: int, *classes: str, stype: int | None = None) -> None:
        self.colors[color, Field.CLASS] = self.space.index(self.rng.choice(classes))
        if stype is not None:
            self.colors[color, [Field.STYPE, Field.FLEEING]] = stype, 0

    def rule(self, actor: int, partner: int, effect: str, target: int = 0) -> None:
        """The only rule on the pair, this way round."""
        self.rules[actor, partner] = 0
        self.rules[actor, partner, 0, :2] = self.space.index(effect), target

    def contact(self, actor: int, partner: int, effect: str, target: int = 0) -> None:
        """The only rule on the pair, either way round."""
        self.rules[partner, actor] = 0
        self.rule(actor, partner, effect, target)

    def arm(self, shot: int) -> None:
        self.colors[YOU, [Field.AVATAR_CLASS, Field.STYPE]] = self.space.index("ShootAvatar"), shot
        self.be(shot, "Missile", "Flicker")
        self.colors[shot, [Field.SPEED, Field.COOLDOWN, Field.LIMIT]] = 0, 0, 5
        self.contact(YOU, shot, "nothing")


def _collecting(sketch: Sketch) -> None:
    sketch.contact(GOAL, YOU, "killSprite")
    sketch.contact(YOU, FIRST, "killSprite")


def _shooting(sketch: Sketch) -> None:
    sketch.arm(FIRST)
    sketch.be(
        GOAL, *(cls.name for cls in sketch.space.classes if sketch.space.traits(cls).moves), "Immovable"
    )
    sketch.rule(GOAL, FIRST, "killSprite")


def _pushing(sketch: Sketch) -> None:
    sketch.be(GOAL, "Immovable")
    sketch.be(FIRST, "Passive")
    sketch.colors[FIRST, [Field.SPEED, Field.COOLDOWN]] = 0
    sketch.be(SECOND, "Missile", "RandomNPC")
    sketch.contact(FIRST, YOU, "bounceForward")
    sketch.contact(GOAL, FIRST, "killSprite")
    sketch.rule(GOAL, YOU, "nothing")


def _resources_and_portals(sketch: Sketch) -> None:
    sketch.be(FIRST, sketch.space.resource_class.name)
    sketch.be(THIRD, "Portal", stype=FOURTH)
    for color in (GOAL, SECOND, FOURTH):
        sketch.be(color, "Immovable")
    sketch.contact(GOAL, YOU, "killSprite")
    if sketch.known.vocabulary.dialect is COLAS:
        sketch.contact(FIRST, YOU, "addResource", FIRST)
        sketch.contact(SECOND, YOU, "removeResource", FIRST)
        sketch.rule(YOU, SECOND, "killIfHasLess", FIRST)
    else:
        sketch.contact(FIRST, YOU, "collectResource")
        sketch.contact(SECOND, YOU, "killIfOtherHasMore", FIRST)
        sketch.rules[SECOND, YOU, 0, space.Part.EXTRA] = sketch.rng.integers(2)
        sketch.rule(YOU, SECOND, "stepBack")
    sketch.contact(YOU, THIRD, "teleportToExit")
    sketch.contact(YOU, FOURTH, "nothing")


def _protecting(sketch: Sketch) -> None:
    _shooting(sketch)
    sketch.be(GOAL, "Chaser", stype=SECOND)
    sketch.be(SECOND, "Immovable", "RandomNPC")
    sketch.rule(SECOND, GOAL, "killSprite")
    sketch.colors[SECOND, Field.LOSS] = space.ALONE


def _surviving(sketch: Sketch) -> None:
    sketch.be(GOAL, "Chaser", stype=YOU)
    sketch.contact(YOU, GOAL, "killSprite")
    sketch.colors[:, Field.WIN] = space.NEVER
    sketch.clock[[Clock.OUTCOME, Clock.HUNDREDS, Clock.UNITS]] = space.TIME_WINS, sketch.rng.integers(2, 4), 0


THEMES: dict[str, Callable[[Sketch], None]] = {
    "collect": _collecting,
    "shoot": _shooting,
    "push": _pushing,
    "portal": _resources_and_portals,
    "protect": _protecting,
    "survive": _surviving,
}


def _make_playable(sketch: Sketch) -> None:
    """Walls hold everything in, nothing outruns the avatar or breeds wildly, and there is just one avatar."""
    colors, rules, rng = sketch.colors, sketch.rules, sketch.rng
    colors[WALL], rules[WALL] = 0, 0
    colors[YOU, [Field.SPEED, Field.AVATAR_COOLDOWN, Field.SINGLETON]] = 0
    for line in (colors[:, Field.STYPE], rules[..., space.Part.TARGET]):
        forbidden = line <= WALL
        if line.ndim == 1:
            forbidden &= ~np.isin(colors[:, Field.CLASS], sketch.space.classes_that(lambda cls: cls.chases))
        line[forbidden] = rng.integers(GOAL, sketch.num_colors, forbidden.sum())
    for color, line in enumerate(colors[: sketch.num_colors]):
        traits = sketch.space.traits(sketch.space.classes[line[Field.CLASS]])
        at_wall = ["reverseDirection", "killSprite"] if color and traits.flies else []
        sketch.rule(color, WALL, rng.choice(at_wall or ["stepBack"] * (color != WALL) or ["nothing"]))
        if STEPS[line[Field.SPEED]] > CELL:
            line[Field.SPEED] = 0
        while traits.spawns and color and _births_a_frame(line) > BUSIEST:
            line[Field.PROB] = rng.integers(1, 10)


def _births_a_frame(line: np.ndarray) -> float:
    return float(RATES[line[Field.PROB]] / PERIODS[line[Field.COOLDOWN]])


def draw_rules(
    rng: np.random.Generator, theme: str, levels: int, dialect: str
) -> tuple[list[Game], list[str]]:
    """The rules on each level, and the names of its types in the order of `YOU`, `WALL` and so on."""
    sketch = Sketch(rng, int(rng.integers(7, 9) if theme == "portal" else rng.integers(5, 8)), dialect)
    sketch.colors[GOAL, [Field.WIN, Field.LOSS, Field.LEVELS]] = space.JOINTLY, space.NEVER, 0
    sketch.clock[Clock.OUTCOME] *= sketch.clock[Clock.OUTCOME] != space.TIME_WINS
    sketch.colors[YOU, Field.AVATAR_CLASS] = 0
    THEMES[theme](sketch)
    _make_playable(sketch)
    colors = rng.permutation(list(PALETTE))[: sketch.num_colors].tolist()
    games = [
        _without_counted_shots(game_of_theory(sketch.theory, sketch.known, colors, n)) for n in range(levels)
    ]
    return games, [
        next(sprite.name for sprite in games[0].types if sprite.color == color) for color in colors
    ]


def _without_counted_shots(game: Game) -> Game:
    shots = {shot_of(game, avatar) for avatar in game.avatars}
    # A shot is absent at the start, so counting it would end the game at once.
    endings = [
        counter(tuple(n for n in e.types if n not in shots), e.win, e.limit) if e.types else e
        for e in game.endings
    ]
    kept = tuple(new for new, old in zip(endings, game.endings, strict=True) if new.types or not old.types)
    return replace(game, endings=kept)
