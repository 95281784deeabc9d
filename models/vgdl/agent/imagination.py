"""The games that plans are tried in: the best theory, with the goal written in and the unknown made costly."""

import functools
from dataclasses import replace

import jax
import numpy as np

from ..engine.compiled import compile_game
from ..engine.traits import traits_of_rule
from ..rules.classes import IMMOVABLE
from ..rules.effects import KILL_IF_HAS_LESS, KILL_SPRITE, NOTHING, STEP_BACK
from ..syntax.game import Game, Rule, counter
from .knowledge import Knowledge
from .means import Goal

RISK = -6  # in points, for each frame of an untested contact
PUSH = -2  # less than a waypoint is worth, so that only planned pushes pay

_program = functools.lru_cache(maxsize=32)(compile_game)


def _goal_rules(game: Game, goal: Goal) -> list[Rule]:
    """Rules that do nothing, so that the planner can see them apply. They leave the score as it was."""
    names = [sprite.name for sprite in game.types]
    return [
        Rule(names[a], names[b], NOTHING.name, score=score) for a, b in goal.contacts for score in (1, -1)
    ]


@functools.lru_cache(maxsize=8)
def _rescored(game: Game, pusher: str | None) -> tuple[Rule, ...]:
    """Only the sign of a score counts, and the pusher's pushes cost."""
    return tuple(
        replace(rule, score=PUSH if costs else int(np.sign(rule.score)))
        for rule in game.rules
        for costs in [pusher in (rule.actor, rule.partner) and traits_of_rule(game, rule).pushes]
    )


def _believed_rules(knowledge: Knowledge, goal: Goal, touch: Rule) -> list[Rule]:
    """The theory's rules, less those that would hide the goal's contacts, and with precautions."""
    game, roles = knowledge.game, knowledge.roles
    names = [sprite.name for sprite in game.types]
    sought = {frozenset((names[a], names[b])) for a, b in goal.contacts}
    avatar = names[roles.avatar]
    rules = list(_rescored(game, avatar if knowledge.cautious else None))
    if not knowledge.cautious:
        return rules
    for rule in game.rules:
        if traits_of_rule(game, rule).gives < 0 and knowledge.untested_bare[game.index[rule.actor]]:
            rules.append(Rule(avatar, rule.actor, KILL_IF_HAS_LESS.name, resource=rule.resource))
    unknown = knowledge.suspect.copy()
    unknown[list(goal.treads)] = False
    for kind in np.flatnonzero(unknown):
        rules.append(replace(touch, actor=avatar, partner=names[kind]))
    stills = (
        ~roles.lively
        & ~roles.is_shot
        & ~roles.is_player
        & (knowledge.setbacks < 2 or not roles.protected.any())
    )
    stills[list(goal.trusts)] = False
    for box, kind in np.argwhere(knowledge.untested & roles.pushable[:, None] & stills):
        rules.append(Rule(names[box], names[kind], STEP_BACK.name))
    return [rule for rule in rules if frozenset((rule.actor, rule.partner)) not in sought]


def live_program(knowledge: Knowledge, goal: Goal) -> tuple[jax.Array, int]:
    """The program for rollouts, and how many of its rules are goal rules."""
    game = knowledge.game
    first = _goal_rules(game, goal)
    rules = _believed_rules(knowledge, goal, Rule("", "", NOTHING.name, score=RISK))
    if (shot := knowledge.roles.shot) is not None:  # a trial shot is planned as if it would work
        marks = [game.types[b].name for a, b in goal.contacts if a == shot and not knowledge.roles.lethal[b]]
        rules += [Rule(mark, game.types[shot].name, KILL_SPRITE.name) for mark in marks]
    if goal.dares:  # what is known to kill may not, in company that has never been tried
        rules = [
            r
            for r in rules
            if r.actor != knowledge.roles.player.name or game.index.get(r.partner) not in goal.dares
        ]
    endings = tuple(replace(ending, score=0) for ending in game.endings)
    return _program(
        Game("", game.types, (*first, *rules), endings, dialect=game.dialect), game.vocabulary
    ), len(first)


def frozen_program(
    knowledge: Knowledge, goal: Goal, kept: np.ndarray, fleeting: np.ndarray
) -> tuple[jax.Array, int]:
    """The same for search, in a world with only the `kept` kinds, where none but the `fleeting` acts."""
    game, roles = knowledge.game, knowledge.roles
    first = _goal_rules(game, goal)
    rules = _believed_rules(knowledge, goal, Rule("", "", STEP_BACK.name))
    types = tuple(
        replace(sprite, cls=IMMOVABLE.name) if lively else sprite
        for sprite, lively in zip(game.types, roles.lively & ~fleeting, strict=True)
    )
    losses = [
        ending
        for ending in game.endings
        if not ending.win and ending.types and all(kept[game.index[name]] for name in ending.types)
    ]
    cleared = tuple(game.types[kind].name for kind in goal.clear if kept[kind])
    wins = [counter(cleared, True, goal.spare)] if cleared else []
    return _program(
        Game("", types, (*first, *rules), (*losses, *wins), dialect=game.dialect), game.vocabulary
    ), len(first)
