"""What each type means to the player, read from the rules: goal, threat, tool, ally or obstacle."""

import functools

import numpy as np

from ..syntax.game import (
    AVATARS,
    EDGE,
    MOVERS,
    REMOVING_EFFECTS,
    SHOOTERS,
    SPAWNERS,
    Class,
    Effect,
    Game,
)

REWARD = 0.5  # the worth of a point, against 1 for a sprite that must go: points hint at the goal, no more
ALLY = 2.0
NUISANCE = 0.3


class Roles:
    """Arrays by kind, and by pair of kinds as [actor, partner]."""

    def __init__(self, game: Game, avatar: int) -> None:
        self.game, self.avatar = game, avatar
        kinds, index = len(game.types), game.index
        player = game.types[avatar]
        self.shot = index[player.stype] if player.cls in SHOOTERS and player.stype else None
        self.moves = self._flags(*MOVERS)
        self.spawns = self._flags(*SPAWNERS)
        self.is_player = self._flags(*AVATARS)
        self.is_shot = np.arange(kinds) == self.shot
        self.lively = (self.moves | self.spawns | self._flags(Class.Flicker)) & ~self.is_shot

        self.has = np.zeros((len(Effect), kinds, kinds), bool)
        self.becomes = np.full((kinds, kinds), -1)
        self.points = np.zeros((kinds, kinds))
        for rule in reversed(game.rules):  # the first rule that removes a sprite is the one that counts
            if rule.partner != EDGE:
                pair = index[rule.actor], index[rule.partner]
                self.has[(rule.effect, *pair)] = True
                self.points[pair] += rule.score
                if rule.effect in REMOVING_EFFECTS:
                    self.becomes[pair] = index[rule.target or ""] if rule.effect == Effect.transformTo else -1
        self.blocks: np.ndarray = self.has[Effect.stepBack] | self.has[Effect.stepBack].T
        self.removes: np.ndarray = self.has[list(REMOVING_EFFECTS)].any(0) & ~self.blocks
        self.bounces = self.has[Effect.bounceForward] | self.has[Effect.bounceForward].T
        self.interacts = self.has.max(0) | self.has.max(0).T
        self.pushable = self.bounces[avatar] & ~self.blocks[avatar] & ~self.moves
        self.portal = self.has[Effect.teleportToExit, avatar] & ~self.blocks[avatar]
        self.lethal = self.removes[avatar] & ~(
            (self.becomes[avatar] >= 0) & self.is_player[self.becomes[avatar]]
        )

        self.must_go, self.protected = (self._counted(win) for win in (True, False))
        self.protected &= ~self.is_player & ~self.must_go
        self.wins_by_waiting = any(ending.win and not ending.types for ending in game.endings)
        self.worth = self._worth()

    def _flags(self, *classes: Class) -> np.ndarray:
        return np.array([sprite.cls in classes for sprite in self.game.types])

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
        deadly, name = self.lethal.copy(), self.game.types[self.avatar].name
        for kind in np.flatnonzero(deadly):
            partner = self.game.types[kind].name
            deadly[kind] = any(
                rule.effect != Effect.killIfHasLess or held[rule.target or ""] <= rule.amount
                for rule in self.game.rules
                if (rule.actor, rule.partner) == (name, partner) and rule.effect in REMOVING_EFFECTS
            )
        return deadly

    def offspring(self, flags: np.ndarray) -> np.ndarray:
        """Flags for the spawners whose children are among the flagged kinds."""
        children = [self.game.index.get(sprite.stype or "", 0) for sprite in self.game.types]
        return self.spawns & flags[children]


roles_of = functools.lru_cache(maxsize=8)(Roles)
