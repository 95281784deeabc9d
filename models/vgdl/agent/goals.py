"""What to try next. Each goal is scored by what it may gain and teach, less what it may cost, over the particles.

A score is in levels won.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from .exploration import Exploration, Probe, curious
from .means import Goal, Means, flagged
from .objectives import FAR, Outlook

LIFE, DEAD_END = 0.5, 0.2  # what each costs
CURIOSITY = 0.15  # what it is worth to learn of a contact with something that need not go
PAYING = 0.3  # points hint at the goal
ADVISED = 0.5
THREAT = 0.25  # the worth of a way to be rid of a mover, and again if it destroys what must stay
HALF_WORTH = 10  # a colour with this many sprites is half as likely to be the point of the game
MOVER_KILLS, STILL_KILLS = 0.6, 0.15  # unless the prior tells sorts apart: what moves is often deadly
RETEST = 0.7  # the share of its doubt that a contact regains with more in hand
SURE = 0.7  # a goal that scores more is tried before the others are even scored
THWARTED = 0.65  # what is left of a way to win that has already failed on this level
UPKEEP = 0.25  # the worth of playing for time and points, while no way to win is known but lasting
IDLENESS, WAITING = 0.1, 0.02  # what doing nothing costs; and what it is worth, if it only has to wait
SPRITE = 0.0005  # the cost in time of each that is removed on a guess
INDIRECT = 0.9  # a means is worth this share of its end
WATCH = 10  # frames for a new colour to show that it moves, before it is touched
PATIENCE = 600  # frames to wait, in case waiting wins, before taking what is likely to cost a life

IDLE, FIDGET = Goal("stay safe"), Goal("explore: try something at random")
GIVE_UP = "start again: the level can no longer be won"
Scored = tuple[float, Goal]
Weighed = tuple[float, float, Goal]  # what it may teach, and what it may cost


def _worst_last(entry: Scored) -> float:
    return -entry[0]


class Agenda(Means):
    """The goals, best first. `restless` says that an earlier attempt at this level ran out of time."""

    def __init__(self, outlook: Outlook, restless: bool, exploration: Exploration = curious) -> None:
        super().__init__(knowledge := outlook.knowledge, board := outlook.board)
        self.outlook, self.exploration = outlook, exploration
        roles, odds = self.roles, knowledge.odds
        self.you, self.rarity = (
            roles.avatar,
            1 / (1 + board.counts / min(HALF_WORTH, (board.width + board.height) / 4)),
        )
        self.scarce = self.rarity > 0.25  # the rest is probably scenery
        waited = board.time if roles.must_go.any() or roles.wins_by_waiting else knowledge.watched.max()
        self.knows_win = bool(roles.must_go.any() or roles.wins_by_waiting)
        self.impatient = restless or waited > PATIENCE or not (roles.lively & self.present).any()
        # Knowledge is worth little while it only has to wait: for the clock, or for the rest of what must go.
        finite = np.array([sprite.total is not None for sprite in knowledge.game.types])
        waits = roles.wins_by_waiting or (roles.offspring(roles.must_go) & finite & self.present).any()
        self.need = (
            0.1 if waits and not (restless or knowledge.setbacks > 1 or board.time > 2 * PATIENCE) else 1.0
        )
        raiders = roles.removes[roles.protected].any(0) & ~roles.protected & roles.lively
        self.threat = THREAT * (1.0 * (roles.moves & ~roles.protected) + raiders)
        self.dread = np.where(roles.lively, MOVER_KILLS, STILL_KILLS) if odds.dread is None else odds.dread
        self.raiders, self.matter = raiders, (CURIOSITY + odds.must_go) * self.rarity

    def __iter__(self) -> Iterator[Goal]:
        sure = sorted(self.wins(), key=_worst_last)
        yield from (goal for score, goal in sure if score > SURE)
        rest = [*(entry for entry in sure if entry[0] <= SURE), *self.inquiries()]
        yield from (goal for _, goal in self.worthwhile(sorted(rest, key=_worst_last)))
        if not self.roles.must_go.any():
            yield self.upkeep("score points")

    def inquiries(self) -> list[Scored]:
        """Guesses at the way to win, and then the probes as the exploration rule scores them."""
        guesses = [(curious(self._probe(gain, 0.0, goal)), goal) for gain, goal in self.guesses()]
        probes = (
            entry for source in (self.shots, self.touches, self.pushes, self.meetings) for entry in source()
        )
        return guesses + [(self.exploration(self._probe(*entry)), entry[2]) for entry in probes]

    def _probe(self, lesson: float, risk: float, goal: Goal) -> Probe:
        kinds = goal.touch + goal.shoot + goal.shove or tuple(kind for pair in goal.contacts for kind in pair)
        return Probe(
            goal.text, float(lesson), float(risk), float(self.cells_to[list(kinds)].min(initial=FAR))
        )

    def worthwhile(self, scored: Iterable[Scored]) -> Iterator[Scored]:
        """Doing nothing may cost the life as well: a little at first, and surely once patience has run out."""
        desperate = self.impatient and (self.need == 1 or self.outlook.calm)
        idle = -np.inf if desperate else -IDLENESS if self.need == 1 else WAITING
        return (entry for entry in scored if entry[0] > idle)

    @cached_property
    def cells_to(self) -> np.ndarray:
        """For each kind, the nearest. A mover counts as further, since it has to be caught."""
        cells = np.full(len(self.present), FAR)
        np.minimum.at(cells, self.board.kind, self.outlook.walk.from_start[self.board.cell])
        return cells * (1 + self.roles.moves)

    def upkeep(self, text: str) -> Goal:
        roles = self.roles
        text = f"protect {self.names(roles.protected)}" if roles.protected.any() else text
        return self.aimed(Goal(text), roles.worth + roles.protected, self.present)

    def giving_up(self) -> Goal | None:
        """Walking into what kills, unless waiting may yet win."""
        fatal = self.deadly & self.present
        if not fatal.any() or not self.roles.must_go.any() or self.knowledge.odds.waiting_wins > 0.5:
            return None
        return Goal(
            GIVE_UP,
            tuple((self.you, kind) for kind in flagged(fatal)),
            touch=flagged(fatal),
            dares=flagged(fatal),
        )

    def ranked(self, score: float, goals: Iterator[Goal]) -> Iterator[Scored]:
        return ((score - abs(score) * (1 - INDIRECT**step), goal) for step, goal in enumerate(goals))

    def wins(self) -> Iterator[Scored]:
        """The ways to win of the best theory, and then of the other particles."""
        roles, game, knowledge = self.roles, self.knowledge.game, self.knowledge
        best = [
            (tuple(game.index[name] for name in e.types), e.limit, 1.0)
            for e in game.endings
            if e.win and e.types
        ]
        for kinds, spare, share in (*best, *(way for way in knowledge.odds.wins if way[2] > PAYING and best)):
            group = self.flags(kinds)
            goal = Goal(
                f"win: remove every {self.names(group & self.present) or 'last one'}",
                clear=kinds,
                spare=spare,
            )
            worth = np.where(group & ~roles.is_shot, -1.0, roles.worth + roles.protected)
            # The fewer there are to remove, the sooner it is done.
            share -= 1e-3 * self.board.counts[group].sum() * (len(best) > 1)
            # After each second failure it tries the same again, which may only have been unlucky.
            share *= THWARTED ** (
                knowledge.setbacks if knowledge.setbacks % 2 else min(knowledge.setbacks, 1)
            )
            direct, *others = self.to_clear(goal, worth, self.present)
            # Points alone are no way to win, and must not put off one that is.
            aims = list(direct.touch + direct.shoot)
            others.insert(0 if not aims or group[aims].any() else len(others), direct)
            yield from self.ranked(share, iter(others))
            yield from self.ranked(0.4 * share * self.need, self.hopes(direct))
            yield from self.ranked(0.3 * share * self.need, self.to_reach(direct))
        if not best and (roles.wins_by_waiting or not self.impatient):
            yield (
                UPKEEP * (1 if roles.wins_by_waiting or roles.protected.any() else 0.1),
                self.upkeep("score points"),
            )

    def hopes(self, goal: Goal) -> Iterator[Goal]:
        """Winning by pushing, if untested things turn out not to be in the way."""
        knowledge, roles = self.knowledge, self.roles
        if (boxes := roles.pushable & self.present).any():
            trusts = flagged(knowledge.untested[boxes].any(0) & self.scarce & ~roles.pushable)
            treads = flagged(knowledge.untested[self.you] & (self.board.counts == 0) & ~roles.lively)
            if trusts or treads:
                yield replace(goal, trusts=trusts, treads=treads)

    def guesses(self) -> Iterator[Scored]:
        """Clearing a colour, in case that wins."""
        roles, odds = self.roles, self.knowledge.odds
        pays = (roles.removes & ((roles.points > 0) | (roles.points.T > 0))).any(1)
        gains = (
            0.5 * odds.must_go * self.rarity
            + PAYING * (0.3 if self.knows_win else 1) * pays * (1 - odds.must_stay) * self.rarity**0.25
        )
        gains = self.need * gains - SPRITE * self.board.counts
        for kind in flagged(roles.removes.any(1) & self.present & ~roles.protected & ~roles.must_go):
            only = self.flags([kind])
            goal = Goal(f"guess: remove every {self.names(only)}", clear=(kind,))
            yield from self.ranked(gains[kind], self.to_clear(goal, -100.0 * only, only))

    def lessons(self, tool: int) -> np.ndarray:
        """For each kind, what bringing the tool into contact with it is expected to teach."""
        knowledge = self.knowledge
        doubt = knowledge.untested[tool] * (0.9 + 0.4 * knowledge.odds.disagreement[tool])
        return doubt * (self.matter + ADVISED * knowledge.commended[tool]) * self.present

    def shots(self) -> Iterator[Weighed]:
        """They risk no life, so they are worth making even while it only has to wait."""
        roles, shot = self.roles, self.roles.shot
        if shot is None:
            return
        values = (
            self.lessons(shot) + self.threat * self.knowledge.untested[shot] * self.present
        ) * ~roles.protected
        # If what it knew was not enough, a shot at a still thing is quick.
        values += (values > 0) * (self.knowledge.setbacks > 0) * (~roles.moves & self.scarce) * SURE
        for group in (roles.moves, ~roles.moves & self.scarce, ~roles.moves & ~self.scarce):
            if (marks := group & (values > 0)).any():
                contacts = tuple((shot, kind) for kind in flagged(marks))
                yield (
                    values[marks].max(),
                    0.0,
                    Goal(f"explore: shoot {self.names(marks)}", contacts, shoot=flagged(marks)),
                )

    def touch(self, kind: int, why: str = "explore") -> Goal:
        still = () if self.roles.lively[kind] else (kind,)
        return Goal(
            f"{why}: touch {self.names(self.flags([kind]))}", ((self.you, kind),), touch=(kind,), shove=still
        )

    def touches(self) -> Iterator[Weighed]:
        knowledge, roles, you = self.knowledge, self.roles, self.you
        untested, advised = knowledge.untested[you], knowledge.commended[you] * knowledge.untested[you]
        # Running into a raider or a quarry is the way to stop it, unless a shot might do that.
        unarmed = roles.shot is None or knowledge.braved & ~roles.removes[:, roles.shot] & (
            not self.knows_win or knowledge.setbacks > 3
        )
        urgent = (
            untested
            * unarmed
            * ~knowledge.warned
            * (2 * self.threat * self.raiders + roles.lively * roles.must_go * LIFE)
        )
        teach = self.need * self.lessons(you) * np.where(roles.lively, 0.5 * ~roles.protected, 1) + urgent
        kills = np.maximum(knowledge.odds.kills, self.dread * (1 - advised * unarmed * roles.lively))
        risks = LIFE * np.maximum(kills, 0.9 * knowledge.warned)
        watched = (knowledge.watched >= WATCH) | roles.lively | (advised > 0)
        for kind in flagged(untested & self.present & watched):
            yield teach[kind], risks[kind], self.touch(kind, "advice" if advised[kind] else "explore")
        for kind in flagged(knowledge.unshoved & self.present & ~roles.lively & self.scarce):
            yield (
                self.need * self.matter[kind],
                0.0,
                Goal(f"explore: push {self.names(self.flags([kind]))}", shove=(kind,)),
            )
        # What did nothing, blocked or killed may do otherwise with more in hand.
        again = knowledge.untested_as_held & self.present & ~untested & ~roles.lively & ~roles.pushable
        again &= ~roles.removes[:, you] | roles.lethal
        again |= knowledge.untested_bare & self.present & knowledge.untested_as_held
        for kind in flagged(again):
            yield (
                self.need * RETEST * self.matter[kind],
                LIFE * STILL_KILLS * self.deadly[kind],
                self.touch(kind),
            )
        for goal in self.to_gather(set(self.board.held)):
            yield self.need * RETEST * CURIOSITY / 2, 0.0, goal
        # With nothing else left, look again at what was seen least.
        for kind in flagged(
            self.present & ~untested & ~self.deadly & ~roles.pushable & (knowledge.tests[you] < 3)
        ):
            yield -LIFE - 0.01 * knowledge.tests[you, kind], 0.0, self.touch(kind)
        # Something untested may be reached only over what kills, and may be what makes that safe.
        for kind in flagged(untested & self.present & roles.moves):
            if (under := self.under(kind) & self.deadly & ~roles.lively).any():
                yield teach[kind] + 0.01, risks[kind], replace(self.touch(kind), dares=flagged(under))

    def under(self, kind: int) -> np.ndarray:
        board = self.board
        return self.flags(board.kind[board.covered(board.kind == kind)[board.cell]])

    def pushes(self) -> Iterator[Weighed]:
        """A box may be lost for good, which matters most if the win needs it or it ends up against another."""
        roles, odds = self.roles, self.knowledge.odds
        for box in flagged(roles.pushable & self.present):
            risk = (
                0.1
                + 0.5 * max(odds.must_go[box], odds.must_stay[box])
                + 0.3 * roles.pushable
                + 0.3 * self.flags([box])
            )
            lessons = (
                self.lessons(box)
                + self.matter[box] * self.rarity / 4 * self.knowledge.untested[box] * self.present
            )
            lessons[box] *= self.board.counts[box] > 1
            for kind in flagged((lessons > 0) & ~roles.is_shot):
                text = f"explore: push {self.names(self.flags([box]))} into {self.names(self.flags([kind]))}"
                yield (
                    self.need * (0.9 if self.knows_win else 0.6) * lessons[kind],
                    DEAD_END * risk[kind],
                    Goal(text, ((box, kind),)),
                )

    def meetings(self) -> Iterator[Weighed]:
        """Letting a mover get to what it chases, or out among things that it has not met."""
        roles, knowledge = self.roles, self.knowledge
        for mover in flagged((roles.wanders | roles.chases) & self.present):
            within = self.flags(roles.sought_by(mover)) if roles.chases[mover] else self.present
            if (value := (self.lessons(mover) * within).max() * (1 if roles.chases[mover] else 0.3)) > 0:
                risk = (
                    LIFE
                    * self.dread[mover]
                    * knowledge.untested[self.you, mover]
                    * (0.1 if roles.chases[mover] else 1)
                )
                yield from ((self.need * value, risk, goal) for goal in self.to_free(self.flags([mover])))
