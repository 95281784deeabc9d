"""From a sampled theory to the best one near it.

A particle holds whatever the prior drew wherever experience is silent. A plan should not count on that.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.encoding import EDGE_KIND
from ..engine.traits import EffectTraits
from ..rules.effects import KILL_SPRITE, STEP_BACK
from ..rules.parameters import SINGLETON
from .digests import PAIR_WORDS, pair_number
from .likelihood import NO_RIVAL, Fit
from .space import JOINTLY, Field, KnownColors, Part, Prior, Theory, space_of

Scoring = Callable[
    [Theory, Fit], tuple[float, Fit]
]  # given a rival: the log likelihood with advice, and the fit


class Draft:
    """A theory with each part reset to its plainest value, unless that made it less probable."""

    def __init__(self, theory: Theory, known: KnownColors, prior: Prior, scoring: Scoring) -> None:
        self.theory = Theory(*map(np.array, theory))
        self._known, self._scoring, self._space = known, scoring, space_of(known.vocabulary)
        # The log prior, relative to the plainest theory. Any other value costs a little extra.
        logs = [np.log(np.maximum(table, 1e-30), dtype=float) for table in prior]
        self._costs = [
            (log - log[..., :1] - 0.1 * (np.arange(log.shape[-1]) > 0)).reshape(-1, log.shape[-1])
            for log in logs
        ]
        self._traits = [option.traits for option in self._space.options]
        self._drop_unused(scoring(self.theory, NO_RIVAL)[1])
        self.score, self._fit = self._log_joint(NO_RIVAL)
        self._simplify_rules()
        self._shorten_detours()
        self._merge_removals()
        self._simplify_colors()
        self._prefer_obstacles()
        self._attempt(self.theory.clock, slice(None))
        self._orient_rules()

    def _log_joint(self, rival: Fit) -> tuple[float, Fit]:
        score, fit = self._scoring(self.theory, rival)
        for values, costs in zip(self.theory, self._costs, strict=True):
            (chosen,) = values.ravel().nonzero()
            score += costs[chosen % len(costs), values.flat[chosen]].sum()
        return score, fit

    def _attempt(self, array: np.ndarray, index: Any, value: Any = 0) -> bool:
        """Set an entry, unless the theory gets worse. Returns whether it has that value now."""
        old = array[index].copy()
        array[index] = value
        if (old == array[index]).all():
            return True
        score, fit = self._log_joint(self._fit)
        if score >= self.score - 1e-6:
            self.score, self._fit = score, fit
            return True
        array[index] = old
        return False

    def _having(self, test: Callable[[EffectTraits], Any]) -> Any:
        """Flags for the rules whose effect has some trait."""
        return np.array([bool(test(traits)) for traits in self._traits])[self.theory.rules[..., Part.EFFECT]]

    def _drop_unused(self, fit: Fit) -> None:
        """What can make no difference: rules of pairs that never touched, and numbers that a class does not read."""
        colors, rules, _ = self.theory
        kinds, words = np.arange(len(colors)), np.bitwise_or.reduce(fit.contacts.reshape(-1, PAIR_WORDS))
        pairs = pair_number(kinds[:, None], np.append(kinds, EDGE_KIND))
        rules[(words[pairs >> 5] >> (pairs & 31)) & 1 == 0] = 0
        rules[rules[..., Part.EFFECT] == 0] = 0
        for line, controlled in zip(colors, self._known.controlled, strict=True):
            chooser = Field.AVATAR_CLASS if controlled else Field.CLASS
            cls = (self._space.avatars if controlled else self._space.classes)[line[chooser]]
            used = {
                chooser.name,
                "WIN",
                "LOSS",
                *(parameter.entry for parameter in (SINGLETON, *cls.parameters)),
            }
            line[[field.name not in used for field in Field]] = 0

    def _simplify_rules(self) -> None:
        rules, (kill, block) = (
            self.theory.rules,
            (self._space.index(e.name) for e in (KILL_SPRITE, STEP_BACK)),
        )
        for index in map(tuple, np.argwhere(rules[..., Part.EFFECT])[::-1]):
            if self._attempt(rules, index):
                continue
            option, _, reward = rules[index]
            if self._traits[option].removes and self._attempt(rules, index, (kill, 0, reward)):
                self._attempt(rules, (*index, Part.REWARD))
            elif not (self._traits[option].turns and self._attempt(rules, index, (block, 0, 0))):
                self._attempt(rules, (*index, Part.TARGET))
                self._attempt(rules, (*index, Part.REWARD))

    def _shorten_detours(self) -> None:
        """What is sent to its death in one frame looks the same as what dies at a touch, which takes one rule."""
        rules = self.theory.rules
        for detour in map(
            tuple, np.argwhere(self._having(lambda t: t.pushes or t.turns or t.teleports)[:, :-1])
        ):
            for victim, other in (detour[:2], detour[1::-1]):
                for death in map(tuple, np.argwhere(self._having(lambda t: t.removes)[victim])):
                    shorter = rules.copy()
                    shorter[detour] = shorter[victim][death] = 0
                    shorter[victim, other, 0] = rules[victim][death]
                    if rules[detour].any():
                        self._attempt(rules, slice(None), shorter)

    def _merge_removals(self) -> None:
        """Where the catalogue has an effect that removes both, one rule may do for two."""
        rules, removes = self.theory.rules, self._having(lambda traits: traits.removes)[:, :-1].any(-1)
        for option in self._space.options_that(lambda traits: traits.removes and traits.removes_partner):
            for a, b in np.argwhere(np.triu(removes & removes.T, 1)):
                merged = np.zeros_like(rules[:2, 0])
                merged[0, 0] = option, 0, rules[[a, b], [b, a], :, Part.REWARD].max()
                self._attempt(rules, ([a, b], [b, a]), merged)

    def _simplify_colors(self) -> None:
        colors = self.theory.colors
        for field in (Field.WIN, Field.LOSS):  # a needless group cannot be taken apart one colour at a time
            self._attempt(colors[:, field], colors[:, field] == JOINTLY)
        for kind in np.flatnonzero(self._known.seen):
            self._attempt(colors, (kind, slice(Field.WIN)))
            for entry in np.flatnonzero(colors[kind]):
                self._attempt(colors, (kind, entry))

    def _moves_itself(self) -> np.ndarray:
        movers = self._space.classes_that(lambda traits: traits.moves)
        return self._known.controlled | np.isin(self.theory.colors[:, Field.CLASS], movers)

    def _prefer_obstacles(self) -> None:
        """A box that stayed put may have been blocked, or need a rest between pushes.

        Plans that allow for the rest are slow and never put it to the test, so the block gets its own trial.
        """
        colors, rules = self.theory.colors, self.theory.rules
        pushes = self._having(lambda traits: traits.pushes)[:, :-1].any(-1)
        for box in np.flatnonzero(
            ~self._moves_itself() & (pushes | pushes.T).any(1) & (colors[:, Field.COOLDOWN] > 0)
        ):
            before = colors.copy(), rules.copy(), self.score, self._fit
            colors[box, Field.COOLDOWN] = 0
            self.score, self._fit = self._log_joint(NO_RIVAL)
            for obstacle in np.flatnonzero(self._known.met[box] & ~rules[box].any((1, 2))):
                self._attempt(rules, (box, obstacle, 0, Part.EFFECT), self._space.index(STEP_BACK.name))
            self._simplify_rules()
            if self.score < before[2]:
                colors[:], rules[:], self.score, self._fit = before

    def _orient_rules(self) -> None:
        """Where a rule works from either side, write it as people do: `box avatar > bounceForward`."""
        rules, mobility = self.theory.rules, 2 * self._moves_itself()
        pushes = self._having(lambda traits: traits.pushes)[:, :-1].any(-1)
        mobility = np.maximum(mobility, (pushes | pushes.T)[mobility > 0].any(0))
        for actor, partner, _ in np.argwhere(
            self._having(lambda t: t.blocks_partner or t.pushes_partner)[:, :-1]
        ):
            lead = mobility[actor] - mobility[partner]
            if (lead > 0) if pushes[actor, partner] else (lead < 0):
                self._attempt(
                    rules, ([actor, partner], [partner, actor]), rules[[partner, actor], [actor, partner]]
                )
