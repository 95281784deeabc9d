"""How surprising each frame was, and how much it taught, from particles that are weighed at every frame.

A frame that few of them foresaw is brought in by degrees, with moves in between. Otherwise its surprise would only
say whether one of twenty had happened to guess the rule.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import entr, logsumexp, softmax

from ppl.inference import Population, importance, reweight

from ..native.scalar import on_cpu
from ..perception.records import Record
from ..perception.scenes import Header
from ..perception.tallies import kinds_in
from .assertions import mentioned_pairs
from .bridge import PARTS, Bridge, Gains
from .edits import Aim, Focus
from .likelihood import Experience, fit
from .model import game_model
from .space import Field, Part
from .steps import weighted_step
from .sweep import Target
from .theorist import Theorist, key_from, particles_of

FIRST_RUNG, RUNG = (
    1.5,
    1.5,
)  # the nats that the first step brings in, and the factor from one power to the next
RUNG_MOVES = 300
MOST_FAILURES = (
    3  # frames in a row that stayed unexplained, after which it waits for the best theory to explain one
)
LONGEST_PAUSE = 40  # frames between moves
NOTABLE = 0.1  # nats
ROUNDS, ROUND_MOVES = (
    3,
    12,
)  # of draws for an entropy, and the moves before each for every entry that is measured


class News(NamedTuple):
    """Of one frame, in nats."""

    surprise: float
    update: float  # KL(beliefs after it || beliefs before)
    update_classes: float
    update_interactions: float
    update_endings: float
    entropy: float


class Forecaster:
    """Call `weigh` after every frame that the theorist sees, the first of an episode too."""

    def __init__(self, theorist: Theorist) -> None:
        self._mind, self._rng = theorist, np.random.default_rng([theorist.seed, 7])
        self._experience: Experience = jax.tree.map(np.array, theorist.target.experience)
        self._context: Any = None  # what is known and told
        self._capacity = self._moved_at = self._failures = 0

    @on_cpu
    def weigh(self) -> News:
        mind = self._mind
        mind.think()
        mind.listen()
        target, old = mind.target, self._experience
        self._experience = jax.tree.map(np.array, target.experience)
        bridge = Bridge(old, self._experience, target.known)
        self._take_in_colors(target._replace(experience=bridge.old))
        gains, everything = bridge.gains(self._theories), np.ones(len(bridge.touched), bool)
        parts, varied = bridge.by_part(gains, everything, True, True), np.ptp(gains.scenes, axis=0) > 0.01
        if self._needs_degrees(bridge, gains, parts.sum(0)):
            varied |= bridge.sharpest(gains)
            evidence, gains = self._by_degrees(bridge, gains, target)
            parts = bridge.by_part(gains, everything, True, True)
        else:
            evidence = self._weigh_by(parts)
        weights = softmax(self._log_weights)
        updates = parts @ weights - evidence
        total, updates = max(updates.sum(), 0.0), np.maximum(updates, 0)
        updates *= total / max(updates.sum(), 1e-12)
        if (
            1 / (weights @ weights) < len(weights) / 2
            or mind.witness.frames >= self._moved_at + LONGEST_PAUSE
        ):
            self._step(target, mind.aim(target), mind.inference.moves * len(mind.tracker.colors))
        self._note_entropies(bridge, varied, updates > NOTABLE)
        seen = target.known.seen
        entropy = self._of_colors[seen].sum() + self._of_pairs[seen][:, np.append(seen, True)].sum()
        return News(*map(float, (max(-evidence.sum(), 0), total, *updates, entropy)))

    def _take_in_colors(self, target: Target) -> None:
        """Draw the lines of new colours and pairs, and take in what advice says of them, before the frame counts."""
        mind, tables = self._mind, self._mind.tables
        known, told = (
            [leaf.tobytes() for leaf in jax.tree.leaves(part)] for part in (target.known, target.told)
        )
        if self._capacity != mind.capacity:
            self._capacity, self._context = mind.capacity, None
            args = mind.arguments(target)
            self._adopt(importance(key_from(self._rng), game_model, args, {}, mind.inference.particles))
            rows = tables.color[[Field.CLASS, Field.WIN, Field.LOSS]]
            self._of_colors = np.tile(entr(rows).sum(1, dtype=float), (mind.capacity, 1))
            self._of_colors[0] = entr(tables.color[Field.AVATAR_CLASS]).sum(), 0, 0
            self._of_pairs = np.full(target.known.met.shape, entr(tables.pair[0, Part.EFFECT]).sum(), float)
        if self._context is None or told != self._context[1]:
            for _ in range(3):
                self._step(target, mind.aim(target), 2 * mind.inference.moves * len(mind.tracker.colors))
            colors = np.zeros(self._of_colors.shape, bool)
            for entry in (
                e for told in mind.evidence for entries in told.pattern for e in entries if not e.table
            ):
                colors[entry.place[0]] |= np.array([Field.CLASS, Field.WIN, Field.LOSS]) == entry.place[1]
            self._measure(colors, mentioned_pairs(mind.evidence, self._of_pairs.shape))
        elif known != self._context[0]:
            self._adopt(reweight(key_from(self._rng), game_model, self._population, mind.arguments(target)))
        self._context = known, told

    def _adopt(self, population: Population) -> None:
        self._population, self._theories = population, particles_of(population)[1]
        self._log_weights = np.asarray(population.log_weights, float)

    def _step(self, target: Target, aim: Aim, moves: int) -> None:
        args, aim = self._mind.arguments(target), jax.device_put(aim)
        self._adopt(weighted_step(key_from(self._rng), self._population, args, aim, moves))
        self._moved_at = self._mind.witness.frames

    def _weigh_by(self, parts: np.ndarray) -> np.ndarray:
        """Returns what each part adds to the log evidence, given those before it."""
        running = self._log_weights + np.vstack([np.zeros(parts.shape[1]), parts.cumsum(0)])
        totals = logsumexp(running, axis=1)
        self._log_weights = running[-1] - totals[-1]
        return np.diff(totals)

    def _needs_degrees(self, bridge: Bridge, gains: Gains, total: np.ndarray) -> bool:
        weights, odds = softmax(self._log_weights), np.exp(total - total.max())
        if (weights @ odds) ** 2 > 0.3 * (weights @ odds**2) and weights @ (gains.faults > 0) < 0.6:
            return False
        return self._failures < MOST_FAILURES or bridge.gains([self._mind.best]).faults[0] <= 0

    def _by_degrees(self, bridge: Bridge, gains: Gains, target: Target) -> tuple[np.ndarray, Gains]:
        """The log evidence by part, and the gains of the particles that it ends with."""
        sharp = bridge.sharpest(gains)
        worst = self._theories[int(gains.faults.argmax())]
        aim = self._mind.aim(target, fit(worst, target.known, target.experience))
        evidence, power = self._weigh_by(bridge.by_part(gains, ~sharp, True, False)), 0.0
        while power < 1:
            parts = bridge.by_part(gains, sharp, False, True)
            settled = np.ptp(parts.sum(0)) < 2 and gains.faults.max() <= 0
            higher = 1.0 if settled else min(max(RUNG * power, FIRST_RUNG / max(-parts.sum(0).min(), 1)), 1.0)
            evidence, power = evidence + self._weigh_by((higher - power) * parts), higher
            self._step(target._replace(experience=bridge.partway(sharp, power)), aim, RUNG_MOVES)
            gains = bridge.gains(self._theories)
        self._failures = (self._failures + 1) * (gains.faults.min() > 0)
        return evidence, gains

    def _note_entropies(self, bridge: Bridge, varied: np.ndarray, taught: np.ndarray) -> None:
        """Only of what the frame spoke of, so that the luck of the draw elsewhere does not show."""
        scenes, capacity = bridge.new.scenes, self._capacity
        colors, pairs = np.zeros(self._of_colors.shape, bool), np.zeros(self._of_pairs.shape, bool)
        for header in scenes.headers[bridge.touched[varied]]:
            subject = scenes.records[header[Header.START] + header[Header.SUBJECT], Record.KIND]
            cast = kinds_in(header[Header.CAST])[:capacity] & (np.arange(capacity) != subject)
            if not header[Header.CONTACT]:
                colors[subject, 0] |= taught[PARTS.index("classes")]
            elif taught[PARTS.index("interactions")]:
                pairs[subject] |= np.append(cast, not cast.any())
                pairs[:, subject] |= cast
        colors[:, 1:] = taught[PARTS.index("endings")]
        self._measure(colors, pairs)

    def _measure(self, colors: np.ndarray, pairs: np.ndarray) -> None:
        mind, known = self._mind, self._mind.known
        colors, pairs = colors & known.seen[:, None], pairs & known.met
        if not (colors.any() or pairs.any()):
            return
        target, draws = mind.target, []
        aim = mind.aim(target, focus=Focus(pairs, colors[:, 0], float(colors[:, 1:].any())))
        for _ in range(ROUNDS):
            self._step(target, aim, ROUND_MOVES * int(colors.sum() + pairs.sum()))
            draws.append((softmax(self._log_weights) / ROUNDS, self._theories))
        weights = np.concatenate([own for own, _ in draws])
        lines, rules, _ = map(
            np.array, zip(*(theory for _, theories in draws for theory in theories), strict=True)
        )
        lines[:, known.controlled, Field.CLASS] = lines[:, known.controlled, Field.AVATAR_CLASS]
        lines[:, known.controlled, Field.WIN :] = 0
        for entropies, flags, values in (
            (self._of_colors, colors, lines[..., [Field.CLASS, Field.WIN, Field.LOSS]]),
            (self._of_pairs, pairs, rules[..., 0, Part.EFFECT]),
        ):
            for place in map(tuple, np.argwhere(flags)):
                shares = np.bincount(values[(slice(None), *place)], weights)
                # With Miller and Madow's correction for a small sample.
                entropies[place] = entr(shares).sum() + (np.sum(shares > 1e-3) - 1) * (weights @ weights) / 2
