"""What the agent plans with: the best theory, and how far it trusts it."""

from dataclasses import dataclass, replace

import numpy as np

from ..engine.observation import Observation
from ..perception.tracker import Tracker
from ..syntax.game import Game
from ..theory.beliefs import doubts_of
from ..theory.learner import Learner
from .board import padded
from .recommendations import Recommendations
from .roles import Roles, roles_of


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Arrays follow the types of `game`."""

    game: Game
    roles: Roles
    disagreement: np.ndarray  # [kind, kind]: one minus the share of particles with the commonest rules
    tests: np.ndarray  # [kind, kind]: how often the contact has been seen or tried
    untested: np.ndarray  # [kind, kind]: never tried, and with no rule in the best theory
    untested_as_held: np.ndarray  # by kind: never touched with the resources held now
    untested_bare: np.ndarray  # by kind: takes a resource, and was never touched without one
    unshoved: np.ndarray  # by kind: has blocked the way, but never with room behind it
    win_odds: np.ndarray  # by kind: that it must be gone to win
    warned: np.ndarray  # by kind: said to kill, and not yet tested
    commended: np.ndarray  # [kind, kind]: how strongly advice recommends the contact
    may_shoot: bool  # the shoot key has not had a fair trial
    braved: np.ndarray  # by kind: a mover that is untested, but no longer kept away from
    thwarted: bool  # it has lost this level without being killed
    cautious: bool = True  # plan as if untested contacts, and pushes that no plan needs, did harm


def _roles(game: Game, tracker: Tracker) -> Roles:
    color = tracker.observation.colors[tracker.avatar]
    return roles_of(game, [sprite.color for sprite in game.types].index(color))


def certainty(game: Game, tracker: Tracker) -> Knowledge:
    """An oracle's knowledge."""
    roles, pairs = _roles(game, tracker), np.zeros((len(game.types),) * 2)
    no = np.zeros(len(game.types), bool)
    nothing_new = dict.fromkeys(("untested_as_held", "untested_bare", "unshoved", "warned", "braved"), no)
    return Knowledge(
        game,
        roles,
        disagreement=pairs,
        tests=pairs + np.inf,
        untested=pairs > 0,
        win_odds=roles.must_go * 1.0,
        commended=pairs,
        may_shoot=False,
        thwarted=False,
        cautious=False,
        **nothing_new,
    )


def _without_overdue_endings(game: Game, observation: Observation) -> Game:
    """An ending that holds while the game goes on is wrong, and would end every imagined future at once."""
    present = set(observation.colors)
    endings = tuple(
        ending
        for ending in game.endings
        if any(game[name].color in present for name in ending.types)
        or (not ending.types and observation.time < ending.limit)
    )
    return game if endings == game.endings else replace(game, endings=endings)


def knowledge_of(learner: Learner, advised: Recommendations, setbacks: int) -> Knowledge:
    """`setbacks` counts the lives lost on this level while the avatar lived, in which caution did not pay."""
    tracker, tallies = learner.tracker, learner.tallies
    game = _without_overdue_endings(advised.applied_to(learner.game), tracker.observation)
    roles, known = _roles(game, tracker), len(tracker.colors)
    kinds = np.array(
        [tracker.colors.index(t.color) if t.color in tracker.colors else known for t in game.types]
    )
    pairs = kinds[:, None], kinds
    tests = padded(tallies.tested[:known, :known], known + 1, known + 1)[pairs]
    holding = tuple(np.flatnonzero(tracker.held).tolist())
    as_held, bare = (
        np.array([(kind, held) not in tallies.touched_holding for kind in kinds]) for held in (holding, ())
    )
    avoided = np.zeros_like(tests, bool)
    avoided[roles.avatar] = avoided[:, roles.avatar] = roles.lethal
    warned = advised.warned[kinds] & ~(roles.lively & advised.defiant)
    doubts = doubts_of(learner)
    return Knowledge(
        game,
        roles,
        padded(doubts.disagreement, known + 1, known + 1, dtype=float)[pairs],
        tests,
        untested=(tests == 0) & ~_roles(learner.game, tracker).interacts & (kinds < known) & ~avoided,
        untested_as_held=as_held,
        untested_bare=bare & roles.spends[:, roles.avatar] & ~roles.lethal,
        unshoved=~np.append(tallies.shoved[:known], True)[kinds] & roles.blocks[roles.avatar],
        win_odds=np.append(doubts.win_odds, np.float64(0))[kinds],
        warned=warned,
        commended=advised.commended[pairs],
        may_shoot=roles.shot is None and not tracker.fair_shots,
        braved=roles.lively
        & ~warned
        & ((setbacks > roles.removes.any(0)) | roles.protected | advised.harmless[kinds]),
        thwarted=setbacks > 0,
    )
