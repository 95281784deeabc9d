import itertools

import numpy as np
import pytest

from ppl.errors import InputError
from ppl.inference import Transition, forward_filter


def test_beliefs_evidence_and_paths_match_a_sum_over_all_paths():
    rng = np.random.default_rng(0)
    initial = np.array([0.2, 0.0, 0.8])
    steps = [Transition(rng.integers(3, size=(3, 2)), rng.random((3, 2))) for _ in range(3)]
    joint = np.zeros((3,) * 4)
    for start, *edges in itertools.product(range(3), range(2), range(2), range(2)):
        path, weight = [start], initial[start]
        for (targets, weights), edge in zip(steps, edges, strict=True):
            weight *= weights[path[-1], edge]
            path.append(targets[path[-1], edge])
        joint[tuple(path)] += weight
    result = forward_filter(initial, steps)
    assert result.log_evidence == pytest.approx(np.log(joint.sum()))
    assert result.beliefs[-1] == pytest.approx(joint.sum((0, 1, 2)) / joint.sum())
    drawn = np.zeros_like(joint)
    np.add.at(drawn, tuple(result.sample_paths(rng, 20_000).T), 1 / 20_000)
    assert drawn == pytest.approx(joint / joint.sum(), abs=0.012)


def test_impossible_evidence_names_its_step():
    stay = np.zeros((1, 1), int)
    with pytest.raises(InputError, match="step 1"):
        forward_filter(np.ones(1), [Transition(stay, np.ones((1, 1))), Transition(stay, np.zeros((1, 1)))])
