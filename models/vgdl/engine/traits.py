"""What each class and effect does, found by running its step on tiny scenes.

The learner, the planner and the speaker read these traits, and so need no word of any particular record.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..rules.catalogue import Vocabulary
from ..rules.classes import IMMOVABLE, MISSILE, RESOURCE_PACK
from ..rules.grid import CELL, Action, Direction, unpack
from ..rules.parameters import Form
from ..syntax.game import Game, Rule, SpriteType
from . import compiled
from .size import FIRST_ROW, Size

_PLENTY = 10_000_000  # more than any rule can ask for
_LIFE, _FRAMES, _SEEDS = 2, 5, 3


class ClassTraits(NamedTuple):
    moves: bool  # by itself
    keeps_course: bool
    wanders: bool  # at random
    chases: bool  # where it goes depends on where its `stype` is
    spawns: bool
    expires: bool  # after about `limit` frames
    grace: int  # the frames by which it outlasts its `limit`, or its last child
    shoots: bool
    aims: bool  # its shot starts ahead of it
    climbs: bool  # it answers the keys for up and down

    @property
    def erratic(self) -> bool:
        return self.wanders or self.chases

    @property
    def flies(self) -> bool:
        return self.moves and not self.erratic


class EffectTraits(NamedTuple):
    removes: bool  # the actor, at least with some holdings
    may_remove: bool  # the same, or when the partner comes from above
    removes_partner: bool
    spares_holder: bool  # not if the actor holds enough
    needs_holder: bool  # only if the partner does
    creates: bool  # the rule's product
    gives: int  # the sign of the change in what the partner holds
    gains: int  # and the actor
    goes_back: bool  # an actor that walks in ends where it began
    turns: bool
    turns_in_place: bool  # while it still touches the partner
    blocks_partner: bool  # a partner that walks in does
    pushes: bool
    pushes_partner: bool
    teleports: bool
    carries: bool  # an actor moves with a partner that it stands on, at the partner's speed
    wraps: bool
    breeds: bool
    halts_all: bool  # it undoes the moves of sprites far away

    @property
    def blocks(self) -> bool:
        return self.goes_back and not self.turns

    @property
    def crushes(self) -> bool:
        return self.may_remove and not self.removes

    @property
    def replaces(self) -> bool:
        return self.removes and self.creates

    @property
    def only_removes(self) -> bool:
        return self.removes and not (self.spares_holder or self.needs_holder or self.creates or self.gives)


class _Seen(NamedTuple):
    x: int
    y: int
    direction: int
    gained: int
    number: int  # of its type


def _play(
    vocabulary: Vocabulary,
    types: Sequence[SpriteType],
    rules: Sequence[Rule],
    level: Sequence[str],
    keys: Sequence[Action] = (Action.NOOP,),
    held: dict[str, int] | None = None,
    seed: int = 0,
) -> list[dict[str, _Seen]]:
    """After each key, the first sprite of each type. Names are single letters, which also draw the level."""
    mapping = tuple((sprite.name, (sprite.name,)) for sprite in types)
    game = Game("", tuple(types), tuple(rules), (), mapping, (tuple(level),), dialect=vocabulary.dialect.name)
    size = Size.fitting(vocabulary, 0, 0, 0)
    program, world, frames = compiled.compile_game(game, vocabulary), compiled.layout(size), []
    state = compiled.start(size, program, compiled.level_scene(game, 0, size), seed)
    start = dict.fromkeys(game.index, 0) | (held or {})
    for row, (name, _, _) in enumerate(game.placements(0), FIRST_ROW):
        for column in world.holdings:
            column.of(state)[row] = start[name]

    def sighting(row: int) -> tuple[str, _Seen]:
        kind, pos, direction, *slots = (
            c.of(state)[row] for c in (world.kind, world.pos, world.direction, *world.holdings)
        )
        name = types[kind].name
        x, y = map(int, unpack(pos))
        return name, _Seen(
            x, y, direction, sum(map(int, slots)) - len(slots) * start[name], world.population.of(state)[kind]
        )

    for key in keys:
        state = compiled.advance(size, program, state, key)
        rows = reversed(range(FIRST_ROW, world.rows_used.of(state)[0]))
        frames.append(dict(sighting(row) for row in rows if not world.doomed.of(state)[row]))
    return frames


@functools.cache
def class_traits(vocabulary: Vocabulary, name: str) -> ClassTraits:
    cls, mark = vocabulary.classes[name], SpriteType("m", IMMOVABLE.name, "")
    subject = SpriteType("s", name, "", stype="m", limit=_LIFE)
    home, blank = (_FRAMES * CELL,) * 2, [""] * _FRAMES

    def life(
        floor: str = "", total: int | None = None, key: Action = Action.NOOP, seed: int = 0
    ) -> list[dict[str, _Seen]]:
        level = [row.center(2 * _FRAMES + 1, ".") for row in (*blank, "s", *blank[1:], floor)]
        return _play(vocabulary, [replace(subject, total=total), mark], (), level, [key] * _FRAMES, seed=seed)

    def path(frames: list[dict[str, _Seen]]) -> tuple[tuple[int, int], ...]:
        return tuple(frame["s"][:2] for frame in frames if "s" in frame)

    alone, spent, armed = life(), life(total=1), life(key=Action.SHOOT)[0]
    chases = len({path(life(floor)) for floor in ("m..........", ".....m.....", "..........m")}) > 1
    spawns, expires = "m" in alone[-1], len(path(alone)) < _FRAMES
    shoots = "m" in armed and not spawns
    return ClassTraits(
        moves=any(place != home for place in path(alone)),
        keeps_course=len({frame["s"].direction for frame in alone if "s" in frame}) == 1,
        wanders=not chases and any(path(life(seed=seed + 1)) != path(alone) for seed in range(_SEEDS)),
        chases=chases,
        spawns=spawns,
        expires=expires and cls.uses("limit"),
        grace=len(path(alone)) + 1 - _LIFE if expires else len(path(spent)) if spawns else 0,
        shoots=shoots,
        aims=shoots and armed["m"][:2] != home,
        climbs=Action.UP in cls.keys,
    )


@functools.cache
def effect_traits(vocabulary: Vocabulary, name: str, amount: int) -> EffectTraits:
    """The actor `a` and the partner `p` walk into each other in turn, with nothing and then with plenty."""
    effect = vocabulary.effects[name]
    rule = Rule("a", "p", name, "t" if effect.parameter(Form.CHILD) else None, "t", amount)
    others = [
        SpriteType("t", RESOURCE_PACK.name, ""),
        SpriteType("x", IMMOVABLE.name, ""),
        SpriteType("f", MISSILE.name, ""),
    ]

    def meet(actor_walks: bool, rich: str = "", falls: bool = False, step: int = CELL) -> dict[str, _Seen]:
        actor = SpriteType("a", (MISSILE if actor_walks else RESOURCE_PACK).name, "", step=step)
        partner_class = effect.partner_class or (IMMOVABLE if actor_walks else MISSILE).name
        partner = SpriteType(
            "p", partner_class, "", stype="x", orientation=Direction.DOWN if falls else Direction.RIGHT
        )
        level = ["..p....", "..a...x"] if falls else ["." * 7, ".ap...x" if actor_walks else ".pa...x"]
        level += ["." * 7, "f......"]
        held = {one: _PLENTY if one == rich else -_PLENTY for one in "ap"}
        return _play(vocabulary, [actor, partner, *others], [rule], level, held=held)[0]

    def is_at(scene: dict[str, _Seen], name: str, column: int) -> bool:
        return name in scene and scene[name][:2] == (column * CELL, CELL)

    walk, hit, rich_actor, rich_partner = meet(True), meet(False), meet(True, "a"), meet(False, "p")
    scenes = walk, hit, rich_actor, rich_partner
    turns = "a" in walk and bool(walk["a"].direction != Direction.RIGHT)
    return EffectTraits(
        removes=any("a" not in scene for scene in scenes),
        may_remove=any("a" not in scene for scene in (*scenes, meet(False, falls=True))),
        removes_partner=any("p" not in scene for scene in scenes),
        spares_holder="a" not in walk and "a" in rich_actor,
        needs_holder="a" in hit and "a" not in rich_partner,
        creates=any("t" in scene for scene in scenes),
        gives=int(np.sign(rich_partner["p"].gained)) if "p" in rich_partner else 0,
        gains=int(np.sign(rich_actor["a"].gained)) if "a" in rich_actor else 0,
        goes_back=is_at(walk, "a", 1),
        turns=turns,
        turns_in_place=turns and is_at(walk, "a", 2),
        blocks_partner=is_at(hit, "p", 1) and not effect.partner_class,
        pushes=is_at(hit, "a", 3),
        pushes_partner=is_at(walk, "p", 3),
        teleports=is_at(walk, "a", 6),
        carries=is_at(meet(False, step=CELL // 2), "a", 3),
        wraps=is_at(walk, "a", 0),
        breeds="a" in walk and bool(walk["a"].number > 1),
        halts_all=walk["f"].x == 0,
    )


def traits_of_type(game: Game, name: str) -> ClassTraits:
    return class_traits(game.vocabulary, game[name].cls)


def traits_of_rule(game: Game, rule: Rule) -> EffectTraits:
    return effect_traits(game.vocabulary, rule.effect, rule.amount)


def shot_of(game: Game, avatar: str) -> str | None:
    return game[avatar].stype if traits_of_type(game, avatar).shoots else None


def comes_before(game: Game, one: Rule, other: Rule) -> bool:
    """Whether the first has its turn in an earlier pass."""
    vocabulary = game.vocabulary
    first, second = (
        vocabulary.dialect.passes_of(vocabulary.effects[rule.effect].stage) for rule in (one, other)
    )
    return first[0] < second[0]
