"""Goals, and the means to them: what must first be gathered or got out of the way, found backwards from the rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .board import Board
from .knowledge import Knowledge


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
    dares: tuple[int, ...] = ()  # kinds that are hoped not to kill this time
    frees: tuple[int, ...] = ()  # head only for what is in the way of these kinds


def flagged(flags: np.ndarray) -> tuple[int, ...]:
    return tuple(np.flatnonzero(flags).tolist())


class Means:
    """Each method gives goals that lead to an end, the most direct first."""

    def __init__(self, knowledge: Knowledge, board: Board) -> None:
        self.knowledge, self.board, self.roles = knowledge, board, knowledge.roles
        self.present = (board.counts > 0) & ~self.roles.is_player & ~self.roles.is_shot
        self.deadly, self.locks = self.roles.deadly(board.held), self.roles.locks(board.held)

    def flags(self, kinds: Any) -> np.ndarray:
        flags = np.zeros(len(self.present), bool)
        flags[list(kinds)] = True
        return flags

    def names(self, flags: np.ndarray) -> str:
        return " or ".join(self.knowledge.game.types[kind].color.lower() for kind in flagged(flags))

    def aimed(self, goal: Goal, worth: np.ndarray, among: np.ndarray) -> Goal:
        """The goal, heading for those kinds that it pays to touch or to shoot."""
        roles, among = self.roles, among & self.present
        barred = self.deadly | self.knowledge.untested[roles.avatar] | self.flags(self.locks)
        touch = (roles.gain_by(roles.avatar, worth) > 0) & ~barred
        shoot = np.zeros_like(touch) if roles.shot is None else roles.gain_by(roles.shot, worth) > 0
        return replace(goal, touch=flagged(touch & among), shoot=flagged(shoot & among))

    def to_clear(self, goal: Goal, worth: np.ndarray, among: np.ndarray) -> Iterator[Goal]:
        """By the avatar, its shot or a push; then with the resource that that takes; then by a mover."""
        roles, kinds = self.roles, self.flags(goal.clear) & self.present
        yield (direct := self.aimed(goal, worth, among))
        yield from self.to_gather({resource for kind, resource in self.locks.items() if kinds[kind]})
        left = kinds & ~self.flags(direct.touch + direct.shoot)
        removers = roles.removes[left].any(0) & self.present
        yield from self.to_free(removers | (left & roles.removes[:, self.present].any(1)))

    def to_reach(self, goal: Goal) -> Iterator[Goal]:
        """For a goal that is out of reach: a shield or a key, then a mover that destroys obstacles."""
        roles, game = self.roles, self.knowledge.game
        shields = {
            r.resource or ""
            for r in game.rules
            if r.actor == roles.player.name and r.resource and self.deadly[game.index.get(r.partner, 0)]
        }
        yield from self.to_gather(shields | set(self.locks.values()))
        obstacles = (
            (self.deadly | roles.blocks[roles.avatar] | self.knowledge.warned) & self.present & ~roles.moves
        )
        yield from self.to_free(roles.removes[obstacles].any(0))

    def to_gather(self, resources: set[str]) -> Iterator[Goal]:
        game, you = self.knowledge.game, self.roles.avatar
        wanted = {name for name in resources if self.board.held[name] < (game[name].limit or np.inf)}
        if (sources := self.roles.sources(wanted) & self.present & ~self.deadly).any():
            contacts = tuple((you, kind) for kind in flagged(sources))
            yield Goal(f"collect {self.names(sources)}", contacts, touch=flagged(sources))

    def to_free(self, movers: np.ndarray) -> Iterator[Goal]:
        """Removing or pushing away what blocks them."""
        roles, knowledge = self.roles, self.knowledge
        movers = (
            movers
            & roles.moves
            & self.present
            & (~(self.deadly | roles.may_remove[roles.avatar]) | knowledge.warned | roles.must_go)
        )
        if (pens := roles.blocks[movers].any(0) & self.present & ~roles.protected).any():
            # Whoever opens a pen may well be run into, so that risk is taken as an experiment.
            contacts = tuple(
                (roles.avatar, kind) for kind in flagged(movers & knowledge.untested[roles.avatar])
            )
            goal = Goal(
                f"set {self.names(movers)} free",
                contacts,
                frees=flagged(movers),
                shove=flagged(pens & roles.pushable),
            )
            yield self.aimed(goal, -100.0 * pens, pens)
