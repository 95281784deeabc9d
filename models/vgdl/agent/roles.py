"""What each type means to the player, read from the rules' traits: goal, threat, tool, ally or obstacle."""

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ..engine.traits import EffectTraits, comes_before, shot_of, traits_of_rule, traits_of_type
from ..syntax.game import EDGE, Game, Rule

REWARD = 0.5  # the worth of a point, against 1 for a sprite that must go: points hint at the goal, no more
ALLY = 2.0
NUISANCE = 0.3


class Roles:
    """Arrays by kind, and by pair of kinds as [actor, partner]."""

    def __init__(self, game: Game, avatar: int) -> None:
        self.game, self.avatar, self.player = game, avatar, game.types[avatar]
        kinds, index = len(game.types), game.index
        self.traits = [traits_of_type(game, name) for name in index]
        self.keys, self.climbs = game.class_of(self.player.name).keys, self.traits[avatar].climbs
        self.shot = index.get(shot_of(game, self.player.name) or "")
        self.moves, self.spawns, self.wanders, self.chases, self.flies, expires = (
            np.array([getattr(traits, name) for traits in self.traits])
            for name in ("moves", "spawns", "wanders", "chases", "flies", "expires")
        )
        self.is_player, self.is_shot = np.isin(list(index), game.avatars), np.arange(kinds) == self.shot
        self.lively = (self.moves | self.spawns | expires) & ~self.is_shot

        self._rules = [(rule, traits_of_rule(game, rule)) for rule in game.rules if rule.partner != EDGE]
        self.becomes, self.points = np.full((kinds, kinds), -1), np.zeros((kinds, kinds))
        for rule, traits in reversed(
            self._rules
        ):  # the first rule that removes a sprite is the one that counts
            self.points[index[rule.actor], index[rule.partner]] += rule.score
            if traits.removes:
                self.becomes[index[rule.actor], index[rule.partner]] = (
                    index[rule.product or ""] if traits.replaces else -1
                )
        self.blocks = self._pairs(lambda t: t.blocks) | self._pairs(lambda t: t.blocks_partner).T
        live = [(rule, traits) for rule, traits in self._rules if not self._is_forestalled(rule)]
        self.removes = (
            self._pairs(lambda t: t.removes, live) | self._pairs(lambda t: t.removes_partner, live).T
        )
        self.kills = self._pairs(lambda t: t.only_removes)
        self.may_remove = self._pairs(lambda t: t.may_remove)
        self.spares = self._pairs(lambda t: t.spares_holder)
        self.collects = self._pairs(lambda t: t.gives > 0) | self._pairs(lambda t: t.gains > 0).T
        self.spends = self._pairs(lambda t: t.gives < 0) | self._pairs(lambda t: t.gains < 0).T
        pushed = self._pairs(lambda t: t.pushes) | self._pairs(lambda t: t.pushes_partner).T
        self.bounces = pushed | pushed.T
        acting = [
            (rule, traits)
            for rule, traits in self._rules
            if rule.score or game.vocabulary.effects[rule.effect].step
        ]
        self.interacts = self._pairs(lambda _: True, acting) | self._pairs(lambda _: True, acting).T
        self.blocks &= ~self.removes  # where a removal comes first
        self.pushable = pushed[:, avatar] & ~self.blocks[avatar] & ~self.moves
        self.portal = self._pairs(lambda t: t.teleports, live)[avatar]
        self.lethal = self.removes[avatar] & ~(
            (self.becomes[avatar] >= 0) & self.is_player[self.becomes[avatar]]
        )

        self.breakable = self.removes[:, avatar] & ~self.lethal
        if self.shot is not None:
            self.breakable |= self.removes[:, self.shot]

        self.must_go, self.protected = (self._counted(win) for win in (True, False))
        self.protected &= ~self.is_player & ~self.must_go
        self.wins_by_waiting = any(ending.win and not ending.types for ending in game.endings)
        self.worth = self._worth()

    def _pairs(self, test: Callable[[EffectTraits], Any], rules: Any = None) -> np.ndarray:
        flags, index = np.zeros((len(self.game.types),) * 2, bool), self.game.index
        for rule, traits in self._rules if rules is None else rules:
            flags[index[rule.actor], index[rule.partner]] |= test(traits)
        return flags

    def _is_forestalled(self, rule: Rule) -> bool:
        """Whether a block parts the two before this rule's turn."""
        return any(
            traits.blocks
            and {other.actor, other.partner} == {rule.actor, rule.partner}
            and comes_before(self.game, other, rule)
            for other, traits in self._rules
        )

    def _counted(self, win: bool) -> np.ndarray:
        names = {name for ending in self.game.endings if ending.win == win for name in ending.types}
        return np.array([sprite.name in names for sprite in self.game.types])

    def _worth(self) -> np.ndarray:
        """Of one more sprite of each kind. The protected are valued apart, since the last one counts most."""
        raiders = self.removes[self.protected].any(0) & ~self.is_player & ~self.is_shot
        targets = self.must_go & ~self.is_shot  # a shot goes by itself, and must not be grudged
        worth = np.where(targets, -1.0, -NUISANCE * ((raiders | self.lethal) & self.lively))
        helps = (self.gains(worth + self.protected) > 0).any(0)
        harmless = self.moves & (worth == 0) & ~self.protected & ~self.is_shot
        return worth + ALLY * (harmless & helps & ~self.removes[:, self.avatar])

    def gains(self, worth: np.ndarray) -> np.ndarray:
        """What each actor's fate on touching each partner adds to a sum of worths."""
        created = np.where(self.becomes >= 0, worth[self.becomes], 0)
        return self.removes * (created - worth[:, None])

    def gain_by(self, tool: int, worth: np.ndarray) -> np.ndarray:
        """For each kind, the gain and the points from bringing `tool` into contact with it."""
        gains = self.gains(worth) + REWARD * np.sign(self.points)
        return gains[:, tool] + gains[tool]

    def deadly(self, held: dict[str, int]) -> np.ndarray:
        """The lethal kinds, less those that what is held protects against."""
        deadly, you = self.lethal.copy(), self.player.name
        for kind in np.flatnonzero(deadly & self.spares[self.avatar]):
            rules = [
                (r, traits)
                for r, traits in self._rules
                if (r.actor, r.partner) == (you, self.game.types[kind].name)
            ]

            def is_spared(rule: Rule, rules: Any = rules) -> bool:
                changes = (
                    r
                    for r, t in rules
                    if t.gains and r.resource == rule.resource and comes_before(self.game, r, rule)
                )
                return held[rule.resource or ""] + sum(change.amount for change in changes) > rule.amount

            deadly[kind] = any(
                traits.removes and not (traits.spares_holder and is_spared(r)) for r, traits in rules
            )
        return deadly

    def locks(self, held: dict[str, int]) -> dict[int, str]:
        """The kinds that the avatar would remove if it held more, each with the resource that it asks for."""
        return {
            self.game.index[rule.actor]: rule.resource or ""
            for rule, traits in self._rules
            if traits.needs_holder
            and rule.partner == self.player.name
            and held[rule.resource or ""] < rule.amount
        }

    def sources(self, resources: Collection[str]) -> np.ndarray:
        """Flags for the kinds whose touch gives the avatar one of these."""
        flags, you = np.zeros(len(self.game.types), bool), self.player.name
        for rule, traits in self._rules:
            if traits.gives > 0 and rule.partner == you:
                flags[self.game.index[rule.actor]] |= (rule.resource or rule.actor) in resources
            elif traits.gains > 0 and rule.actor == you:
                flags[self.game.index[rule.partner]] |= rule.resource in resources
        return flags

    def sought_by(self, kind: int) -> list[int]:
        return [self.game.index[name] for name in self.game.family(self.game.types[kind].stype)]

    def offspring(self, flags: np.ndarray) -> np.ndarray:
        """Flags for the spawners whose children are among the flagged kinds."""
        children = [self.game.index.get(sprite.stype or "", 0) for sprite in self.game.types]
        return self.spawns & flags[children]


roles_of = functools.lru_cache(maxsize=8)(Roles)
