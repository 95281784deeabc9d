import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.vgdl import bundled_games, format_game, generate_game, infer, learn, load_game, parse_game
from ppl.models.vgdl.agent.match import Attempt, Record
from ppl.models.vgdl.engine.traits import traits_of_rule
from ppl.models.vgdl.generation.selection import random_win_rate
from ppl.models.vgdl.syntax.disguise import disguise
from ppl.models.vgdl.syntax.printer import format_level
from ppl.models.vgdl.views.terminal import result_text
from tests.models.vgdl.support import episode_of, small_game

GEMS = "SpriteCounter stype=avatar win=False; SpriteCounter stype=gem win=True"
ROOM = small_game(
    "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY; gem > Immovable color=GOLD;"
    "trap > Immovable color=RED; rock > Passive color=BROWN",
    "avatar wall > stepBack; rock avatar > bounceForward; rock wall > stepBack;"
    "avatar trap > killSprite; gem avatar > killSprite scoreChange=1",
    "wwwwwwwww/wa.t..w.w/w...r.wgw/w..wwww.w/w......gw/wwwwwwwww",
    "wwwwwww/wg.t.aw/w.r...w/wwwwwww",
    endings=GEMS,
)


def believed(beliefs, text):
    return next((belief.probability for belief in beliefs.statements if belief.text.startswith(text)), 0)


@pytest.fixture(scope="module")
def played():
    episodes = []
    return learn(ROOM, max_frames=300, on_episode=episodes.append), episodes


def test_a_game_is_learned_and_its_rules_believed(played):
    results = [played[0], *(learn(ROOM, max_frames=300, seed=seed) for seed in (1, 2))]
    # The trap can be walked round. It costs one life if it is tried, and is believed in only then.
    tried = [("blue", "red") in result.beliefs.touched for result in results]
    assert any(tried) and [(r.levels_won, r.lives_lost) for r in results] == [(2, flag) for flag in tried]
    assert [believed(result.beliefs, "Red kills you") > 0.8 for result in results] == tried
    for text in ("Gold vanishes at your touch (+1", "You can push brown", "You win when no gold"):
        assert min(believed(result.beliefs, text) for result in results) > 0.8, text


def test_the_inferred_game_loads_and_plays(played):
    theory = played[0].theory
    loaded = parse_game(format_game(theory), [format_level(theory, n) for n in range(2)])
    assert learn(loaded, oracle=True, lives=1, max_frames=300).levels_won == 2


def test_the_same_seed_gives_the_same_run_under_any_names_and_colours(played):
    again, disguised = learn(ROOM, max_frames=300), learn(disguise(ROOM, 3), max_frames=300)
    assert (again.attempts, again.theory, again.advice) == (
        played[0].attempts,
        played[0].theory,
        played[0].advice,
    )
    assert disguised.attempts == again.attempts


def test_rules_are_inferred_from_someone_elses_play_and_untested_ones_stay_open():
    assert believed(infer([episode_of(ROOM, ["RIGHT"] * 2)]), "Red kills you") > 0.8
    episodes = []
    learn(ROOM, oracle=True, on_episode=episodes.append)
    beliefs = infer(episodes)
    assert "red" in beliefs.untested
    kills = [
        weight
        for weight, game in beliefs.samples
        if any(
            (r.actor, r.partner) == ("blue", "red") and traits_of_rule(game, r).removes for r in game.rules
        )
    ]
    assert sum(kills) < 0.6


def test_the_papers_preset_learns_too():
    game = replace(ROOM, levels=(("wwwww", "wa.gw", "wwwww"),))
    result = learn(game, preset="paper", lives=2, max_frames=60)
    assert result.levels_won == 1
    assert believed(result.beliefs, "Gold vanishes") > 0.5


@pytest.mark.parametrize("name", bundled_games())
def test_the_oracle_wins_the_first_levels_of_each_bundled_game(name):
    game = load_game(name)
    assert learn(replace(game, levels=game.levels[:2]), oracle=True, lives=2, max_frames=1000).levels_won == 2


def test_a_disguised_game_of_the_papers_is_finished(shared):
    result = learn(disguise(load_game(shared / "vgdl/games/beesAndBirds"), 0), max_frames=1000)
    assert result.levels_won == 4


@pytest.mark.parametrize("name", ["expt_relational", "sokoban"])
def test_the_first_level_of_an_older_game_is_won(shared, name):
    game = load_game(shared / "vgdl/py-vgdl-samples" / name)
    assert learn(replace(game, levels=game.levels[:1]), max_frames=500).levels_won == 1


def test_a_generated_game_is_hard_for_random_keys_and_is_learned():
    game = generate_game(3, theme="portal", levels=2)
    assert game == generate_game(3, theme="portal", levels=2)
    easy, rng = replace(ROOM, levels=(("wwww", "wagw", "wwww"),)), np.random.default_rng(0)
    assert random_win_rate(game, rng) < 0.2 < random_win_rate(easy, rng)
    assert learn(game, max_frames=500).levels_won == 2


