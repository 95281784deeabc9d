"""A game's rules from the prior, given a plain avatar, solid walls, and the lines of a theme."""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from ..engine.scalar import on_cpu
from ..syntax.colors import PALETTE
from ..syntax.game import CELL, FLIERS, MOVERS, SHOOTERS, SPAWNERS, Class, Effect, Game
from ..theory import space
from ..theory.meaning import Cast, game_of_theory
from ..theory.model import theory_prior
from ..theory.space import Clock, Field, Theory

CAPACITY = 16
YOU, WALL, GOAL, FIRST, SECOND, THIRD, FOURTH = range(7)  # the colours that themes give a part
BUSIEST = 0.06  # births a frame, from one spawner

_simulate = on_cpu(jax.jit(lambda key, prior, cast: theory_prior.simulate(key, (prior, cast)).retval))


def draw_theory(rng: np.random.Generator, num_colors: int) -> tuple[Theory, Cast]:
    """From the prior itself, with every colour seen and every pair met. Colour 0 is the avatar."""
    seen = np.arange(CAPACITY) < num_colors
    met = seen[:, None] & np.append(seen, True)
    cast = Cast(seen, np.arange(CAPACITY) == YOU, np.full(CAPACITY, -1, np.int32), met)
    key = jax.random.key(int(rng.integers(2**31)))
    theory = jax.tree.map(np.array, _simulate(key, space.paper_prior(CAPACITY), cast))
    theory.colors[:, Field.STYPE] %= num_colors
    theory.rules[..., space.Part.TARGET] %= num_colors
    return theory, cast


class Sketch:
    """A theory in which some entries are being fixed. They are independent, so the rest stay as drawn."""

    def __init__(self, rng: np.random.Generator, num_colors: int) -> None:
        self.rng, self.num_colors = rng, num_colors
        self.theory, self.cast = draw_theory(rng, num_colors)
        self.colors, self.rules, self.clock = self.theory

    def be(self, color: int, *classes: Class, stype: int | None = None) -> None:
        self.colors[color, Field.CLASS] = self.rng.choice(classes)
        if stype is not None:
            self.colors[color, [Field.STYPE, Field.FLEEING]] = stype, 0

    def rule(self, actor: int, partner: int, effect: Effect, target: int = 0) -> None:
        """The only rule on the pair, this way round."""
        self.rules[actor, partner] = 0
        self.rules[actor, partner, 0, :2] = effect, target

    def contact(self, actor: int, partner: int, effect: Effect, target: int = 0) -> None:
        """The only rule on the pair, either way round."""
        self.rules[partner, actor] = 0
        self.rule(actor, partner, effect, target)

    def arm(self, shot: int) -> None:
        self.colors[YOU, [Field.AVATAR_CLASS, Field.STYPE]] = Class.ShootAvatar - Class.MovingAvatar, shot
        self.be(shot, Class.Missile, Class.Flicker)
        self.colors[shot, [Field.SPEED, Field.COOLDOWN, Field.LIMIT]] = 0, 0, 5
        self.contact(YOU, shot, Effect.nothing)


def _collecting(sketch: Sketch) -> None:
    sketch.contact(GOAL, YOU, Effect.killSprite)
    sketch.contact(YOU, FIRST, Effect.killSprite)


def _shooting(sketch: Sketch) -> None:
    sketch.arm(FIRST)
    sketch.be(GOAL, *MOVERS, Class.Immovable)
    sketch.rule(GOAL, FIRST, Effect.killSprite)


def _pushing(sketch: Sketch) -> None:
    sketch.be(GOAL, Class.Immovable)
    sketch.be(FIRST, Class.Passive)
    sketch.colors[FIRST, [Field.SPEED, Field.COOLDOWN]] = 0
    sketch.be(SECOND, Class.Missile, Class.RandomNPC)
    sketch.contact(FIRST, YOU, Effect.bounceForward)
    sketch.contact(GOAL, FIRST, Effect.killSprite)
    sketch.rule(GOAL, YOU, Effect.nothing)


