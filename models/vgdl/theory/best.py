"""The most probable theory that a short search can find.

A particle holds whatever the prior drew wherever experience is silent. A plan should not count on that.
"""

import operator
from collections.abc import Callable

import numpy as np

from .edits import Aim, Focus, aim_at
from .focus import everywhere, faults_of
from .guide import with_theory
from .likelihood import fit
from .space import Clock, Field, Part, Tables, Theory, space_of
from .sweep import Manner, Swept, Target, sweep
from .witness import Witness

ROUND = 400  # edits


def _for_search(prior: Tables) -> Tables:
    """An entry that a class or an effect does not read is left at 0, which then stands for all of its values.

    Nor is anything likelier than the plainest value, so that a prior alone never makes the theory say something.
    """
    color, pair, clock, contacts, stakes = map(np.copy, prior[:-1])
    color[[Field.STYPE, Field.ORIENTATION, Field.LIMIT, Field.PROB], 0] = pair[:, Part.TARGET, 0] = 1
    for rows in (
        color[Field.CLASS],
        color[Field.WIN :],
        pair[0, Part.EFFECT],
        clock[Clock.OUTCOME],
        contacts,
        stakes,
    ):
        rows[..., 0] = np.maximum(rows[..., 0], 1.1 * rows[..., 1:].max(-1))
    return Tables(color, pair, clock, contacts, stakes, prior.tied)


def _ruled(theory: Theory) -> np.ndarray:
    """Flags for the pairs with a rule either way round."""
    ruled = theory.rules[..., Part.EFFECT].any(-1)
    ruled[:, :-1] |= ruled[:, :-1].T
    return ruled


