from dataclasses import replace

import jax
import numpy as np
import pytest

from ppl.models.vgdl import bundled_games, load_game
from ppl.models.vgdl.generation.themes import draw_theory
from ppl.models.vgdl.perception.clips import MAX_CLIPS, size_for
from ppl.models.vgdl.perception.records import GONE, Record
from ppl.models.vgdl.rules.grid import Action
from ppl.models.vgdl.theory import likelihood
from ppl.models.vgdl.theory.learner import Learner
from ppl.models.vgdl.theory.likelihood import fit
from ppl.models.vgdl.theory.space import JOINTLY, Field
from tests.models.vgdl.support import TEN_GAMES, prior_game, read_recording, small_game, theory_of, watch


def evidence(learner, simulations=None, seed=0):
    learner.check_predictions()
    clips = learner.store.clips
    size = size_for(clips, learner.space.vocabulary, 0)
    return learner.known, likelihood.experience_of(
        clips, learner.tallies, learner.capacity, size, simulations, seed
    )


def random_play(game, episodes=3):
    learner, rng = Learner(dialect=game.dialect), np.random.default_rng(0)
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
    assert (np.count_nonzero(result.mistaken), result.contradicted, result.wrong_endings) == (0, 0, 0)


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


@pytest.mark.parametrize("name", ["orchard", "raiders", "vault"])
def test_a_rival_changes_no_score_but_a_hopeless_one(name):
    game = load_game(name)
    learner = random_play(game)
    assert set(walk_with_rivals(learner, theory_of(game, learner.tracker.colors), 400)) == {False, True}


@pytest.mark.parametrize("dialect", ["colas", "empa"])
def test_a_rival_changes_no_score_among_theories_from_the_prior(dialect):
    hopeless = []
    for rng in map(np.random.default_rng, range(12)):
        game = replace(prior_game(rng, dialect=dialect), endings=())
        learner = watch(Learner(dialect=dialect), game, rng.integers(len(Action), size=5))
        hopeless += walk_with_rivals(learner, draw_theory(rng, 6, dialect)[0], 100)
    assert np.mean(hopeless) < 0.3


def walk_with_rivals(learner, theory, steps):
    """Edit a theory again and again, each time against the last one kept. Yields whether each was hopeless."""
    (known, experience), rng, count = evidence(learner), np.random.default_rng(0), len(learner.tracker.colors)
    rival = fit(theory, known, experience)
    for _ in range(steps):
        edited, (a, b) = jax.tree.map(np.copy, theory), rng.integers(count, size=2)
        rule = rng.choice([0, rng.integers(len(learner.space.options))]), rng.integers(count), rng.integers(2)
        edited.rules[a, rng.choice([b, b, -1]), rng.integers(2)] = rule
        if rng.random() < 0.4:
            field = rng.integers(Field.WIN)
            edited.colors[a, field] = rng.choice(np.flatnonzero(learner.prior.color[field])[:10])
        alone, quick = fit(edited, known, experience), fit(edited, known, experience.against(rival))
        yield (hopeless := bool(np.isinf(quick.log_likelihood)))
        if hopeless:
            assert alone.log_likelihood < rival.log_likelihood - 40
        else:
            jax.tree.map(
                np.testing.assert_array_equal, quick._replace(contacts=0), alone._replace(contacts=0)
            )
            if quick.log_likelihood > rival.log_likelihood - 10:
                theory, rival = edited, quick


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
    assert sizes[1] < min(3 * sizes[0], MAX_CLIPS)