def _resources_and_portals(sketch: Sketch) -> None:
    sketch.be(FIRST, Class.ResourcePack)
    sketch.be(THIRD, Class.Portal, stype=FOURTH)
    for color in (GOAL, SECOND, FOURTH):
        sketch.be(color, Class.Immovable)
    sketch.contact(GOAL, YOU, Effect.killSprite)
    sketch.contact(FIRST, YOU, Effect.addResource, FIRST)
    sketch.contact(SECOND, YOU, Effect.removeResource, FIRST)
    sketch.rule(YOU, SECOND, Effect.killIfHasLess, FIRST)
    sketch.contact(YOU, THIRD, Effect.teleportToExit)
    sketch.contact(YOU, FOURTH, Effect.nothing)


def _protecting(sketch: Sketch) -> None:
    _shooting(sketch)
    sketch.be(GOAL, Class.Chaser, stype=SECOND)
    sketch.be(SECOND, Class.Immovable, Class.RandomNPC)
    sketch.rule(SECOND, GOAL, Effect.killSprite)
    sketch.colors[SECOND, Field.LOSS] = space.ALONE


def _surviving(sketch: Sketch) -> None:
    sketch.be(GOAL, Class.Chaser, stype=YOU)
    sketch.contact(YOU, GOAL, Effect.killSprite)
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
    colors[YOU, [Field.SPEED, Field.COOLDOWN, Field.SINGLETON]] = 0
    for line in (colors[:, Field.STYPE], rules[..., space.Part.TARGET]):
        forbidden = line <= WALL
        if line.ndim == 1:
            forbidden &= colors[:, Field.CLASS] != Class.Chaser
        line[forbidden] = rng.integers(GOAL, sketch.num_colors, forbidden.sum())
    for color, line in enumerate(colors[: sketch.num_colors]):
        at_wall = (
            [Effect.reverseDirection, Effect.killSprite] if color and line[Field.CLASS] in FLIERS else []
        )
        sketch.rule(
            color, WALL, rng.choice(at_wall or [Effect.stepBack] * (color != WALL) or [Effect.nothing])
        )
        if space.STEPS[line[Field.SPEED]] > CELL:
            line[Field.SPEED] = 0
        while line[Field.CLASS] in SPAWNERS and color and _births_a_frame(line) > BUSIEST:
            line[Field.RATE] = rng.integers(1, 10)


def _births_a_frame(line: np.ndarray) -> float:
    return float(space.RATES[line[Field.RATE]] / space.COOLDOWNS[line[Field.COOLDOWN]])


def draw_rules(rng: np.random.Generator, theme: str) -> tuple[Game, list[str]]:
    """A game without levels, and the names of its types in the order of `YOU`, `WALL` and so on."""
    sketch = Sketch(rng, int(rng.integers(7, 9) if theme == "portal" else rng.integers(5, 8)))
    sketch.colors[GOAL, Field.WIN], sketch.colors[GOAL, Field.LOSS] = space.JOINTLY, space.NEVER
    sketch.clock[Clock.OUTCOME] *= sketch.clock[Clock.OUTCOME] != space.TIME_WINS
    sketch.colors[YOU, Field.AVATAR_CLASS] = 0
    THEMES[theme](sketch)
    _make_playable(sketch)
    colors = rng.permutation(list(PALETTE))[: sketch.num_colors].tolist()
    game = game_of_theory(sketch.theory, sketch.cast, colors)
    names = [next(sprite.name for sprite in game.types if sprite.color == color) for color in colors]
    shots = {sprite.stype for sprite in game.types if sprite.cls in SHOOTERS}
    # A shot is absent at the start, so counting it would end the game at once.
    endings = [replace(e, types=tuple(n for n in e.types if n not in shots)) for e in game.endings]
    kept = tuple(new for new, old in zip(endings, game.endings, strict=True) if new.types or not old.types)
    return replace(game, endings=kept), names
