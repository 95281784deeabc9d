"""Agreement between a model's rating distributions and people's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppl.models.blockworld.human_data import Stimulus

FEW_SHOT_EXAMPLES = 10


class Fit(NamedTuple):
    group: str
    stimuli: int
    r2: float | None  # the squared correlation of mean ratings; None if either side does not vary
    distance: float  # Wasserstein-1 between rating distributions, averaged over stimuli


def human_ratings(stimuli: Sequence[Stimulus]) -> np.ndarray:
    return np.array([stimulus.counts / stimulus.counts.sum() for stimulus in stimuli])


def fits(stimuli: Sequence[Stimulus], ratings: np.ndarray) -> list[Fit]:
    """For all stimuli, for each complexity and for each concept."""
    human = human_ratings(stimuli)
    means = np.stack([human, ratings]) @ np.arange(1, 8)
    distances = np.abs((human - ratings).cumsum(-1)).sum(-1)
    groups = [("all", [True] * len(stimuli))]
    groups += [
        (c, [s.complexity == c for s in stimuli]) for c in dict.fromkeys(s.complexity for s in stimuli) if c
    ]
    groups += [
        (c, [c in s.concepts for s in stimuli]) for c in sorted(set().union(*(s.concepts for s in stimuli)))
    ]
    return [Fit(name, sum(rows), _r2(means[:, rows]), float(distances[rows].mean())) for name, rows in groups]


def _r2(means: np.ndarray) -> float | None:
    return float(np.corrcoef(means)[0, 1] ** 2) if (np.ptp(means, axis=1) > 1e-9).all() else None


def held_out_examples(
    stimuli: Sequence[Stimulus], index: int, rng: np.random.Generator
) -> list[tuple[str, int]]:
    """Other stimuli, each with one person's answer, for the few-shot baseline."""
    others = rng.permutation(np.delete(np.arange(len(stimuli)), index))[:FEW_SHOT_EXAMPLES]
    human = human_ratings(stimuli)
    return [(stimuli[i].text, 1 + int(rng.choice(7, p=human[i]))) for i in others]