class Climber:
    """It climbs the posterior of `game_model`. `added` is the part of its log density that the native chain lacks."""

    def __init__(
        self,
        rng: np.random.Generator,
        target: Target,
        guide: Theory,
        witness: Witness,
        added: Callable[[Theory], float] | None = None,
    ) -> None:
        self._rng, self._guide, self._witness, self._added = rng, guide, witness, added
        self._target = target._replace(prior=_for_search(target.prior))
        self._everywhere = self._aim(everywhere(witness, target.known.capacity))

    def _aim(self, focus: Focus, theory: Theory | None = None) -> Aim:
        guide = with_theory(Theory(*map(np.copy, self._guide)), theory) if theory else self._guide
        return aim_at(guide, self._target.known, (1, focus))

    def _sweep(
        self,
        theory: Theory,
        manner: Manner,
        moves: int = 0,
        aim: Aim | None = None,
        target: Target | None = None,
    ) -> Swept:
        swept = sweep(
            self._rng.integers(2**31), theory, target or self._target, aim or self._everywhere, moves, manner
        )
        if self._added and self._added(swept.theory) < self._added(theory):
            vetted = self._vetted(theory, swept.theory)
            return Swept(*vetted, swept.before, self.score(vetted) - self.score(theory))
        return swept

    def _vetted(self, old: Theory, new: Theory) -> Theory:
        """The best of the new theory, and the old one with each changed line that does no harm."""
        theory, score = old, self.score(old)
        for part, depth in enumerate((1, 2, 0)):
            differs = (old[part] != new[part]).reshape(*old[part].shape[:depth], -1).any(-1)
            for place in map(tuple, np.argwhere(differs)):
                other = Theory(*map(np.copy, theory))
                other[part][place] = new[part][place]
                if (own := self.score(other)) >= score:
                    theory, score = other, own
        return new if self.score(new) > score else theory

    def score(self, theory: Theory) -> float:
        """The log density, but for a constant."""
        before = sweep(0, theory, self._target, self._everywhere, 0, Manner.CLIMB).before
        added = self._added(theory) if self._added else 0
        return float(before + added - sum(costs.sum() for costs in self._costs(theory)))

    def _costs(self, theory: Theory) -> Theory:
        """For each entry, how much less probable it is than the plainest, in nats."""
        costs = Theory(*(np.zeros(values.shape) for values in theory))
        for own, values, table in zip(costs, theory, self._target.prior.plain, strict=True):
            rows, (chosen,) = table.reshape(-1, table.shape[-1]), values.ravel().nonzero()
            own.flat[chosen] = np.log(
                rows[chosen % len(rows), 0] / rows[chosen % len(rows), values.flat[chosen]]
            )
        return costs

    def reconsider(self, theory: Theory, tries: int) -> Theory:
        """Strike out a colour's line or a pair's rules, most likely an improbable one, and explain afresh."""
        colors, rules, _ = self._costs(theory)
        pairs = rules.sum((2, 3))
        pairs[:, :-1] = np.triu(pairs[:, :-1] + np.tril(pairs[:, :-1], -1).T)
        weights = np.maximum(np.append(colors[:, : Field.WIN].sum(1), pairs), 0) ** 2
        if not weights.any():
            return theory
        score = self.score(theory)
        for part in self._rng.choice(
            len(weights), min(tries, int(np.count_nonzero(weights))), False, weights / weights.sum()
        ):
            other, (a, b) = Theory(*map(np.copy, theory)), divmod(part - len(colors), pairs.shape[1])
            if part < len(colors):
                other.colors[part, : Field.WIN] = 0
            else:
                other.rules[a, b] = other.rules[b : b + 1, a] = 0
            # The other rules stand meanwhile, or else the quickest mend would be to drop them too.
            free = Focus(~_ruled(other), np.arange(len(colors)) != part, 1)
            other = self._sweep(self.mend(other, 1, free), Manner.TIDY).theory
            if (new := self.score(other)) > score + 0.01:
                theory, score = other, new
        return theory

    def tidy(self, theory: Theory) -> Theory:
        """With each part at its plainest, unless that is less probable, and each that is left tried in other forms."""
        theory = self._sweep(theory, Manner.TIDY).theory
        ruled = _ruled(theory)
        # A colour's numbers may stand in for a rule about it, as a cooldown does for a block.
        focus = Focus(
            ruled + 0.5 * theory.colors[:, [Field.SPEED, Field.COOLDOWN]].any(1)[:, None],
            0.1 + theory.colors.any(1),
            1,
        )
        climbed = self._sweep(
            theory,
            Manner.CLIMB,
            15 * int(ruled.sum() + self._target.known.seen.sum()),
            self._aim(focus, theory),
        )
        return self._sweep(climbed.theory, Manner.TIDY).theory

    def mend(self, theory: Theory, rounds: int, within: Focus | None = None) -> Theory:
        """Edit it where it is at fault. Rounds that find nothing count against `rounds`."""
        _, known, experience, _ = self._target
        while rounds > 0 and (standing := fit(theory, known, experience)).faults:
            focus = faults_of(standing, experience.scenes, known.capacity)
            focus = Focus(*map(operator.mul, focus, within)) if within else focus
            swept = self._sweep(theory, Manner.CLIMB, ROUND, self._aim(focus))
            theory, rounds = swept.theory, rounds - int(swept.gain < 3)
        return theory

    def rethink(self, theory: Theory) -> Theory:
        """The same by annealing, for faults that no single edit mends."""
        _, known, experience, _ = self._target
        focus = faults_of(fit(theory, known, experience), experience.scenes, known.capacity)
        return self._sweep(
            theory, Manner.ANNEAL, 8 * ROUND, self._aim(focus._replace(pairs=focus.pairs**2))
        ).theory

    def without_advice(self, theory: Theory) -> Theory:
        told = self._target.told
        deaf = self._target._replace(told=told._replace(count=np.int32(0)))
        return self._sweep(theory, Manner.TIDY, target=deaf).theory if told.count else theory

    def as_written(self, theory: Theory) -> Theory:
        """Where a rule works from either side, the way that people write it: `box avatar > bounceForward`."""
        known, tallies = self._target.known, self._witness.tallies
        traits = [option.traits for option in space_of(known.vocabulary).options]
        effects = theory.rules[:, :-1, :, Part.EFFECT]
        pushes, blocks = (
            np.array([getattr(t, name) for t in traits])[effects].any(-1)
            for name in ("pushes_partner", "blocks_partner")
        )
        mobility = 2 * (known.controlled | (tallies.own_moves[: known.capacity] > 0))
        mobility = np.maximum(mobility, (pushes | pushes.T)[mobility > 0].any(0))
        lead = mobility[:, None] - mobility
        for actor, partner in np.argwhere(
            np.where(pushes, lead > 0, blocks & (lead < 0)) & known.met[:, :-1].T
        ):
            turned = theory._replace(rules=theory.rules.copy())
            turned.rules[[actor, partner], [partner, actor]] = theory.rules[
                [partner, actor], [actor, partner]
            ]
            theory = turned if self.score(turned) > self.score(theory) - 0.01 else theory
        return theory
