from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from ppl.errors import InputError
from ppl.models.vgdl import bundled_games, load_game
from ppl.models.vgdl.batched import BatchedGame
from ppl.models.vgdl.environment import GameEnv
from ppl.models.vgdl.syntax.folder import games_in
from tests.models.vgdl.support import TEN_GAMES, small_game

SHOP = small_game(
    "avatar > MovingAvatar img=colors/BLUE; coin > ResourcePack img=colors/GOLD;"
    "bat > RandomNPC speed=0.3 img=colors/RED; wall > Immovable img=colors/GRAY",
    "avatar wall > stepBack; bat wall > stepBack; avatar bat > killSprite scoreChange=-1;"
    "coin avatar > addResource resource=coin scoreChange=2",
    "wwwwww/wac.bw/w.c..w/wwwwww",
    endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=coin win=True",
)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", bundled_games())
def test_bundled_games_pass_the_checker(name):
    check_env(gymnasium.make("hearsay/Game-v0", game=name, level=1, render_mode="rgb_array").unwrapped)


def test_the_papers_games_pass_the_checker(shared):
    for name in TEN_GAMES:
        check_env(gymnasium.make("hearsay/Game-v0", game=shared / "vgdl" / "games" / name).unwrapped)


def test_a_step_is_a_key_press():
    env = GameEnv(SHOP, max_frames=6)
    assert env.colors == ["BLUE", "GOLD", "GRAY", "RED"]
    assert env.reset(seed=0)[0]["board"][1, 1].tolist() == [1, 0, 0, 0, 1]
    seen, reward, terminated, truncated, info = env.step(4)
    assert (reward, terminated, truncated, info["frame"]) == (2, False, False, 4)
    assert seen["held"].tolist() == [0, 1, 0, 0] and seen["board"][1, 2, -1] == 1
    assert seen["board"][..., 3].sum() == pytest.approx(1)  # the bat, between cells
    _, reward, terminated, truncated, info = env.step(3)
    assert (reward, terminated, truncated, info["frame"]) == (0, False, True, 6)


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="no level 9"):
        GameEnv("orchard", level=9)
    with pytest.raises(InputError, match="no level 9"):
        BatchedGame(load_game("orchard"), level=9)
    with pytest.raises(InputError, match="unknown action"):
        GameEnv(SHOP).step(6)


def test_the_batched_step_in_a_scan_equals_the_environment():
    batch, actions = BatchedGame(SHOP, max_frames=50), np.random.default_rng(0).integers(6, size=(25, 24))

    def step(state, keys):
        state = batch.step(state, keys)
        return state, (state._replace(memory=None), batch.observe(state))

    _, (states, seen) = jax.lax.scan(step, batch.reset(np.arange(24)), actions)
    states, seen = jax.tree.map(np.asarray, (states, seen))
    assert states.won.any() and states.lost.any() and states.cut_off.any() and not states.overflowed.any()
    env = GameEnv(SHOP, max_frames=50)
    for copy in range(24):
        env.reset(seed=copy)
        for time, key in enumerate(actions[:, copy]):
            arrays, reward, _, cut_off, info = env.step(key)
            got = [column[time, copy] for column in (states.reward, states.won, states.lost, states.cut_off)]
            assert got == [reward, info["won"], info["lost"], cut_off]
            np.testing.assert_allclose(seen["board"][time, copy], arrays["board"], atol=1e-6)
            np.testing.assert_array_equal(seen["held"][time, copy], arrays["held"])


def test_auto_reset_reports_the_ending_and_shows_a_new_episode():
    plain, resetting = (BatchedGame(SHOP, max_frames=8, auto_reset=flag) for flag in (False, True))
    first, keys = plain.reset(np.arange(8)), np.full(8, 4)
    ended, again = (batch.step(batch.step(first, keys), keys) for batch in (plain, resetting))
    assert (ended.cut_off | ended.lost).all()
    jax.tree.map(np.testing.assert_array_equal, ended[1:], again[1:])
    jax.tree.map(np.testing.assert_array_equal, resetting.observe(again), plain.observe(first))
    assert (resetting.step(again, keys).reward > 0).all() and not plain.step(ended, keys).reward.any()
    assert (again.memory != first.memory).any(1).all()  # the seeds are new


def test_a_scan_copies_no_state_inside_its_loop():
    batch = BatchedGame(SHOP)
    state = batch.reset(np.arange(32))
    play = jax.jit(
        lambda keys: jax.lax.scan(lambda s, key: (batch.step(s, key), None), state, keys)[0].reward
    )
    loop = play.lower(np.zeros((9, 32), np.int32)).compile().as_text().partition("\nENTRY")[0]
    large = [line for line in loop.splitlines() if f"{state.memory.shape[1]}]" in line.partition("(%")[0]]
    assert any("custom-call" in line for line in large)
    assert not [line for line in large if " copy(" in line or " fusion(" in line]


def test_an_empa_game_with_fractions_and_debts_is_the_same_in_a_batch():
    game = load_game(Path(__file__).parents[1] / "engine" / "pinned" / "ferry")
    batch, env, seen = BatchedGame(game, frames_per_key=1), GameEnv(game, frames_per_key=1), []
    state, _ = batch.reset([2]), env.reset(seed=2)
    for key in np.random.default_rng(2).integers(6, size=150):
        state, (arrays, reward, *_) = batch.step(state, [key]), env.step(key)
        assert state.reward[0] == pytest.approx(reward, abs=1e-6) and arrays in env.observation_space
        jax.tree.map(
            lambda ours, theirs: np.testing.assert_allclose(ours[0], theirs, atol=1e-6),
            batch.observe(state),
            arrays,
        )
        seen.append((reward, arrays["held"].min()))
    assert state.won[0] and np.min(seen, 0).tolist() == [-0.98, -1]


def test_the_thirty_games_pass_the_checker_with_one_set_of_channels(shared):
    folder = shared / "vgdl" / "empa" / "games"
    for name in games_in(folder):
        first, last = (GameEnv(folder / name, level) for level in (0, 3))
        check_env(last, skip_render_check=True)
        assert first.colors == last.colors
