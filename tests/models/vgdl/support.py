"""Helpers that the game tests share."""

import gzip
import json
from dataclasses import replace

import numpy as np

from ppl.models.vgdl import load_game, parse_game
from ppl.models.vgdl.engine.session import Session, parse_action
from ppl.models.vgdl.generation.themes import draw_theory
from ppl.models.vgdl.rules.catalogue import vocabulary_of
from ppl.models.vgdl.rules.parameters import ORIENTATION, PERIODS, RATES, REWARDS, STEPS
from ppl.models.vgdl.syntax.colors import PALETTE
from ppl.models.vgdl.syntax.game import EDGE
from ppl.models.vgdl.theory import space
from ppl.models.vgdl.theory.as_game import game_of_theory
from ppl.models.vgdl.theory.space import Clock, Field, Theory

TEN_GAMES = (
    *("aliens", "avoidGeorge", "beesAndBirds", "jaws", "missile_command"),
    *("plaqueAttack", "portals", "preconditions", "pushBoulders", "relational"),
)


def small_game(sprites, rules, *levels, endings="Timeout limit=1000 win=True", dialect="colas"):
    """A game from lines joined by semicolons. Each type is drawn with its first letter, and a row ends at "/"."""
    sprites = [line.strip() for line in sprites.split(";")]
    sections = {
        "SpriteSet": sprites,
        "LevelMapping": [f"{line[0]} > {line.split()[0]}" for line in sprites],
        "InteractionSet": rules.split(";"),
        "TerminationSet": endings.split(";"),
    }
    text = "\n".join(
        f" {title}\n" + "\n".join(f"  {x.strip()}" for x in body) for title, body in sections.items()
    )
    return parse_game(f"BasicGame\n{text}", [level.replace("/", "\n") for level in levels], dialect=dialect)


def read_recording(shared, path):
    """The game, the header, and the frames with every type's sprites filled in."""
    with gzip.open(path) as file:
        header, *frames = map(json.loads, file)
    folder = shared / "vgdl" / ("games" if header["game"] in TEN_GAMES else "variants") / header["game"]
    sprites = {}
    for frame in frames:
        frame["sprites"] = sprites = sprites | frame["sprites"]
    return load_game(folder), header, frames


def watch(learner, game, actions, level=0, seed=0):
    """Show a learner one episode, without letting it think."""
    session = Session(game, level, seed)
    learner.begin(session.observe())
    for action in map(parse_action, actions):
        observation = session.step(action)
        learner.observe(action, observation)
        if observation.over:
            break
    return learner


def index_of(name):
    """Of a class or an effect, in a theory."""
    return space.space_of(vocabulary_of("colas")).index(name)


def theory_of(game, colors, capacity=16):
    """The point of the theory space that says what a game's file says about the given colours."""
    kinds = {sprite.name: colors.index(sprite.color) for sprite in game.types if sprite.color in colors}
    theory = Theory(
        np.zeros((capacity, len(Field)), np.int32),
        np.zeros((capacity, capacity + 1, 2, 3), np.int32),
        np.zeros(len(Clock), np.int32),
    )
    for name, kind in kinds.items():
        sprite, line = game[name], theory.colors[kind]
        line[Field.AVATAR_CLASS if name in game.avatars else Field.CLASS] = index_of(sprite.cls)
        line[Field.SPEED] = list(STEPS).index(sprite.step)
        line[Field.COOLDOWN] = list(PERIODS).index(max(sprite.cooldown, 1))
        line[Field.ORIENTATION] = list(ORIENTATION.values).index(sprite.orientation)
        line[Field.STYPE] = kinds.get(sprite.stype, capacity - 1) if sprite.stype else 0
        line[Field.PROB] = list(RATES).index(sprite.prob)
        line[[Field.TOTAL, Field.LIMIT]] = sprite.total or 0, sprite.limit or 0
        line[[Field.SINGLETON, Field.FLEEING]] = sprite.singleton, sprite.fleeing
    for rule in game.rules:
        if rule.actor in kinds and rule.partner in (*kinds, EDGE):
            pair = theory.rules[kinds[rule.actor], kinds.get(rule.partner, capacity)]
            assert not pair[1, 0], "a third rule on one pair"
            target, reward = (
                kinds.get((rule.product or rule.resource), capacity - 1),
                list(REWARDS).index(rule.score),
            )
            pair[int(pair[0, 0] > 0)] = (
                index_of(rule.effect),
                target if (rule.product or rule.resource) else 0,
                reward,
            )
    for ending in game.endings:
        field = Field.WIN if ending.win else Field.LOSS
        theory.colors[[kinds[name] for name in ending.types if name in kinds], field] = space.JOINTLY
        if ending.types and set(ending.types) <= set(game.avatars):
            theory.colors[0, field] = space.NEVER  # the avatar's death always loses
        if not ending.types:
            theory.clock[:3] = space.TIME_WINS if ending.win else space.TIME_LOSES, *divmod(ending.limit, 100)
    theory.clock[Clock.WIN_FIRST] = next(ending.win for ending in game.endings if ending.types or ending.win)
    return theory


def prior_game(rng, num_colors=6, size=(9, 7), crowd=0.3, dialect="colas"):
    """Rules straight from the prior, on a random level with no walls round it."""
    theory, known = draw_theory(rng, num_colors, dialect)
    game = game_of_theory(theory, known, list(PALETTE)[:num_colors])
    chars = "Abcdefghijklmnop"[:num_colors]
    cells = np.where(rng.random(size[::-1]) < crowd, rng.choice(list(chars[1:]), size[::-1]), ".")
    cells.flat[rng.integers(cells.size)] = "A"
    mapping = tuple((char, (color.lower(),)) for char, color in zip(chars, PALETTE, strict=False))
    return replace(game, mapping=mapping, levels=(tuple(map("".join, cells)),))
