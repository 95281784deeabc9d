import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, chisquare

from ppl.errors import InputError
from ppl.models.vgdl import load_game, replay
from ppl.models.vgdl.engine.benchmark import measure_engine
from ppl.models.vgdl.engine.interpreter import interpreter_for
from ppl.models.vgdl.engine.session import parse_action
from ppl.models.vgdl.native import cache
from tests.models.vgdl.support import TEN_GAMES, prior_game, read_recording, small_game

FIELDS = ("sprites", "resources", "score", "won", "lost")


def interpret(game, level, actions, seed=0):
    episode = interpreter_for(game, level, seed)
    frames = [episode.frame()]
    for action in actions:
        if not (episode.won or episode.lost):
            episode.step(parse_action(action))
        frames.append(episode.frame())
    return frames


@pytest.mark.parametrize("play", [replay, interpret])
def test_every_deterministic_recording_is_reproduced(shared, play):
    count = 0
    for path in sorted((shared / "vgdl" / "recordings").glob("*/*.jsonl.gz")):
        game, header, frames = read_recording(shared, path)
        if header["deterministic"]:
            played = play(game, header["level"], [frame["action"] for frame in frames[1:]])
            for ours, theirs in zip(played, frames, strict=True):
                assert ours == {field: theirs[field] for field in FIELDS}, f"{path}, frame {theirs['t']}"
            count += 1
    assert count >= 80


@pytest.mark.parametrize("name", TEN_GAMES)
def test_engine_and_interpreter_agree_on_random_play(shared, name):
    game, actions = (
        load_game(shared / "vgdl" / "games" / name),
        np.random.default_rng(0).integers(6, size=120),
    )
    assert replay(game, 3, actions, seed=5) == interpret(game, 3, actions, seed=5)


@settings(max_examples=150)
@given(st.integers(0, 2**31), st.booleans())
def test_engine_and_interpreter_agree_on_theories_from_the_prior(seed, endless):
    rng = np.random.default_rng(seed)
    game = prior_game(rng)
    game, actions = replace(game, endings=() if endless else game.endings), rng.integers(6, size=40)
    episode, expected = interpreter_for(game, 0, seed), []
    for action in actions.tolist():
        if episode.won or episode.lost or sum(map(len, episode.frame()["sprites"].values())) > 100:
            break
        episode.step(action)
        expected.append(episode.frame())
    assert replay(game, 0, actions[: len(expected)], seed)[1:] == expected


def first_moves(game, name, seeds=400):
    return Counter(tuple(replay(game, 0, ["noop"], seed)[1]["sprites"][name][0]) for seed in range(seeds))


def test_a_wanderer_takes_each_direction_equally_often():
    moves = first_moves(small_game("avatar > MovingAvatar; bee > RandomNPC", "", "a..../..b../....."), "bee")
    assert set(moves) == {(1, 1), (3, 1), (2, 0), (2, 2)}
    assert chisquare(list(moves.values())).pvalue > 1e-3


@pytest.mark.parametrize(("fleeing", "places"), [(False, {(1, 1), (2, 0)}), (True, {(3, 1), (2, 2)})])
def test_a_chaser_picks_evenly_among_the_moves_that_serve_it(fleeing, places):
    sprites = f"avatar > MovingAvatar; cat > Chaser stype=avatar fleeing={fleeing}"
    moves = first_moves(small_game(sprites, "", "a..../..c../....."), "cat")
    assert set(moves) == places
    assert chisquare(list(moves.values())).pvalue > 1e-3


def test_a_portal_picks_evenly_among_its_exits():
    sprites = "avatar > MovingAvatar; portal > Portal stype=exit; exit > Immovable"
    game = small_game(sprites, "avatar portal > teleportToExit", "ap.e.e.e")
    places = Counter(replay(game, 0, ["right"], seed)[1]["sprites"]["avatar"][0][0] for seed in range(300))
    assert set(places) == {3, 5, 7}
    assert chisquare(list(places.values())).pvalue > 1e-3


def test_a_spawner_breeds_at_its_rate_on_its_beat():
    sprites = "avatar > MovingAvatar; nest > SpawnPoint stype=egg cooldown=3 prob=0.3; egg > Immovable"
    counts = np.array(
        [len(frame["sprites"]["egg"]) for frame in replay(small_game(sprites, "", "an"), 0, [0] * 900)]
    )
    assert (np.flatnonzero(np.diff(counts)) % 3 == 2).all()
    assert binomtest(counts[-1], 300, 0.3).pvalue > 1e-3


def test_a_full_table_grows_and_an_endless_spawner_is_refused():
    sprites = "avatar > MovingAvatar; nest > SpawnPoint stype=egg; egg > Immovable"
    game = small_game(sprites, "", "a" + "n" * 100)
    assert len(replay(game, 0, ["noop"] * 20)[-1]["sprites"]["egg"]) == 2000
    with pytest.raises(InputError, match="limit of 8,000 sprites"):
        replay(game, 0, ["noop"] * 200)


def test_new_rules_compile_nothing(monkeypatch):
    replay(load_game("orchard"), 0, ["up"])
    monkeypatch.setattr(cache, "key_of", pytest.fail)
    for seed in range(5):
        assert len(replay(prior_game(np.random.default_rng(seed)), 0, ["up"])) == 2


@pytest.mark.parametrize("side", [64, 128])
def test_the_larger_boards_compile_and_play(side):
    rows = ["." * side] * (side - 1) + ["." * (side - 3) + "a.g"]
    game = small_game(
        "avatar > MovingAvatar; gem > Immovable",
        "gem avatar > killSprite",
        "/".join(rows),
        endings="SpriteCounter stype=gem win=True",
    )
    last = replay(game, 0, ["right"] * 2)[-1]
    assert last["won"] and last["sprites"]["avatar"] == [[side - 1, side - 1]]


def test_the_benchmark_reports_the_contracts_fields():
    row = measure_engine(load_game("quarry"), repeats=1)
    assert row["game"] == "quarry"
    assert row["ratio"] == pytest.approx(row["steps_per_cpu_second"] / row["baseline_steps_per_cpu_second"])


def test_bad_actions_and_levels_are_refused():
    with pytest.raises(InputError, match="left"):
        replay(load_game("orchard"), 0, ["lefft"])
    with pytest.raises(InputError, match="no level 4"):
        replay(load_game("orchard"), 4, [])


def test_importing_changes_no_setting_of_the_process():
    script = """
import os, jax, numpy
before = dict(os.environ), dict(jax.config.values), numpy.geterr()
import ppl.inference, ppl.models.cli
from ppl.models.vgdl import learn
assert before[0] == dict(os.environ) and before[2] == numpy.geterr()
assert before[1].items() <= jax.config.values.items()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_help_imports_no_jax():
    script = """
import sys
from ppl.models.cli import app
app(["--help"], standalone_mode=False)
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
