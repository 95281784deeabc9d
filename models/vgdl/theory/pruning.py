"""From a sampled theory to the best one near it.

A particle holds whatever the prior drew wherever experience is silent. A plan should not count on that.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..syntax.game import Class, Effect
from .likelihood import Fit
from .meaning import Cast, in_file_order
from .space import JOINTLY, Field, Part, Prior, Theory


def log_prior(theory: Theory, prior: Prior) -> float:
    """Relative to the plainest theory. Each entry that is not the plainest value costs a little extra."""
    total = 0.0
    for values, table in zip(theory, prior, strict=True):
        chosen = table[(*np.indices(table.shape[:-1]), values)]
        total += np.log(np.maximum(chosen, 1e-30) / np.maximum(table[..., 0], 1e-30), dtype=float).sum()
        total -= 0.1 * np.count_nonzero(values)
    return float(total)


class Draft:
    """A theory with each part reset to its plainest value, unless that made it less probable."""

    def __init__(self, theory: Theory, cast: Cast, prior: Prior, fit: Callable[[Theory], Fit]) -> None:
        self.theory: Theory = jax.tree.map(np.array, theory)
        self._cast, self._prior, self._fit = cast, prior, fit
        rules = self.theory.rules
        numbers = in_file_order(np.arange(rules[..., 0].size).reshape(rules.shape[:3]))
        rules.reshape(-1, len(Part))[numbers[~np.asarray(fit(self.theory).fired)]] = 0
        self.score = self._log_joint()
        self._simplify_rules()
        self._shorten_pushes()
        self._simplify_colors()
        self._prefer_obstacles()
        self._attempt(self.theory.clock, slice(None))
        self._orient_rules()

    def _log_joint(self) -> float:
        return float(self._fit(self.theory).log_likelihood) + log_prior(self.theory, self._prior)

    def _attempt(self, array: np.ndarray, index: Any, value: Any = 0) -> bool:
        """Set an entry, unless the theory gets worse. Returns whether it has that value now."""
        old = array[index].copy()
        array[index] = value
        if np.array_equal(old, array[index]):
            return True
        if (score := self._log_joint()) >= self.score - 1e-6:
            self.score = score
            return True
        array[index] = old
        return False

    def _simplify_rules(self) -> None:
        rules = self.theory.rules
        for index in map(tuple, np.argwhere(rules[..., Part.EFFECT])[::-1]):
            if self._attempt(rules, index):
                continue
            effect, _, reward = rules[index]
            if effect >= Effect.killSprite:
                self._attempt(rules, index, (Effect.killSprite, 0, reward))
                self._attempt(rules, (*index, Part.REWARD))
            elif effect not in (Effect.reverseDirection, Effect.turnAround) or not self._attempt(
                rules, index, (Effect.stepBack, 0, 0)
            ):
                self._attempt(rules, index, (effect, 0, 0))

    def _shorten_pushes(self) -> None:
        """What is pushed to its death in one frame looks the same as what dies at a touch, which takes one rule."""
        rules = self.theory.rules
        effects = rules[..., Part.EFFECT]
        for push in map(tuple, np.argwhere(effects == Effect.bounceForward)):
            for victim, pusher in (push[:2], push[1::-1]) if push[1] < len(rules) else ():
                for death in map(tuple, np.argwhere(effects[victim] >= Effect.killSprite)):
                    shorter = rules.copy()
                    shorter[push] = shorter[victim][death] = 0
                    shorter[victim, pusher, 0] = rules[victim][death]
                    if effects[push] == Effect.bounceForward:
                        self._attempt(rules, slice(None), shorter)

    def _simplify_colors(self) -> None:
        for field in (Field.WIN, Field.LOSS):  # a needless group cannot be taken apart one colour at a time
            roles = self.theory.colors[:, field]
            self._attempt(roles, roles == JOINTLY)
        for kind in np.flatnonzero(self._cast.seen):
            plain = self._attempt(self.theory.colors, (kind, slice(Field.WIN)))
            for field in (Field.WIN, Field.LOSS) if plain else Field:
                self._attempt(self.theory.colors, (kind, field))

    def _prefer_obstacles(self) -> None:
        """A box that stayed put may have been blocked, or need a rest between pushes.

        Plans that allow for the rest are slow and never put it to the test, so the block gets its own trial.
        """
        colors, rules = self.theory.colors, self.theory.rules
        still = (colors[:, Field.CLASS] < Class.Missile) & ~self._cast.controlled
        pushes = (rules[:, :-1, :, Part.EFFECT] == Effect.bounceForward).any(-1)
        for box in np.flatnonzero(still & (pushes | pushes.T).any(1) & (colors[:, Field.COOLDOWN] > 0)):
            before = colors.copy(), rules.copy(), self.score
            colors[box, Field.COOLDOWN] = 0
            self.score = self._log_joint()
            for obstacle in np.flatnonzero(self._cast.met[box] & ~rules[box].any((1, 2))):
                self._attempt(rules, (box, obstacle, 0, Part.EFFECT), Effect.stepBack)
            self._simplify_rules()
            if self.score < before[2]:
                colors[:], rules[:], self.score = before

    def _orient_rules(self) -> None:
        """Blocking and pushing work from either side. Write them as people do: `box avatar > bounceForward`."""
        colors, rules = self.theory.colors, self.theory.rules
        effects = rules[:, :-1, :, Part.EFFECT]
        pushes = (effects == Effect.bounceForward).any(-1)
        mobility = 2 * (self._cast.controlled | (colors[:, Field.CLASS] >= Class.Missile))
        mobility = np.maximum(mobility, (pushes | pushes.T)[mobility > 0].any(0))
        for actor, partner, _ in np.argwhere(
            (effects == Effect.stepBack) | (effects == Effect.bounceForward)
        ):
            lead = mobility[actor] - mobility[partner]
            if (lead > 0) if pushes[actor, partner] else (lead < 0):
                self._attempt(
                    rules, ([actor, partner], [partner, actor]), rules[[partner, actor], [actor, partner]]
                )
