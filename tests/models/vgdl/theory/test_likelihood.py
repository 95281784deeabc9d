from dataclasses import replace

import jax
import numpy as np
import pytest

from ppl.models.vgdl import bundled_games, load_game
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.generation.themes import draw_theory
from ppl.models.vgdl.perception import journal
from ppl.models.vgdl.rules.grid import Action
from ppl.models.vgdl.theory.likelihood import fit
from ppl.models.vgdl.theory.model import as_choices, game_model
from ppl.models.vgdl.theory.replay import STRAY_BIRTH
from ppl.models.vgdl.theory.space import JOINTLY, Clock, Field, Part
from ppl.models.vgdl.theory.sweep import Manner, sweep
from ppl.models.vgdl.theory.theorist import Theorist
from tests.models.vgdl.support import TEN_GAMES, prior_game, read_recording, small_game, theory_of, watch

BASICS = "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY"


def evidence(theorist, simulations=0):
    return theorist.known, theorist.witness.experience(simulations)


def fit_of(game, theorist):
    return fit(theory_of(game, theorist.tracker.colors), *evidence(theorist))


def random_play(game, episodes=3):
    theorist, rng = Theorist(dialect=game.dialect), np.random.default_rng(0)
    for seed in range(episodes):
        keys = [action for key in rng.integers(len(Action), size=40) for action in (key, 0, 0)]
        watch(theorist, game, keys, seed % len(game.levels), seed)
    return theorist


@pytest.mark.parametrize("name", TEN_GAMES)
def test_the_space_holds_each_of_the_papers_games(shared, name):
    theorist = Theorist()
    for path in sorted((shared / "vgdl" / "recordings" / name).glob("lvl[03]_ep0*")):
        game, header, frames = read_recording(shared, path)
        watch(theorist, game, [frame["action"] for frame in frames[1:]], header["level"])
    assert theorist.witness.journal.count > 20
    assert fit_of(game, theorist).faults == 0


@pytest.mark.parametrize("name", ["bait", "frogs", "variant_frogs_1", "variant_sokoban_2", "variant_zelda_1"])
def test_the_space_holds_games_of_the_other_dialect(shared, name):
    game = load_game(shared / "vgdl" / "empa" / "games" / name)
    assert fit_of(game, random_play(game)).faults == 0


@pytest.mark.parametrize("name", bundled_games())
def test_the_true_rules_explain_random_play_and_no_rules_do_not(name):
    game = load_game(name)
    theorist = random_play(game)
    theory = theory_of(game, theorist.tracker.colors)
    assert not fit(theory, *evidence(theorist)).exceptions.any()
    assert fit(theory._replace(rules=0 * theory.rules), *evidence(theorist)).exceptions.any()


@pytest.mark.parametrize("dialect", ["colas", "empa"])
def test_every_frame_counts_at_its_exact_odds(dialect):
    """In a corridor of two cells a wanderer has one way out of four, at every third frame."""
    game = small_game(
        f"{BASICS}; bat > RandomNPC cooldown=3 color=RED",
        "bat wall > stepBack",
        "wwww..a/wb.w.../wwww...",
        dialect=dialect,
    )
    session, theorist, expected = Session(game, 0, 1), Theorist(dialect=dialect), 0.0
    theorist.begin(before := session.observe())
    for time in range(1, 601):
        theorist.observe(Action.NOOP, after := session.step(Action.NOOP))
        expected += np.log(0.75 if np.array_equal(before.x, after.x) else 0.25) * (time % 3 == 0)
        before = after
    assert theorist.witness.journal.count < 40
    # A few of the first rests, before its beat is known, count as one.
    assert fit_of(game, theorist).log_likelihood == pytest.approx(expected, abs=1.5)


def test_rests_beside_the_avatar_count_too():
    def game(box):
        return small_game(f"{BASICS}; box > {box} color=RED", "avatar box > stepBack", "ab...w")

    theorist = watch(Theorist(), game("Passive"), ["NOOP"] * 8)
    assert [
        fit_of(game(box), theorist).faults > 0 for box in ("Missile cooldown=7", "Missile cooldown=9")
    ] == [True, False]


def test_a_chasers_every_step_counts():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; dog > Chaser stype=avatar speed=0.1 color=RED",
        "dog EOS > stepBack",
        "d..../...../....a",
    )
    theorist = watch(Theorist(), game, ["NOOP"] * 15)
    # Two directions lead nearer, where a wanderer has four.
    wanderer = replace(game, types=(game.types[0], replace(game.types[1], cls="RandomNPC", stype=None)))
    scores = [fit_of(rules, theorist).log_likelihood for rules in (game, wanderer)]
    assert scores == pytest.approx([15 * np.log(1 / 2), 15 * np.log(1 / 4)], abs=1e-3)


def test_the_estimate_from_simulations_is_near_the_closed_form():
    game = load_game("orchard")
    theorist = random_play(game)
    theory = theory_of(game, theorist.tracker.colors)
    exact, few, many = (fit(theory, *evidence(theorist, count)).scores for count in (0, 20, 20_000))
    assert (exact < -1).sum() > 5
    assert many == pytest.approx(exact, rel=0.05, abs=0.02)
    assert few != pytest.approx(exact, rel=0.05, abs=0.02)


def test_an_effect_that_would_have_stopped_everything_is_refuted_by_what_moved_elsewhere():
    def game(effect):
        sprites = f"{BASICS}; bird > Missile color=RED"
        return small_game(
            sprites, f"avatar wall > {effect}", "aw......../........../........../b.........", dialect="empa"
        )

    theorist = watch(Theorist(dialect="empa"), game("stepBack"), ["RIGHT"])
    assert (fit_of(game("stepBack"), theorist).faults, fit_of(game("undoAll"), theorist).faults > 0) == (
        0,
        True,
    )


