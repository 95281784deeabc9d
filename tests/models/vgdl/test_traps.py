"""Small games, each built around one way for a learner to fool itself or get stuck."""

from dataclasses import replace

import numpy as np

from ppl.models.vgdl import learn
from ppl.models.vgdl.agent.board import Board
from ppl.models.vgdl.agent.goals import Agenda
from ppl.models.vgdl.agent.knowledge import certainty
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.language.listening.advice import Advice, HeardAdvice
from ppl.models.vgdl.perception.clips import OPEN_SURPRISES, SURPRISES, Clip, ClipStore
from ppl.models.vgdl.perception.tracker import Tracker
from ppl.models.vgdl.theory.learner import Learner
from ppl.models.vgdl.theory.likelihood import NO_RIVAL
from ppl.models.vgdl.theory.pruning import Draft
from ppl.models.vgdl.theory.space import Field, Part
from tests.models.vgdl.support import index_of, small_game, theory_of, watch

BASICS = "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY"


def room(*rows):
    edge = "w" * (len(rows[0]) + 2)
    return "/".join([edge, *(f"w{row}w" for row in rows), edge])


def test_no_box_is_wasted_on_the_few_walls_of_a_small_room():
    game = small_game(
        f"{BASICS}; box > Passive color=ORANGE; hole > Immovable color=BLACK",
        "box avatar > bounceForward; box wall > stepBack; box box > stepBack; avatar wall > stepBack;"
        "box hole > killSprite scoreChange=1",
        room("........", ".a.b..h.", "........", "...b....", "........"),
        endings="SpriteCounter stype=box win=True",
    )
    assert learn(game, lives=1, max_frames=300).levels_won == 1


def test_a_gem_by_a_wall_is_collected_and_not_crushed():
    game = small_game(
        f"{BASICS}; gem > Immovable color=GOLD",
        "avatar wall > stepBack; gem avatar > killSprite scoreChange=1",
        room("a..g"),
        endings="SpriteCounter stype=gem win=True",
    )
    for seed in range(4):
        assert "bounceForward" not in [rule.effect for rule in learn(game, seed=seed).theory.rules]


def mouse_and_cake():
    return small_game(
        f"{BASICS}; mouse > Chaser stype=cake cooldown=12 color=BLACK; cake > Immovable color=PINK",
        "avatar wall > stepBack; cake mouse > killSprite; mouse avatar > killSprite",
        room("m............", ".............", "......a....c."),
        endings="SpriteCounter stype=cake win=False; SpriteCounter stype=mouse win=True",
    )


def test_what_eats_the_protected_is_run_into():
    assert learn(mouse_and_cake(), lives=2, max_frames=300).levels_won == 1


def test_a_false_warning_is_defied_once_heeding_it_keeps_losing():
    result = learn(mouse_and_cake(), lives=5, max_frames=300, advice=["The black square kills you."])
    assert (result.levels_won, result.lives_lost) == (1, 3)
    assert result.teachers[0].refuted == ("touching black can kill you",)
    assert "kill" not in result.advice
    # Three walks straight to the cake are not put down to luck.
    assert sum(weight for weight, game in result.beliefs.samples if game["black"].cls == "RandomNPC") < 0.2


def test_a_still_thing_is_shot_once_the_known_way_to_win_has_failed():
    def first_goal(thwarted):
        game = small_game(
            "avatar > ShootAvatar stype=shot color=BLUE; shot > Missile color=WHITE;"
            "bat > RandomNPC color=BLACK; urn > Immovable color=GOLD",
            "bat shot > killSprite",
            "a..b.u",
            endings="SpriteCounter stype=bat win=True",
        )
        tracker = Tracker()
        tracker.begin(Session(game, 0, 0).observe())
        names = np.array([sprite.name for sprite in game.types])
        untested = np.outer(names == "shot", names == "urn")
        knowledge = replace(certainty(game, tracker), untested=untested, thwarted=thwarted)
        return next(iter(Agenda(knowledge, Board(game, tracker), restless=False))).text

    assert (first_goal(False), first_goal(True)) == ("win: remove every black", "explore: shoot gold")


