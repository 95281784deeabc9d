"""Helpers that the game tests share."""

import gzip
import json
from dataclasses import replace

import numpy as np

from ppl.models.vgdl import Episode, load_game, parse_game
from ppl.models.vgdl.engine.session import Session, parse_action
from ppl.models.vgdl.engine.traits import traits_of_type
from ppl.models.vgdl.generation.themes import draw_theory
from ppl.models.vgdl.rules.catalogue import vocabulary_of
from ppl.models.vgdl.rules.parameters import ORIENTATION, PERIODS, RATES, REWARDS, STEPS
from ppl.models.vgdl.syntax.colors import PALETTE
from ppl.models.vgdl.syntax.game import EDGE
from ppl.models.vgdl.theory import space
from ppl.models.vgdl.theory.as_game import game_of_theory
from ppl.models.vgdl.theory.space import Clock, Field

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


def episode_of(game, keys, **header):
    session, actions = Session(game), list(map(parse_action, keys))
    return Episode("room", 0, 0, [session.observe(), *map(session.step, actions)], actions, **header)


def read_recording(shared, path):
    """The game, the header, and the frames with every type's sprites filled in."""
    with gzip.open(path) as file:
        header, *frames = map(json.loads, file)
    folder = shared / "vgdl" / ("games" if header["game"] in TEN_GAMES else "variants") / header["game"]
    sprites = {}
    for frame in frames:
        frame["sprites"] = sprites = sprites | frame["sprites"]
    return load_game(folder), header, frames


def watch(theorist, game, actions, level=0, seed=0, thinks=False):
    """Show a theorist one episode."""
    session = Session(game, level, seed)
    theorist.begin(session.observe(), level)
    for action in map(parse_action, actions):
        observation = session.step(action)
        theorist.observe(action, observation)
        if thinks:
            theorist.think()
        if observation.over:
            break
    return theorist


def index_of(name):
    """Of a class or an effect, in a theory."""
    return space.space_of(vocabulary_of("colas")).index(name)


def theory_of(game, colors, capacity=16):
    """The point of the theory space that says what a game's file says about the given colours."""
    options = (choices := space.space_of(vocabulary_of(game.dialect))).options
    kinds = {sprite.name: colors.index(sprite.color) for sprite in game.types if sprite.color in colors}
    theory, order = space.plainest(capacity), list(game.index)
    # Of types that share a colour, the last that is not just held.
    for name in sorted(kinds, key=lambda name: name not in game.resources):
        sprite, line = game[name], theory.colors[kinds[name]]
        cls = {"Fleeing": "Chaser", "OrientedFlicker": "Flicker"}.get(sprite.cls, sprite.cls)
        cls = choices.resource_class.name if name in game.resources else cls
        line[Field.AVATAR_CLASS if name in game.avatars else Field.CLASS] = choices.index(cls)
        line[Field.SPEED] = list(STEPS).index(sprite.step)
        line[Field.COOLDOWN] = list(PERIODS).index(
            max(sprite.spawn_cooldown if cls == "SpawnPoint" else sprite.cooldown, 1)
        )
        line[Field.AVATAR_COOLDOWN] = line[Field.COOLDOWN]
        line[Field.BEAT] = list(PERIODS).index(sprite.spawn_cooldown)
        line[Field.ORIENTATION] = list(ORIENTATION.values).index(sprite.orientation)
        line[Field.STYPE] = kinds.get(sprite.stype, capacity - 1) if sprite.stype else 0
        line[Field.PROB] = list(RATES).index(sprite.prob)
        line[[Field.TOTAL, Field.LIMIT]] = sprite.total or 0, sprite.limit or line[Field.LIMIT]
        line[[Field.SINGLETON, Field.FLEEING]] = sprite.singleton, sprite.fleeing
        parents = [t.name for t in game.types if t.stype == name and traits_of_type(game, t.name).spawns]
        line[Field.LATE] = game.dialect == "empa" and any(order.index(p) < order.index(name) for p in parents)
    pairs = {}
    for rule in game.rules:
        if (
            rule.actor in kinds
            and rule.partner in (*kinds, EDGE)
            and (rule.score or rule.effect != "nothing")
        ):
            pairs.setdefault((kinds[rule.actor], kinds.get(rule.partner, capacity)), []).append(rule)
    for pair, rules in pairs.items():
        acting = [rule for rule in rules if rule.effect != "changeScore"] or rules
        assert len(acting) <= 2, "a third rule on one pair"
        for slot, rule in enumerate(acting):
            extras = {
                index: (rule.amount - option.amount) * (option.sense or 1)
                for index, option in enumerate(options)
                if index and option.effect.name == rule.effect
            }
            index = min(
                (i for i in extras if extras[i] == 0 or (extras[i] > 0 and options[i].sense)), key=extras.get
            )
            target = (
                kinds.get(rule.product or rule.resource, capacity - 1) if rule.product or rule.resource else 0
            )
            score = rule.score + sum(other.score for other in rules if other not in acting) * (slot == 0)
            theory.rules[(*pair, slot)] = index, target, list(REWARDS).index(score), extras[index], 0, 0
    for ending in game.endings:
        field = Field.WIN if ending.win else Field.LOSS
        rivals = [
            other
            for other in game.endings
            if other.win == ending.win and set(other.types) - set(game.avatars)
        ]
        role = space.ALONE if len(rivals) > 1 and len(ending.types) == 1 else space.JOINTLY
        theory.colors[[kinds[name] for name in ending.types if name in kinds], field] = role
        if ending.types and set(ending.types) <= set(game.avatars):
            theory.colors[0, field] = space.NEVER  # the avatar's death always loses
        if not ending.types:
            theory.clock[:3] = space.TIME_WINS if ending.win else space.TIME_LOSES, *divmod(ending.limit, 100)
    first = next(ending.win for ending in game.endings if ending.types or ending.win)
    theory.clock[Clock.WIN_FIRST] = first and game.dialect == "colas"
    return theory


def prior_game(rng, num_colors=6, size=(9, 7), crowd=0.3, dialect="colas", with_theory=False):
    """Rules straight from the prior, on a random level with no walls round it."""
    theory, known = draw_theory(rng, num_colors, dialect)
    game = game_of_theory(theory, known, list(PALETTE)[:num_colors])
    chars = "Abcdefghijklmnop"[:num_colors]
    cells = np.where(rng.random(size[::-1]) < crowd, rng.choice(list(chars[1:]), size[::-1]), ".")
    cells.flat[rng.integers(cells.size)] = "A"
    mapping = tuple((char, (color.lower(),)) for char, color in zip(chars, PALETTE, strict=False))
    game = replace(game, mapping=mapping, levels=(tuple(map("".join, cells)),))
    return (game, theory, list(PALETTE)[:num_colors]) if with_theory else game
