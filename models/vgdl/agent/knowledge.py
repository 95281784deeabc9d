"""What the agent plans with: the best theory, and how far it trusts it."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..engine.observation import Observation
from ..perception.tracker import Tracker
from ..syntax.game import Game
from ..theory.theorist import Theorist
from .board import padded
from .odds import Odds, odds_of
from .recommendations import Recommendations
from .roles import Roles, roles_of

SUSPECT = 0.3  # the probability that a touch kills, past which it is avoided


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Arrays follow the types of `game`."""

    game: Game
    roles: Roles
    odds: Odds
    tests: np.ndarray  # [kind, kind]: how often the contact has been seen or tried
    untested: np.ndarray  # [kind, kind]: never tried, and with no rule in the best theory
    untested_as_held: np.ndarray  # by kind: never touched with as much in hand as now
    untested_bare: np.ndarray  # by kind: takes a resource, and was never touched without one
    unshoved: np.ndarray  # by kind: has blocked the way, but never with room behind it
    warned: np.ndarray  # by kind: said to kill, and not yet tested
    commended: np.ndarray  # [kind, kind]: how strongly advice recommends the contact
    may_shoot: bool  # the shoot key has not had a fair trial
    braved: np.ndarray  # by kind: a mover that is untested, but no longer kept away from
    setbacks: int  # how often it has lost this level without being killed
    watched: np.ndarray  # by kind: the longest that one has been in sight, in frames
    cautious: bool = True  # plan as if untested contacts, and pushes that no plan needs, did harm

    @cached_property
    def suspect(self) -> np.ndarray:
        """By kind: the best theory lets the avatar touch it, but that is untested, or many particles say it kills."""
        roles = self.roles
        doubted = (self.odds.kills > SUSPECT) & ~roles.lethal & ~roles.must_go
        return (self.untested[roles.avatar] | doubted) & ~roles.is_shot & ~roles.is_player & ~self.braved


def _roles(game: Game, tracker: Tracker) -> Roles:
    color = tracker.observation.colors[tracker.avatar]
    return roles_of(
        game, next(game.index[name] for name in (*game.avatars, *game.index) if game[name].color == color)
    )


def certainty(game: Game, tracker: Tracker) -> Knowledge:
    """An oracle's knowledge."""
    roles, pairs = _roles(game, tracker), np.zeros((len(game.types),) * 2)
    no = np.zeros(len(game.types), bool)
    nothing_new = dict.fromkeys(("untested_as_held", "untested_bare", "unshoved", "warned", "braved"), no)
    goals = tuple(
        (tuple(game.index[name] for name in e.types), e.limit, 1.0) for e in game.endings if e.win and e.types
    )
    odds = Odds(
        pairs,
        roles.lethal * 1.0,
        roles.must_go * 1.0,
        roles.protected * 1.0,
        goals,
        float(roles.wins_by_waiting),
    )
    return Knowledge(
        game,
        roles,
        odds,
        pairs + np.inf,
        pairs > 0,
        commended=pairs,
        may_shoot=False,
        setbacks=0,
        watched=no + np.inf,
        cautious=False,
        **nothing_new,
    )


def _without_overdue_endings(game: Game, observation: Observation) -> Game:
    """An ending that holds while the game goes on is wrong, and would end every imagined future at once."""
    counts = Counter(observation.colors)
    endings = tuple(
        ending
        for ending in game.endings
        if (sum(counts[game[name].color] for name in ending.types) > ending.limit)
        or (not ending.types and observation.time < ending.limit)
    )
    return game if endings == game.endings else replace(game, endings=endings)


def knowledge_of(theorist: Theorist, advised: Recommendations, setbacks: int) -> Knowledge:
    """`setbacks` counts the lives lost on this level while the avatar lived, in which caution did not pay."""
    tracker, tallies = theorist.tracker, theorist.tallies
    game = _without_overdue_endings(advised.applied_to(theorist.game), tracker.observation)
    roles, known = _roles(game, tracker), len(tracker.colors)
    kinds = np.array(
        [tracker.colors.index(t.color) if t.color in tracker.colors else known for t in game.types]
    )
    pairs = kinds[:, None], kinds
    tests = padded(tallies.tested[:known, :known], known + 1, known + 1)[pairs]
    richer = np.append((tracker.held > tallies.richest_touch[:known]).any(1), False)[kinds]
    bare = np.array([(kind, ()) not in tallies.touched_holding for kind in kinds])
    avoided = np.zeros_like(tests, bool)
    avoided[roles.avatar] = avoided[:, roles.avatar] = roles.lethal
    warned = advised.warned[kinds] & ~(roles.lively & advised.defiant)
    return Knowledge(
        game,
        roles,
        odds_of(theorist, tuple(kinds.tolist())),
        tests,
        untested=(tests == 0) & ~_roles(theorist.game, tracker).interacts & (kinds < known) & ~avoided,
        untested_as_held=richer,
        untested_bare=bare & roles.spends[:, roles.avatar] & ~roles.lethal,
        unshoved=~np.append(tallies.shoved[:known], True)[kinds] & roles.blocks[roles.avatar],
        warned=warned,
        commended=advised.commended[pairs],
        may_shoot=roles.shot is None and not tracker.fair_shots,
        braved=roles.lively
        & ~warned
        & ((setbacks > roles.removes.any(0)) | roles.protected | advised.harmless[kinds]),
        setbacks=setbacks,
        watched=np.append(tallies.oldest[:known], 0)[kinds],
    )
