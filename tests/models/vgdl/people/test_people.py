import csv
import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.cli import main
from ppl.models.vgdl import (
    Action,
    Prior,
    Recording,
    learn,
    load_game,
    load_recordings,
    plot_fit,
    regressors,
    save_episode,
)
from ppl.models.vgdl.agent.policy import key_odds
from ppl.models.vgdl.people.fitting import Choices, fit_choices
from tests.models.vgdl.support import episode_of, small_game


@pytest.fixture
def ppl(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ppl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_surprise_and_update_are_exact_and_fall_on_the_frame_of_the_event():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; wall > Immovable color=GRAY; gem > Immovable color=GOLD",
        "avatar wall > stepBack; gem avatar > killSprite",
        "w......a......g",
        endings="SpriteCounter stype=gem win=True",
    )
    episode = episode_of(game, ["left"] * 9 + ["right"] * 13, frames_per_key=1)
    prior = Prior(
        {"Immovable": 0.99999},
        {"MovingAvatar": 0.99999},
        0.02,
        {"stepBack": 0.5, "killSprite": 0.5},
        wins=0.05,
    )
    runs = [list(regressors(Recording([episode]), seed, prior=prior)) for seed in range(3)]
    surprise, update, by_rule, by_ending = np.mean(
        [[(r.surprise, r.update, r.update_interactions, r.update_endings) for r in rows] for rows in runs], 0
    ).T
    # Either colour's first or second rule may block, if it pays nothing. Only the gem's own can remove it.
    block, removal, win = -np.log([4 * 0.01 * 0.8, 2 * 0.01 * 0.8, 0.05 * (0.9 * 0.95 + 0.05)])
    assert [surprise[7], update[7], by_rule[7]] == pytest.approx([block] * 3, abs=0.5)
    assert [surprise[22], by_rule[22], by_ending[22]] == pytest.approx([removal + win, removal, win], abs=0.7)
    assert np.delete(surprise, [1, 7, 22]).max() < 0.2 and surprise[8] < 0.05
    assert runs[0][22].events == "removal won"


def test_a_wanderers_steps_stay_surprising_and_soon_teach_nothing():
    room = "/".join(["a" + "." * 30, *["." * 31] * 14, "." * 15 + "b" + "." * 15, *["." * 31] * 15])
    game = small_game(
        "avatar > MovingAvatar color=BLUE; bat > RandomNPC color=RED", "avatar bat > killSprite", room
    )
    rows = list(regressors(Recording([episode_of(game, ["noop"] * 30)])))
    assert [row.surprise for row in rows[20:]] == pytest.approx([np.log(4)] * 11, abs=0.1)
    assert max(row.update for row in rows[20:]) < 0.1 and rows[-1].entropy < rows[0].entropy - 1
    assert [row.frame for row in rows if row.action_log_prob is not None] == list(range(1, 31, 2))


@pytest.fixture(scope="module")
def sitting(tmp_path_factory):
    """Our agent's play, saved as a participant's would be."""
    folder, episodes = tmp_path_factory.mktemp("play") / "vault_0", []
    learn(load_game("vault"), max_frames=300, on_episode=episodes.append)
    for number, episode in enumerate(episodes[:3]):
        times = [1.8e9 + 100 * number + n / 20 for n in range(len(episode.frames))]
        timed = replace(episode, times=times, keys=[()] * len(times))
        save_episode(timed, folder / "episodes" / f"{number:04}_lvl{episode.level}.jsonl.gz")
    return folder, episodes[:3]


def test_the_command_writes_a_table_events_and_a_figure(sitting, ppl, tmp_path):
    (folder, episodes), out = sitting, tmp_path / "r.csv"
    status, text, _ = ppl("regressors", *sorted(folder.glob("episodes/*")), "--out", out, "--json")
    rows = list(map(json.loads, text.splitlines()))
    assert status == 0 and [(r["episode"], r["frame"]) for r in rows] == [
        (n, frame.time) for n, episode in enumerate(episodes) for frame in episode.frames
    ]
    table = list(csv.DictReader(out.open()))
    assert [float(row["time"]) for row in table] == [row["time"] for row in rows]
    events = list(csv.DictReader((tmp_path / "r_events.tsv").open(), delimiter="\t"))
    assert [float(event["onset"]) for event in events if event["trial_type"] == "start"] == [0, 100, 200]
    assert set(json.loads((tmp_path / "r_events.json").read_text())) >= events[0].keys() - {"duration"}
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    status, _, error = ppl("regressors", folder, "--out", out)
    assert status == 2 and "--overwrite" in error


