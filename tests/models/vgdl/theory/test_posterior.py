import jax
import numpy as np
import pytest
from jax.tree_util import Partial as Bound

from ppl.inference import check, importance, rejection
from ppl.models.vgdl import kernel_task
from ppl.models.vgdl.syntax.game import Effect
from ppl.models.vgdl.theory import learner
from ppl.models.vgdl.theory.model import game_model
from ppl.models.vgdl.theory.proposals import hastings_move, uncorrected_move
from ppl.models.vgdl.theory.refreshing import refreshed
from ppl.models.vgdl.theory.space import Theory, paper_prior

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def problem():
    args, guide = kernel_task.tiny_problem()
    return args, guide, kernel_task.exact_features(*args)


def test_enumeration_gives_the_posterior_worked_out_by_hand(problem):
    effects, (wall_goes, coin_goes) = problem[2][:12].reshape(4, 3), problem[2][12:]
    # The wall blocks if either rule is stepBack, whatever the other is: 0.3 / (1 - 0.7 ** 2).
    assert effects[0, 1] == pytest.approx(effects[2, 1], abs=1e-4)
    assert effects[0, 1] == pytest.approx(0.3 / 0.51, abs=1e-4)
    assert (effects[1, 0], effects[3, 2]) == pytest.approx((1, 1), abs=1e-4)
    # A claim heard at 0.6, from a teacher of mean reliability 0.8072, removes that share of the doubt.
    assert (wall_goes, coin_goes) == pytest.approx((0.3, 1 - 0.7 * (1 - 0.6 * 0.8072)), abs=1e-3)


def test_the_learners_smc_matches_enumeration(problem):
    args, guide, exact = problem
    population, means = importance(KEY, game_model, args, {}, 20, mode="sequential"), []
    for key in jax.random.split(KEY, 150):
        population = learner._weighted_step(key, population, args, guide, np.int32(20))
        rows = jax.vmap(kernel_task.features)(population.particles.retval.theory)
        means.append(np.exp(population.log_weights) @ rows)
    assert np.mean(means[10:], 0) == pytest.approx(exact, abs=0.05)


def test_the_checker_passes_our_move_and_fails_the_uncorrected_one(problem):
    args, guide, _ = problem
    exact = rejection(KEY, game_model, args, None, 300, batch_size=2000, log_bound=1.0, mode="sequential")
    settings = {"posterior": exact, "num_moves": 30, "identities": False, "mode": "sequential"}
    report = check(KEY, game_model, args, (), Bound(hastings_move, guide), **settings)
    assert report, report
    assert not check(KEY, game_model, args, (), Bound(uncorrected_move, guide), **settings)


def test_refreshing_takes_identical_particles_to_the_posterior():
    prior, rng = paper_prior(16), np.random.default_rng(0)
    start = Theory(None, np.zeros((2, 3, 2, 3), np.int32), None)
    start.rules[0, 1, 0, 0] = Effect.killSprite

    def log_likelihood(theory):  # any first rule for the pair (1, 0) is three times as likely as none
        return np.log(3) * (theory.rules[1, 0, 0, 0] > 0)

    def settled(theory):
        for _ in range(3):
            theory = refreshed(theory, np.array([[0, 1], [1, 0]]), prior, log_likelihood, rng)
        return theory.rules[..., 0, 0] > 0

    shares = np.mean([settled(start) for _ in range(600)], 0)
    assert shares == pytest.approx(np.array([[0, 0.25, 0], [0.5, 0, 0]]), abs=0.07)
