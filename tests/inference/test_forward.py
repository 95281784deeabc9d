import itertools

import numpy as np
import numpyro.distributions as dist
import pytest

from ppl import Scan, call, gen, sample
from ppl.errors import InputError
from ppl.inference import Transition, enumerate_posterior, exact_filter, forward_filter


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


def test_the_filter_that_is_derived_from_a_step_matches_enumeration_of_the_whole_model():
    @gen
    def step(state, pull, noise):
        state = (state + sample("move", dist.Bernoulli(pull))) % 3
        sample("seen", dist.Normal(state, noise))
        return state, state

    @gen
    def whole(pulls):
        return call("steps", Scan(step), sample("start", dist.Categorical(initial)), pulls, 0.7)[0]

    initial, pulls, seen = np.array([0.3, 0.7, 0]), np.array([0.2, 0.9, 0.5]), np.array([0.4, 2.0, 0.1])
    exact = enumerate_posterior(whole, (pulls,), {"steps/seen": seen})
    result = exact_filter(step, initial, pulls, (0.7,), {"seen": seen})
    assert result.log_evidence == pytest.approx(float(exact.log_evidence), abs=1e-5)
    assert result.beliefs[-1] == pytest.approx(np.bincount(exact.retvals, exact.weights), abs=1e-5)