def test_a_dead_end_is_left_for_last_after_a_timeout():
    game = small_game(
        f"{BASICS}; gun > SpawnPoint stype=ball cooldown=20 color=BLACK; coin > Immovable color=GOLD;"
        "ball > Missile orientation=LEFT speed=0.25 color=RED",
        "avatar wall > stepBack; avatar gun > stepBack; ball wall > killSprite; avatar ball > killSprite;"
        "coin avatar > killSprite",
        room("a..........", "wwww.wwwwww", "...c......g", "c.w.....c.."),
        endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=coin win=True",
    )
    assert learn(game, oracle=True, lives=3, max_frames=200).levels_won == 1


def test_a_box_that_stayed_put_is_taken_to_be_blocked_and_not_resting():
    game = small_game(
        f"{BASICS}; box > Passive color=ORANGE",
        "box avatar > bounceForward; box wall > stepBack",
        "ab.w.",
    )
    learner = watch(Learner(), game, ["NOOP"] * 8 + ["RIGHT"] * 2)
    learner.check_predictions()
    experience, colors = learner._experience(learner.store.clips), learner.tracker.colors

    scoring = learner.scoring(experience)
    resting, box = theory_of(game, colors), colors.index("ORANGE")
    resting.rules[box, colors.index("GRAY")], resting.colors[box, Field.COOLDOWN] = 0, 4
    resting.rules[0, box, 0, Part.EFFECT] = index_of("reverseDirection")
    assert not scoring(resting, NO_RIVAL)[1].mistaken.any()
    best = Draft(resting, learner.known, learner.prior, scoring).theory
    assert best.colors[box, Field.COOLDOWN] == 0
    assert np.array_equal(best.rules, theory_of(game, colors).rules)


def test_advice_about_what_moves_is_not_about_ones_own_shots():
    game = small_game(
        "avatar > ShootAvatar stype=shot color=BLUE; shot > Missile color=WHITE; bat > Missile color=BLACK",
        "bat shot > killSprite",
        "a......./b.......",
    )
    heard = HeardAdvice(Advice(["Shoot all the moving blocks to win."]))
    heard.refresh(watch(Learner(), game, ["SHOOT", "NOOP", "NOOP", "NOOP"]))
    assert {claim.colors for claim in heard.claims[0] if claim.predicate in ("win", "shot")} == {("BLACK",)}


def test_mispredictions_are_kept_again_once_the_old_ones_are_explained():
    store = ClipStore()

    def kept():
        return sum(store.offer(Clip([], np.zeros((1, 1)), set()), mistake=4) for _ in range(20))

    assert (kept(), kept()) == (OPEN_SURPRISES, 0)
    for _ in range(SURPRISES):
        store.review([0] * len(store.clips))
        kept()
    assert len(store.clips) == SURPRISES


def test_a_death_by_a_wall_is_not_taken_for_a_drop_into_it():
    game = small_game(f"{BASICS}; trap > Immovable color=RED", "avatar trap > killSprite", "at/ww")
    learner = watch(Learner(), game, ["RIGHT"])
    learner.check_predictions()
    scoring, colors = learner.scoring(learner._experience(learner.store.clips)), learner.tracker.colors
    roundabout = theory_of(replace(game, rules=()), colors)
    for color, effect in (("RED", "turnAround"), ("GRAY", "killSprite")):
        roundabout.rules[0, colors.index(color), 0, Part.EFFECT] = index_of(effect)
    assert not scoring(roundabout, NO_RIVAL)[1].mistaken.any()
    best = Draft(roundabout, learner.known, learner.prior, scoring).theory
    assert np.array_equal(best.rules, theory_of(game, colors).rules)
