"""What to try next, best first: winning, then contacts that would teach something, then guesses at the win."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .board import Board
from .knowledge import Knowledge

CROWD = 30  # a colour with more sprites than this is probably scenery, and is tried last
PATIENCE = 600  # frames to wait, in case waiting wins, before touching something that moves


@dataclass(frozen=True)
class Goal:
    text: str = field(compare=False)
    contacts: tuple[tuple[int, int], ...] = ()  # to bring about any one of
    clear: tuple[int, ...] = ()  # kinds to be rid of,
    spare: int = 0  # but for this many sprites
    touch: tuple[int, ...] = ()  # kinds to head for
    shoot: tuple[int, ...] = ()
    shove: tuple[int, ...] = ()  # kinds to walk into where there is room behind them
    trusts: tuple[int, ...] = ()  # kinds that a pushed thing is hoped to pass over,
    treads: tuple[int, ...] = ()  # and that the avatar is
    frees: tuple[int, ...] = ()  # head only for what is next to these kinds


IDLE = Goal("stay safe")


def _kinds(flags: np.ndarray) -> tuple[int, ...]:
    return tuple(np.flatnonzero(flags).tolist())


class Agenda:
    """`restless` says that an earlier attempt at this level ran out of time."""

    def __init__(self, knowledge: Knowledge, board: Board, restless: bool) -> None:
        self.knowledge, self.board, self.roles = knowledge, board, knowledge.roles
        roles = self.roles
        self.present = (board.counts > 0) & ~roles.is_player & ~roles.is_shot
        self.crowd = board.counts > min(CROWD, board.width + board.height)  # small rooms have few walls
        self.deadly = roles.deadly(board.held)
        self.knows_win = roles.wins_by_waiting or roles.must_go.any()
        self.restless = restless
        self.impatient = restless or board.time > PATIENCE or not (roles.lively & self.present).any()

    def names(self, flags: Any) -> str:
        return " or ".join(self.knowledge.game.types[kind].color.lower() for kind in _kinds(flags))

    def __iter__(self) -> Iterator[Goal]:
        roles, present = self.roles, self.present
        if self.knows_win:
            if self.knowledge.thwarted:  # what it knows was not enough, and a shot at a still thing is quick
                yield from self.shots(~roles.moves)
            yield from self.winning()
            yield from self.shots()
            yield from self.advised()
            yield from self.interceptions()
            finite = np.array([sprite.total is not None for sprite in self.knowledge.game.types])
            more_to_come = (roles.offspring(roles.must_go) & finite & present).any()
            if (roles.wins_by_waiting or more_to_come) and not self.restless:
                return
            yield from self.hopes()
            yield from self.freeing_allies()
            yield from self.guesses(rewarded=True)
            barred = (roles.removes[:, roles.avatar] & roles.must_go & present).any()
            stages = [self.pushes, self.touches] if barred else [self.touches, self.pushes]
        else:
            if not self.impatient:
                yield from self.winning()
            yield from self.guesses(rewarded=True)
            yield from self.shots()
            yield from self.advised()
            yield from self.interceptions()
            stages = [self.touches, self.pushes]
        warned = self.knowledge.warned
        for stage in stages:
            yield from stage(~self.crowd & ~(warned & (stage == self.touches)))
        yield from self.retests()
        yield from self.touches(self.crowd & ~warned)
        if self.restless:
            yield from self.touches(~warned, lively=True)
        yield from self.guesses(rewarded=False)
        yield from self.pushes(self.crowd)
        yield from self.touches(warned)
        if not self.knows_win:
            yield from self.winning()
        if self.impatient:
            yield from self.touches(~warned, lively=True)
            yield from self.touches(warned, lively=True)
            yield from self.reruns()

    def aimed(self, goal: Goal, worth: np.ndarray, among: np.ndarray) -> Goal:
        """The goal, heading for those kinds that it pays to touch or to shoot."""
        roles, among = self.roles, among & self.present
        untested = self.knowledge.untested[roles.avatar]
        touch = (roles.gain_by(roles.avatar, worth) > 0) & ~self.deadly & ~untested
        shoot = np.zeros_like(touch) if roles.shot is None else roles.gain_by(roles.shot, worth) > 0
        return replace(goal, touch=_kinds(touch & among), shoot=_kinds(shoot & among))

    def winning(self) -> Iterator[Goal]:
        roles, game = self.roles, self.knowledge.game
        goals = []
        for ending in game.endings:
            if ending.win and ending.types:
                kinds = np.array([sprite.name in ending.types for sprite in game.types])
                text = f"win: remove every {self.names(kinds & self.present) or 'last one'}"
                goals.append(Goal(text, clear=_kinds(kinds), spare=ending.limit))
        fallback = f"protect {self.names(roles.protected)}" if roles.protected.any() else "score points"
        for goal in goals or [Goal(fallback)]:
            yield self.aimed(goal, roles.worth + roles.protected, self.present)

    def hopes(self) -> Iterator[Goal]:
        """Winning by pushing, if untested things turn out not to be in the way."""
        knowledge, roles = self.knowledge, self.roles
        if (boxes := roles.pushable & self.present).any():
            trusts = _kinds(knowledge.untested[boxes].any(0) & ~self.crowd & ~roles.pushable)
            treads = _kinds(knowledge.untested[roles.avatar] & (self.board.counts == 0) & ~roles.lively)
            yield from (
                replace(goal, trusts=trusts, treads=treads) for goal in self.winning() if trusts or treads
            )

    def value(self, one: int) -> np.ndarray:
        """Of testing each contact of a kind. Disagreement is noisy, and rare colours are the likelier goals."""
        knowledge = self.knowledge
        return (1 + knowledge.disagreement[one] + knowledge.win_odds) / np.maximum(self.board.counts, 1)

    def shots(self, among: np.ndarray | bool = True) -> Iterator[Goal]:
        shot = self.roles.shot
        if shot is None:
            return
        marks = self.knowledge.untested[shot] & self.present & ~self.roles.protected & among
        for group in (marks & self.roles.moves, marks & ~self.roles.moves & ~self.crowd):
            if group.any():
                contacts = tuple((shot, kind) for kind in _kinds(group))
                yield Goal(f"explore: shoot {self.names(group)}", contacts, shoot=_kinds(group))

    def touch(self, kind: int, why: str = "explore") -> Goal:
        name = self.knowledge.game.types[kind].color.lower()
        still = () if self.roles.lively[kind] else (kind,)
        return Goal(f"{why}: touch {name}", ((self.roles.avatar, kind),), touch=(kind,), shove=still)

    def advised(self) -> Iterator[Goal]:
        """Experiments that advice recommends, the strongest first. Running into a mover takes a good reason."""
        knowledge, roles = self.knowledge, self.roles
        strength = knowledge.commended * knowledge.untested * self.present
        wanted = (~roles.lively | (roles.must_go & (roles.shot is None))) & ~roles.protected
        touches = strength[roles.avatar] * wanted
        yield from (self.touch(kind, "advice") for kind in sorted(_kinds(touches), key=lambda k: -touches[k]))
        pairs = (strength > 0) & (roles.pushable & self.present)[:, None] & ~roles.moves
        if pairs.any():
            yield self.push(pairs, "advice")

    def interceptions(self) -> Iterator[Goal]:
        """Running into a mover that destroys what must be kept. With a weapon, that waits for a setback or two."""
        knowledge, roles = self.knowledge, self.roles
        threats = roles.removes[roles.protected].any(0) & ~roles.protected & ~knowledge.warned
        if roles.shot is not None:
            threats &= knowledge.braved & ~roles.removes[:, roles.shot]
        yield from (
            self.touch(kind)
            for kind in _kinds(threats & roles.lively & self.present & knowledge.untested[roles.avatar])
        )

    def push(self, pairs: np.ndarray, why: str = "explore") -> Goal:
        text = f"{why}: push {self.names(pairs.any(1))} into {self.names(pairs.any(0))}"
        return Goal(text, tuple((a, b) for a, b in np.argwhere(pairs).tolist()))

    def touches(self, among: np.ndarray, lively: bool = False) -> Iterator[Goal]:
        roles = self.roles
        flags = self.knowledge.untested[roles.avatar] & self.present & among & (roles.lively == lively)
        value = self.value(roles.avatar)
        for kind in _kinds(self.knowledge.unshoved & self.present & among & ~roles.lively):
            yield Goal(f"explore: push {self.knowledge.game.types[kind].color.lower()}", shove=(kind,))
        yield from (self.touch(kind) for kind in sorted(_kinds(flags), key=lambda kind: -value[kind]))

    def pushes(self, among: np.ndarray) -> Iterator[Goal]:
        """A box pushed into a corner is lost, so those that the win needs are risked last."""
        roles, counts = self.roles, self.board.counts
        pairs = self.knowledge.untested & (roles.pushable & self.present)[:, None]
        pairs &= self.present & among & ~roles.moves & ~np.diag(counts < 2)
        risk = (
            1 * (roles.must_go | roles.protected)[:, None]
            + 2 * roles.pushable
            + 2 * np.eye(len(counts), dtype=int)
        )
        yield from (self.push(pairs & (risk == level)) for level in np.unique(risk[pairs]))

    def retests(self) -> Iterator[Goal]:
        """What killed, or took a resource, may do otherwise with other things in hand."""
        knowledge, roles, held = self.knowledge, self.roles, self.board.held
        hazards = (roles.kills[roles.avatar] | knowledge.untested_bare) & ~roles.lively
        lacking = np.array([held.get(name) == 0 for name in knowledge.game.index])
        if (hazards & self.present).any():
            yield from (self.touch(kind, "collect") for kind in _kinds(lacking & self.present))
        flags = hazards & self.present & knowledge.untested_as_held & (any(held.values()) | ~roles.lethal)
        yield from (self.touch(kind) for kind in _kinds(flags))

    def guesses(self, rewarded: bool) -> Iterator[Goal]:
        """Clearing a colour, in case that wins."""
        roles = self.roles
        tools = roles.pushable | roles.is_shot | roles.is_player
        ways = roles.removes & (tools | roles.pushable[:, None])
        pays = (ways & ((roles.points > 0) | (roles.points.T > 0))).any(1)
        flags = ways.any(1) & self.present & ~roles.protected & ~roles.must_go & (pays == rewarded)
        value = (0.1 + self.knowledge.win_odds) / np.maximum(self.board.counts, 1)
        for kind in sorted(_kinds(flags), key=lambda kind: -value[kind]):
            only = np.arange(len(flags)) == kind
            yield self.aimed(
                Goal(f"guess: remove every {self.names(only)}", clear=(kind,)), -1.0 * only, only
            )

    def freeing_allies(self) -> Iterator[Goal]:
        """Opening the pen of a mover that destroys obstacles or things that must go."""
        roles = self.roles
        hindrances = self.deadly | roles.blocks[roles.avatar] | roles.must_go | self.knowledge.warned
        hindrances &= self.present & ~roles.moves
        allies = roles.moves & self.present & roles.removes[hindrances].any(0)
        allies &= ~self.deadly | self.knowledge.warned
        pens = roles.blocks[allies].any(0) & self.present
        if allies.any():
            # Whoever opens the pen may well be run into, so that risk is taken as an experiment.
            strangers = _kinds(allies & self.knowledge.untested[roles.avatar])
            contacts = tuple((roles.avatar, kind) for kind in strangers)
            yield self.aimed(
                Goal(f"set {self.names(allies)} free", contacts, frees=_kinds(allies)), -1.0 * pens, pens
            )

    def reruns(self) -> Iterator[Goal]:
        """With nothing else left, look again at what was seen least."""
        roles, tests = self.roles, self.knowledge.tests[self.roles.avatar]
        flags = self.present & ~self.deadly & (tests < 3)
        yield from (
            self.touch(kind) for kind in sorted(_kinds(flags & ~roles.pushable), key=tests.__getitem__)
        )
