from dataclasses import replace

import jax
import numpy as np
import pytest

from ppl.models.vgdl import bundled_games, load_game
from ppl.models.vgdl.syntax.game import Action, Class, Effect
from ppl.models.vgdl.theory import likelihood, memory
from ppl.models.vgdl.theory.learner import Learner
from ppl.models.vgdl.theory.records import GONE, Record
from ppl.models.vgdl.theory.space import JOINTLY, Field, Part
from tests.models.vgdl.support import TEN_GAMES, read_recording, small_game, theory_of, watch

fit = jax.jit(likelihood.fit)


def evidence(learner, simulations=None, seed=0):
    learner.check_predictions()
    clips = learner.store.clips
    size = memory.size_for(clips)
    return learner.cast, likelihood.experience_of(
        clips, learner.tallies, learner.capacity, size, simulations, seed
    )


def random_play(game, episodes=3):
    learner, rng = Learner(), np.random.default_rng(0)
    for seed in range(episodes):
        keys = [action for key in rng.integers(len(Action), size=40) for action in (key, 0, 0)]
        watch(learner, game, keys, seed % len(game.levels), seed)
    return learner


@pytest.mark.parametrize("name", TEN_GAMES)
def test_the_space_holds_each_of_the_papers_games(shared, name):
    learner = Learner()
    for path in sorted((shared / "vgdl" / "recordings" / name).glob("lvl[03]_ep0*")):
        game, header, frames = read_recording(shared, path)
        watch(learner, game, [frame["action"] for frame in frames[1:]], header["level"])
    result = fit(theory_of(game, learner.tracker.colors), *evidence(learner))
    assert len(learner.store.clips) > 5
    assert (np.count_nonzero(result.mistaken), result.miscast.sum(), result.wrong_endings) == (0, 0, 0)


@pytest.mark.parametrize("name", bundled_games())
def test_the_true_rules_explain_random_play_and_no_rules_do_not(name):
    game = load_game(name)
    learner = random_play(game)
    theory = theory_of(game, learner.tracker.colors)
    assert not fit(theory, *evidence(learner)).mistaken.any()
    assert fit(theory._replace(rules=0 * theory.rules), *evidence(learner)).mistaken.any()


def test_the_closed_form_agrees_with_the_estimate_from_simulations():
    game = load_game("orchard")
    learner = random_play(game)
    theory = theory_of(game, learner.tracker.colors)
    exact = np.exp(fit(theory, *evidence(learner)).scores)
    estimates = np.exp([fit(theory, *evidence(learner, 20, 10**6 * seed)).scores for seed in range(200)])
    assert (exact < 0.3).sum() > 5
    # The estimate takes events as independent, so it counts a random move again for each death that it causes.
    deathless = [n for n, clip in enumerate(learner.store.clips) if GONE not in clip.records[:, Record.NEXT]]
    assert estimates.mean(0)[deathless] == pytest.approx(exact[deathless], rel=0.15)
    assert (estimates.mean(0) < 1.15 * exact).all()


def test_a_rival_changes_no_score_but_a_hopeless_one():
    game = load_game("orchard")
    learner = random_play(game)
    cast, experience = evidence(learner)
    true, rng, outcomes = theory_of(game, learner.tracker.colors), np.random.default_rng(0), set()
    rival = likelihood.Hypothesis(true, fit(true, cast, experience))
    for _ in range(200):
        theory = jax.tree.map(np.copy, true)
        a, b = rng.integers(len(learner.tracker.colors), size=2)
        theory.rules[a, b, 0, Part.EFFECT] = rng.choice([0, rng.integers(len(Effect))])
        theory.colors[a, rng.choice([Field.CLASS, Field.TOTAL])] = rng.integers(Class.MovingAvatar)
        alone, quick = fit(theory, cast, experience), fit(theory, cast, replace(experience, rival=rival))
        outcomes.add(hopeless := bool(np.isinf(quick.log_likelihood)))
        if hopeless:
            assert alone.log_likelihood < rival.fit.log_likelihood - 40
        else:
            assert quick.log_likelihood == pytest.approx(alone.log_likelihood)
            assert np.array_equal(quick.suspects, alone.suspects)
    assert outcomes == {False, True}


def test_a_goal_that_is_also_a_loss_or_ones_own_shot_is_a_hundred_times_less_likely():
    game = small_game(
        "avatar > ShootAvatar stype=shot color=BLUE; shot > Missile color=WHITE; egg > Immovable color=PINK;"
        "gem > Immovable color=GOLD",
        "gem avatar > killSprite",
        "a...../e....g",
        endings="SpriteCounter stype=egg win=False; SpriteCounter stype=gem win=True",
    )
    learner = watch(Learner(), game, ["SHOOT", "NOOP"])
    colors = learner.tracker.colors

    def odds_if_needed(color):
        true, changed = theory_of(game, colors), theory_of(game, colors)
        changed.colors[[colors.index("GOLD"), colors.index(color)], Field.WIN] = JOINTLY
        return np.exp(
            np.subtract(*(fit(theory, *evidence(learner)).log_likelihood for theory in (changed, true)))
        )

    assert list(map(odds_if_needed, ["GOLD", "PINK", "WHITE"])) == pytest.approx([1, 0.01, 0.01], rel=1e-3)


def test_the_store_stops_growing():
    game, sizes = load_game("orchard"), []
    for episodes in (4, 40):
        learner = random_play(replace(game, levels=game.levels[:1]), episodes)
        sizes.append(int(evidence(learner)[1].clips.count))
    assert sizes[1] < min(3 * sizes[0], memory.MAX_CLIPS)