def assert_the_chain_scores_as_the_model_does(theorist, theory, moves):
    """So the scenes that it did not replay were rightly passed over."""
    target = theorist.target
    aim, met = theorist.aim(target), target.known.met
    theory = theory._replace(
        rules=theory.rules * met[..., None, None], colors=theory.colors * target.known.seen[:, None]
    )
    swept = sweep(0, theory, target, aim, moves, Manner.ANNEAL)
    before, after = (
        assess(theorist.arguments(target), as_choices(t, target.known))[0] for t in (theory, swept.theory)
    )
    assert (swept.rules != theory.rules).any()
    assert swept.gain == pytest.approx(float(after - before), abs=0.2)


assess = jax.jit(game_model.assess)


@pytest.mark.parametrize("name", ["orchard", "raiders", "vault"])
def test_the_native_chain_scores_as_the_model_does(name):
    game = load_game(name)
    theorist = random_play(game)
    assert_the_chain_scores_as_the_model_does(theorist, theory_of(game, theorist.tracker.colors), 3000)


@pytest.mark.parametrize("dialect", ["colas", "empa"])
def test_it_does_so_among_theories_from_the_prior(dialect):
    for rng in map(np.random.default_rng, range(12)):
        game = replace(prior_game(rng, dialect=dialect), endings=())
        theorist = watch(Theorist(dialect=dialect), game, rng.integers(len(Action), size=5))
        assert_the_chain_scores_as_the_model_does(theorist, draw_theory(rng, 6, dialect)[0], 1000)


def test_a_goal_that_is_also_a_loss_or_ones_own_shot_is_a_hundred_times_less_likely():
    game = small_game(
        "avatar > ShootAvatar stype=shot color=BLUE; shot > Missile color=WHITE; egg > Immovable color=PINK;"
        "gem > Immovable color=GOLD; fig > Immovable color=RED",
        "gem avatar > killSprite",
        "a...../e.f..g",
        endings="SpriteCounter stype=egg win=False; SpriteCounter stype=gem win=True",
    )
    theorist = watch(Theorist(), game, ["SHOOT", "NOOP"])
    colors, target = theorist.tracker.colors, theorist.target

    def score_if_needed(color):
        theory = theory_of(game, colors)
        theory.colors[colors.index(color), Field.WIN] = JOINTLY
        return assess(theorist.arguments(target), as_choices(theory, target.known))[0]

    odds = [np.exp(score_if_needed(color) - score_if_needed("RED")) for color in ("PINK", "WHITE")]
    assert odds == pytest.approx([0.01, 0.01], rel=1e-2)


def test_counts_above_zero_and_rules_that_change_are_in_the_space():
    sprites, level = (
        "avatar > MovingAvatar color=BLUE; gem > Immovable color=GOLD; fog > Immovable color=RED",
        "aggf.gg",
    )
    first, second = (
        small_game(
            sprites,
            f"gem avatar > killSprite; {rule}",
            level,
            endings="SpriteCounter stype=gem limit=1 win=True",
        )
        for rule in ("fog avatar > killSprite", "avatar fog > stepBack")
    )
    game = replace(first, levels=first.levels * 2, by_level=(first, second))
    theorist = watch(watch(Theorist(), game, ["RIGHT"] * 6), game, ["RIGHT"] * 6, level=1)
    theory, fog = theory_of(first, theorist.tracker.colors), theorist.tracker.colors.index("RED")
    theory.rules[0, fog] = theory_of(second, theorist.tracker.colors).rules[0, fog]
    assert fit(theory, *evidence(theorist)).exceptions.any()
    assert fit(theory, *evidence(theorist)).wrong_endings == 1
    theory.rules[[fog, 0], [0, fog], 0, Part.LEVELS], theory.clock[Clock.WIN_COUNT] = (2, 1), 1
    assert fit(theory, *evidence(theorist)).faults == 0


def test_the_journal_stops_growing():
    game = load_game("orchard")
    few, many = (
        random_play(replace(game, levels=game.levels[:1]), count).witness.journal.count for count in (4, 40)
    )
    assert many < min(3 * few, journal.MAX_SCENES / 2)


def test_each_birth_counts_against_a_theory_that_lacks_its_spawner(monkeypatch):
    """Even in a crowd, with no room for more scenes of the child, which another spawner has also made."""
    monkeypatch.setattr(journal, "_FOR_A_COLOR", 10)
    sprites = (
        "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY; bee > RandomNPC cooldown=9 color=GOLD;"
        "hive > SpawnPoint stype=bee prob=0.1 color=RED; nest > {} color=PINK"
    )
    levels = "wwwwwww/waw.h.w/wwwwwww", "wwwwwww/waw.n.w/wwwwwww"
    game, rival = (
        small_game(sprites.format(nest), "bee wall > stepBack", *levels)
        for nest in ("SpawnPoint stype=bee prob=0.1", "Immovable")
    )
    theorist = watch(watch(Theorist(), game, ["NOOP"] * 150), game, ["NOOP"] * 150, level=1)
    nest, bee = map(theorist.tracker.colors.index, ("PINK", "GOLD"))
    births = theorist.tallies.births_on_beat[nest, bee, 0]
    true, false = fit_of(game, theorist), fit_of(rival, theorist)
    assert births > 8
    assert true.faults == 0
    assert false.scores.sum() - true.scores.sum() <= births * STRAY_BIRTH
    assert true.log_likelihood > false.log_likelihood
