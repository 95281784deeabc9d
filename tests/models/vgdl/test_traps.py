"""Small games, each built around one way for a learner to fool itself or get stuck."""

from dataclasses import replace

import numpy as np

from ppl.models.vgdl import learn
from ppl.models.vgdl.agent.board import Board
from ppl.models.vgdl.agent.goals import Agenda
from ppl.models.vgdl.agent.knowledge import certainty
from ppl.models.vgdl.agent.objectives import Outlook
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.language.listening.advice import Advice, HeardAdvice
from ppl.models.vgdl.perception.tracker import Tracker
from ppl.models.vgdl.theory.theorist import Theorist
from tests.models.vgdl.support import small_game, watch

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
        knowledge = replace(certainty(game, tracker), untested=untested, setbacks=int(thwarted))
        return next(iter(Agenda(Outlook(knowledge, Board(game, tracker), 4), restless=False))).text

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
    theorist = watch(Theorist(), game, ["NOOP"] * 8 + ["RIGHT"] * 2)
    assert [(r.actor, r.partner, r.effect) for r in theorist.game.rules] == [
        ("orange", "blue", "bounceForward"),
        ("orange", "gray", "stepBack"),
    ]
    assert theorist.game["orange"].cooldown <= 1


def test_advice_about_what_moves_is_not_about_ones_own_shots():
    game = small_game(
        "avatar > ShootAvatar stype=shot color=BLUE; shot > Missile color=WHITE; bat > Missile color=BLACK",
        "bat shot > killSprite",
        "a......./b.......",
    )
    heard = HeardAdvice(Advice(["Shoot all the moving blocks to win."]))
    heard.refresh(watch(Theorist(), game, ["SHOOT", "NOOP", "NOOP", "NOOP"]))
    assert {claim.colors for claim in heard.claims[0] if claim.predicate in ("win", "shot")} == {("BLACK",)}


def test_a_death_by_a_wall_is_not_taken_for_a_drop_into_it():
    game = small_game(f"{BASICS}; trap > Immovable color=RED", "avatar trap > killSprite", "at/ww")
    theorist = watch(Theorist(), game, ["RIGHT"])
    assert [(r.actor, r.partner, r.effect) for r in theorist.game.rules] == [("blue", "red", "killSprite")]


def test_a_door_that_takes_three_keys_is_learned_and_passed_on():
    game = small_game(
        f"{BASICS}; key > Resource limit=5 color=GOLD; door > Immovable color=BROWN",
        "avatar wall > stepBack; key avatar > collectResource; door avatar > killIfOtherHasMore resource=key limit=3",
        room("a.d...k", "k......", "......k"),
        room("k.....d", "a...k..", "k....k."),
        endings="SpriteCounter stype=door win=True",
        dialect="empa",
    )
    result = learn(game, lives=1, max_frames=400, frames_per_key=1)
    assert result.levels_won == 2
    assert [rule.amount for rule in result.theory.rules if rule.effect == "killIfOtherHasMore"] == [3]
    assert "You need to hold enough gold to open brown." in result.advice


def test_a_chaser_is_dug_a_way_to_what_it_seeks():
    game = small_game(
        "avatar > ShootAvatar stype=spade color=BLUE; wall > Immovable color=GRAY; earth > Immovable color=BROWN;"
        "spade > Flicker limit=2 color=WHITE;"
        "mole > Chaser stype=home cooldown=4 color=PINK; home > Immovable color=GOLD",
        "avatar wall > stepBack; mole wall > stepBack; mole earth > stepBack; avatar earth > stepBack;"
        "earth spade > killSprite; mole home > killSprite",
        room("m...ee...h", "....ee....", "a...ee...."),
        endings="SpriteCounter stype=mole win=True",
        dialect="empa",
    )
    assert learn(game, lives=1, max_frames=500, frames_per_key=1).levels_won == 1


def test_a_river_is_crossed_by_waiting_for_a_raft():
    game = small_game(
        f"{BASICS}; float > Resource limit=1 color=WHITE; sea > Immovable color=GREEN; gem > Immovable color=GOLD;"
        "raft > Missile speed=0.2 color=BROWN",
        "avatar wall > stepBack; raft wall > reverseDirection; gem avatar > killSprite;"
        "avatar raft > changeResource resource=float value=2; avatar sea > changeResource resource=float value=-1;"
        "avatar sea > killIfHasLess resource=float limit=-1",
        room("wwwwwwwwgw", "r.......ss", "wwwwwwww.w", "a........w"),
        endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=gem win=True",
        dialect="empa",
    )
    assert learn(game, oracle=True, lives=1, max_frames=300, frames_per_key=1).levels_won == 1


def test_a_spoilt_level_is_given_up_long_before_its_time_runs_out():
    game = small_game(
        f"{BASICS}; box > Passive color=ORANGE; hole > Immovable color=BLACK; trap > Immovable color=RED",
        "box avatar > bounceForward; box wall > stepBack; avatar wall > stepBack; box hole > killSprite;"
        "avatar trap > killSprite",
        room("b..h", ".a..", "...t"),
        endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=hole win=True",
    )
    (attempt,) = learn(game, oracle=True, lives=1).attempts
    assert attempt.outcome == "lost" and attempt.frames < 200
