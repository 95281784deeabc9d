"""The 1 to 7 answer of a rater who imagines a few bumps."""

from math import comb

import numpy as np

IMAGINED_RUNS = 10


def rating_distribution(outcomes: np.ndarray) -> np.ndarray:
    """P(1), ..., P(7), given the chances that a run leaves more red, more yellow or a tie on the floor."""
    p_red, p_yellow, p_tie = outcomes
    ratings = np.zeros(7)
    for red in range(IMAGINED_RUNS + 1):
        for yellow in range(IMAGINED_RUNS + 1 - red):
            ways = comb(IMAGINED_RUNS, red) * comb(IMAGINED_RUNS - red, yellow)
            decided = red + yellow
            index = (
                (12 * yellow + decided) // (2 * decided) if decided else 3
            )  # 6 x the yellow share, rounded
            ratings[index] += ways * p_red**red * p_yellow**yellow * p_tie ** (IMAGINED_RUNS - decided)
    return ratings