def test_our_agents_keys_fit_far_better_than_chance_and_random_keys_do_not(sitting, ppl, tmp_path):
    keys = [key for n in np.random.default_rng(0).integers(6, size=150) for key in [Action(n), Action.NOOP]]
    harmless = replace(
        load_game("vault"), rules=tuple(r for r in load_game("vault").rules if r.effect == "stepBack")
    )
    save_episode(episode_of(harmless, keys), tmp_path / "old.jsonl.gz")
    status, _, error = ppl("fit", tmp_path / "old.jsonl.gz")
    assert status == 2 and "old.jsonl.gz:" in error and "--frames-per-key" in error
    agent, chance = (
        json.loads(ppl("fit", path, "--frames-per-key", 2, "--no-compare", "--json")[1])
        for path in (sitting[0], tmp_path / "old.jsonl.gz")
    )
    assert agent["log_likelihood"] > 0.6 * agent["chance_log_likelihood"] and agent["lapse"] < 0.3
    assert chance["chance_log_likelihood"] == pytest.approx(-150 * np.log(6)) and chance["advice"] is None
    assert chance["log_likelihood"] == pytest.approx(chance["chance_log_likelihood"], abs=4)


def test_sittings_are_grouped_by_participant_with_what_each_heard(sitting, tmp_path):
    for name, person in (("a", "p1"), ("b", "p1"), ("c", "")):
        save_episode(sitting[1][0], tmp_path / name / "episodes" / "0000_lvl0.jsonl.gz")
        (tmp_path / name / "session.json").write_text(json.dumps({"id": person}))
    (tmp_path / "b" / "heard.txt").write_text("Red kills.\n")
    found = [(own.player, list(own.advice)) for own in load_recordings([tmp_path])]
    assert found == [("p1", []), ("p1", ["Red kills."]), ("c", [])]
    with pytest.raises(InputError, match="given twice"):
        load_recordings([tmp_path, tmp_path / "a"])


def simulated(rng, parameters, count):
    situations = -rng.integers(3, size=(12, 2, 2, 6)).astype(float)
    worths = situations[rng.integers(len(situations), size=count)]
    odds = key_odds(np.moveaxis(worths, 0, -1), *parameters).T
    return Choices(worths[:, None], (odds.cumsum(1)[:, :-1] < rng.random((count, 1))).sum(1))


def test_a_few_players_who_heard_no_advice_are_fitted_without_it():
    rng = np.random.default_rng(0)
    advised = [simulated(rng, [temperature, 0.1, 0.5, 0], 300) for temperature in (0.2, 0.4)]
    players = {str(n): own._replace(worths=own.worths[:, :, [0, 0]]) for n, own in enumerate(advised)}
    fit = fit_choices(players, compare=False)
    assert fit.problems == ()
    assert [axes.get_xlabel() for axes in plot_fit(fit).axes] == ["temperature", "lapse", "exploration"]


def test_parameters_and_the_variant_are_recovered():
    rng = np.random.default_rng(0)
    truths = np.array([[0.2, 0.05, 0.3, 0.9], [0.4, 0.3, 1.0, 0.5], [0.8, 0.15, 2.0, 0.2]])
    fit = fit_choices({str(n): simulated(rng, truth, 8000) for n, truth in enumerate(truths)}, compare=False)
    estimates = np.array([[p.temperature, p.lapse, p.exploration, p.advice] for p in fit.players])
    assert estimates[..., 0] == pytest.approx(truths, rel=0.3, abs=0.05)
    assert ((estimates[..., 1] < truths) & (truths < estimates[..., 2])).sum() >= 9
    deaf = {"only": simulated(rng, truths[1] * [1, 1, 1, 0], 600)}
    assert fit_choices(deaf).preferred == "no advice"