def test_a_generated_game_of_the_other_dialect_has_its_mechanics():
    game = generate_game(3, theme="portal", levels=1, dialect="empa")
    assert game.dialect == "empa" and {"collectResource", "killIfOtherHasMore"} <= {
        rule.effect for rule in game.rules
    }


def test_lives_and_nauc_follow_their_definitions():
    attempts = [(0, "lost"), (0, "won"), (1, "cut off"), (1, "won"), (2, "won")]
    record = Record("game", 3, 4, tuple(Attempt(*attempt, 10, 0) for attempt in attempts), 0, 0)
    assert (record.lives_lost, record.curve, record.nauc) == (2, [0, 1, 3, 3], 7 / 12)
    assert record.efficiency == 3 / 3 * 3 / 50
    assert replace(record, attempts=record.attempts[:3]).efficiency == 1 / 3 * 1 / 20
    cut = learn(replace(ROOM, levels=(("wwwww", "wawgw", "wwwww"),)), oracle=True, lives=2, max_frames=9)
    assert [attempt[1:3] for attempt in cut.attempts] == [("cut off", 9)] * 2


def test_a_game_with_no_way_to_win_and_bad_limits_are_refused():
    with pytest.raises(InputError, match="no way to win"):
        learn(replace(ROOM, endings=ROOM.endings[:1]))
    with pytest.raises(InputError, match="lives must be"):
        learn(ROOM, lives=0)


def test_the_example_learns_a_game_and_passes_it_on(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "learn_a_game.py"))
    alone, advised = map(int, re.findall(r"won 4 of 4 levels, lives lost: (\d+)", capsys.readouterr().out))
    assert advised <= alone


def test_a_warning_saves_a_life_and_is_passed_on_untested():
    result = learn(ROOM, max_frames=300, advice=["Never touch the red squares, they kill you."])
    assert (result.levels_won, result.lives_lost) == (2, 0)
    assert 0.6 < believed(result.beliefs, "Red kills you") < 1
    (teacher,), text = result.teachers, result_text(result)
    assert (teacher.reliability, teacher.untested) == (None, ("touching red can kill you",))
    assert "red" in result.beliefs.untested and "I never touched" in result.advice
    assert "Told, but untested: Red kills you" in text and not re.search(r"%  Red kills|believed at", text)
    assert learn(ROOM, max_frames=300, advice=[result.advice]).lives_lost == 0


def test_a_tool_that_was_not_needed_is_passed_on_with_a_hedge():
    game = replace(ROOM, levels=(("wwwwwww", "wag.wrw", "wwwwwtw"),))
    tip = "Collect the gold to win. Push the brown blocks into the red ones."
    advice = learn(game, max_frames=300, advice=[tip]).advice
    assert re.search(r"Not sure, but [^.]*brown[^.]*red", advice), advice


def test_a_named_goal_is_tried_first():
    goals = []
    learn(
        ROOM,
        max_frames=300,
        advice=["Collect all the yellow ones to win."],
        on_progress=lambda p: goals.append(p.goal),
    )
    assert "gold" in next(goal for goal in goals if goal != "stay safe")


def test_play_overrules_a_bad_teacher():
    good, bad = "Collect the gold squares to win. Red kills you.", "Gold kills you. Push the gray blocks."
    result = learn(ROOM, max_frames=300, advice=[good, bad])
    assert result.levels_won == 2
    trusted, doubted = result.teachers
    assert trusted.reliability > 0.85 > 0.6 > doubted.reliability
    assert (trusted.refuted, doubted.refuted) == ((), ("touching gold can kill you", "you can push gray"))
    assert "gold must be gone to win" in trusted.confirmed
    for teacher in result.teachers:
        assert sorted(teacher.confirmed + teacher.refuted + teacher.untested) == sorted(teacher.claims)


@pytest.mark.parametrize(
    "settings",
    [
        {"advice": ["", "Il fait beau aujourd'hui, n'est-ce pas ?"]},
        {"advice": ["Red kills you."], "language_likelihood": False, "language_proposals": False},
    ],
)
def test_advice_that_says_nothing_or_is_switched_off_changes_nothing(played, settings):
    result = learn(ROOM, max_frames=300, **settings)
    assert (result.attempts, result.theory) == (played[0].attempts, played[0].theory)


def test_a_language_model_can_listen_and_speak(language_model):
    game = replace(ROOM, levels=(("wwwww", "wa.gw", "wwwww"),))
    result = learn(game, max_frames=40, advice=["Get the gold."], lm=language_model())
    assert result.levels_won == 1
    assert result.advice
    assert sum(weight for weight, _ in result.beliefs.samples) == pytest.approx(1)


def test_too_much_advice_is_refused():
    with pytest.raises(InputError, match="limit is 2,000"):
        learn(ROOM, advice=["a" * 2001])
    with pytest.raises(InputError, match="limit is 16"):
        learn(ROOM, advice=["a"] * 17)
