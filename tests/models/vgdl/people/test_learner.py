import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.vgdl import Inference, Learner, Policy, Prior, Session, learn, load_game
from tests.models.vgdl.support import small_game

EXAMPLES = Path(__file__).parents[4] / "examples"


def play(learner, session, keys, curious=False):
    pressed = []
    while len(pressed) < keys and not learner.frame.over:
        if curious:
            learner.predict("up", 1)
        pressed.append(learner.act())
        learner.observe(pressed[-1], session.step(pressed[-1]))
    return pressed


def started(**settings):
    session, learner = Session(load_game("raiders")), Learner(3, frames_per_key=1, **settings)
    learner.begin(session.observe())
    return learner, session


@pytest.mark.parametrize("planner", [None, Policy(0.5)])
def test_a_copy_and_a_resumed_learner_go_on_as_the_original_does(planner, tmp_path):
    settings = {
        "advice": ["Shoot the purple ones."],
        "prior": Prior(interacts=0.2),
        "inference": Inference(moves=6),
    }
    learner, session = started(planner=planner, **settings)
    earlier = play(learner, session, 40)
    learner.save(tmp_path / "l.zip")
    futures = []
    for own in (learner.copy(), Learner.load(tmp_path / "l.zip"), learner):
        session = Session(load_game("raiders"))
        for key in earlier:
            session.step(key)
        futures.append((play(own, session, 20), own.beliefs(1).statements))
    assert futures[0] == futures[1] == futures[2] and len(set(futures[0][0])) > 1


def test_questions_do_not_change_what_it_does():
    assert play(*started(), 8) == play(*started(), 8, curious=True)


def test_predictions_have_the_odds_of_the_rules_that_were_seen():
    room = "/".join(["a" + "." * 30, *["." * 31] * 14, "." * 15 + "b" + "." * 15, *["." * 31] * 15])
    game = small_game(
        "avatar > MovingAvatar color=BLUE; bat > RandomNPC color=RED", "avatar bat > killSprite", room
    )
    session, learner = Session(game), Learner(frames_per_key=1)
    learner.begin(session.observe())
    for key in ["right", "down"] * 3 + ["noop"] * 14:
        learner.observe(key, session.step(key))
    now, frames = learner.frame, learner.predict("right", 30)
    assert [odds for odds, _ in frames[:4]] == pytest.approx([0.25] * 4, abs=0.07)
    assert {(f.x[1] - now.x[1], f.y[1] - now.y[1]) for _, f in frames[:4]} == {
        (100, 0),
        (-100, 0),
        (0, 100),
        (0, -100),
    }
    assert all(
        f.x[0] == now.x[0] + 100 and (f.ids == now.ids).all() and f.time == now.time + 1
        for _, f in frames[:4]
    )
    assert sum(odds for odds, _ in frames) == pytest.approx(1)


def test_misuse_and_damaged_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="call begin first"):
        Learner().beliefs()
    learner, session = started(exploration=lambda probe: 0.0)
    session.step("noop")
    with pytest.raises(InputError, match="frame 2 cannot follow frame 0"):
        learner.observe("noop", session.step("noop"))
    learner.save(path := tmp_path / "l.zip")
    with pytest.raises(InputError, match="pass that as exploration="):
        Learner.load(path)
    assert Learner.load(path, exploration="none").colors == learner.colors
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("learner.json", '{"format": "hearsay-learner", "version": 2}')
    with pytest.raises(InputError, match="reads only version 1"):
        Learner.load(tmp_path / "new.zip")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        Learner.load(path)


def test_the_exploration_rule_decides_what_is_tried():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; gem > Immovable color=GOLD; trap > Immovable color=RED",
        "gem avatar > killSprite; avatar trap > killSprite",
        ".t.a.....g.",
        endings="SpriteCounter stype=gem win=True; SpriteCounter stype=avatar win=False",
    )

    def outcome(rule):
        return learn(game, lives=1, max_frames=200, exploration=rule).attempts[0].outcome

    rules = "nearest", "none", lambda probe: 1 if "gold" in probe.text else -np.inf
    assert list(map(outcome, rules)) == ["lost", "cut off", "won"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("own_learner", "with probability"),
        ("own_agent", "planner: 4 levels won"),
        ("nested_theory", "probability 0."),
    ],
)
def test_the_example_runs(name, said, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert said in capsys.readouterr().out
