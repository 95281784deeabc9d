import jax
import numpy as np
import pytest
from jax.tree_util import Partial as Bound

from ppl.inference import check, importance, rejection, rejuvenate
from ppl.models.vgdl.theory import kernel_task
from ppl.models.vgdl.theory.edits import aim_at_endings
from ppl.models.vgdl.theory.learner import Learner
from ppl.models.vgdl.theory.model import as_choices, game_model
from ppl.models.vgdl.theory.proposals import hastings_move, uncorrected_move
from ppl.models.vgdl.theory.space import JOINTLY, Field, Part
from ppl.models.vgdl.theory.steps import weighted_step
from tests.models.vgdl.support import index_of, small_game, watch

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def problem():
    args, aim = kernel_task.tiny_problem()
    return args, aim, kernel_task.exact_features(*args)


def test_enumeration_gives_the_posterior_worked_out_by_hand(problem):
    effects, (wall_goes, coin_goes) = problem[2][:12].reshape(4, 3), problem[2][12:]
    # The wall blocks if either rule is stepBack, whatever the other is: 0.3 / (1 - 0.7 ** 2).
    assert effects[0, 1] == pytest.approx(effects[2, 1], abs=1e-4)
    assert effects[0, 1] == pytest.approx(0.3 / 0.51, abs=1e-4)
    assert (effects[1, 0], effects[3, 2]) == pytest.approx((1, 1), abs=1e-4)
    # A claim heard at 0.6, from a teacher of mean reliability 0.8072, removes that share of the doubt.
    assert (wall_goes, coin_goes) == pytest.approx((0.3, 1 - 0.7 * (1 - 0.6 * 0.8072)), abs=1e-3)


def test_the_learners_smc_matches_enumeration(problem):
    args, aim, exact = problem
    population, means = importance(KEY, game_model, args, {}, 20), []
    for key in jax.random.split(KEY, 150):
        population = weighted_step(key, population, args, aim, 20)
        rows = jax.vmap(kernel_task.features)(population.particles.retval.theory)
        means.append(np.exp(population.log_weights) @ rows)
    assert np.mean(means[10:], 0) == pytest.approx(exact, abs=0.05)


def test_the_checker_passes_our_move_and_fails_the_uncorrected_one(problem):
    args, aim, _ = problem
    exact = rejection(KEY, game_model, args, None, 300, batch_size=2000, log_bound=1.0, mode="sequential")
    settings = {"posterior": exact, "num_moves": 30, "identities": False, "mode": "sequential"}
    report = check(KEY, game_model, args, (), Bound(hastings_move, aim), **settings)
    assert report, report
    assert check(KEY, game_model, args, (), Bound(hastings_move, aim_at_endings(aim.guide)), **settings)
    assert not check(KEY, game_model, args, (), Bound(uncorrected_move, aim), **settings)


def watched(game, seed):
    learner = Learner(seed)
    for level in range(len(game.levels)):
        watch(learner, game, ["RIGHT"] * 60, level).think()
    return learner


def posterior_mean(learner, statistic):
    theories = jax.tree.map(np.asarray, learner.population.particles.retval.theory)
    return np.tensordot(np.exp(learner.population.log_weights), statistic(theories), 1)


def test_a_win_that_takes_several_colours_has_its_exact_posterior():
    gems = {"ruby": "RED", "jade": "GREEN", "pearl": "WHITE", "topaz": "GOLD"}
    game = small_game(
        ";".join(["avatar > MovingAvatar color=BLUE", *(f"{g} > Immovable color={gems[g]}" for g in gems)]),
        ";".join(f"{gem} avatar > killSprite" for gem in gems),
        *("arjpt.", "at.jpr.", "ar.j.tp."),
        endings="MultiSpriteCounter stype1=ruby stype2=jade stype3=pearl stype4=topaz win=True",
    )
    shares = []
    for seed in range(5):
        learner = watched(game, seed)
        kinds = [learner.tracker.colors.index(color) for color in gems.values()]
        shares.append(
            posterior_mean(learner, lambda theories: theories.colors[..., Field.WIN] == JOINTLY)[kinds]
        )
    # Each colour that went last is needed. Jade never did, so it keeps its prior.
    assert np.mean(shares, 0) == pytest.approx([1, 0.095 / 0.995, 1, 1], abs=0.1)


def test_untested_rules_end_at_their_prior_and_not_at_one_ancestors_guess():
    bystanders = dict(
        zip("bcdefhij", ["RED", "GREEN", "WHITE", "BLACK", "PINK", "BROWN", "GRAY", "ORANGE"], strict=True)
    )
    game = small_game(
        "avatar > MovingAvatar color=BLUE; gem > Immovable color=GOLD;"
        + ";".join(f"{name} > Immovable color={color}" for name, color in bystanders.items()),
        "gem avatar > killSprite",
        "a........g/.bcdefhij.",
        endings="SpriteCounter stype=gem win=True",
    )
    shares = []
    for seed in range(5):
        learner = watched(game, seed)
        learner.conclude()
        ruled = posterior_mean(learner, lambda theories: theories.rules[..., 0, Part.EFFECT] > 0)
        index = learner.tracker.colors.index
        shares.append(ruled[index("BLUE"), list(map(index, bystanders.values()))])
    assert np.mean(shares) == pytest.approx(0.25, abs=0.05)
    assert np.std(shares) < 0.125  # twenty independent draws would give 0.097


def become(choices, key, trace):
    return game_model.update(key, trace, choices)[0], True


def test_a_removal_that_a_push_forestalls_is_not_believed_by_accident():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; box > Passive color=RED; gem > Immovable color=GOLD",
        "box avatar > bounceForward; gem box > killSprite",
        "ab.....g.",
        endings="SpriteCounter stype=gem win=True",
    )
    shares = []
    for seed in range(5):
        learner = watched(game, seed)
        # As after resampling: every particle has one ancestor's idle rule beside the push.
        box = learner.tracker.colors.index("RED")
        theory = jax.tree.map(np.array, learner.best)
        theory.rules[box, 0] = theory.rules[0, box] = 0
        theory.rules[[0, box], [box, 0], 0, Part.EFFECT] = index_of("bounceForward"), index_of("killSprite")
        learner.population = rejuvenate(
            KEY, learner.population, Bound(become, as_choices(theory, learner.known))
        )
        learner.conclude()
        removes = posterior_mean(
            learner, lambda t: (t.rules[..., Part.EFFECT] == index_of("killSprite")).any(-1)
        )
        shares.append(removes[box, 0])
    # Nothing speaks for or against it, and the prior gives each effect 0.25 / 10.
    assert np.mean(shares) < 0.08
