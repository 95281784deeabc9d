"""Real players, in this process."""

import pytest

from ppl.models.vgdl import Episode, save_episode, save_game
from ppl.models.vgdl.agent.match import Limits
from ppl.models.vgdl.engine.session import Session, parse_action
from ppl.models.vgdl.experiments import report, store
from ppl.models.vgdl.experiments.deaths import killer
from ppl.models.vgdl.experiments.trial import Trial, run_trial


def played(game, keys, level=0):
    session, actions = Session(game, level), [*map(parse_action, keys.split())]
    return Episode(game.name, level, 0, [session.observe(), *map(session.step, actions)], actions)


@pytest.mark.parametrize(
    ("keys", "color"),
    [
        ("down", "RED"),
        ("right down left", "RED"),
        ("right down right", "PINK"),
        ("right right", None),
        ("", None),
    ],
)
def test_a_death_is_put_down_to_its_colour(den, keys, color):
    assert killer(den, played(den, keys)) == color


def test_deaths_add_up_to_the_lives_lost(den):
    outcome = run_trial(Trial(den, Limits(), 1, "random"))
    assert sum(outcome.deaths.values()) == outcome.lives_lost > 0 and set(outcome.deaths) == {"RED", "PINK"}


def test_peoples_play_is_scored_and_turned_into_advice(ppl, inline, den, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "plots", lambda results, experiment: ())
    inline.play = run_trial
    save_game(den, tmp_path / "den")
    finished = [played(den, "down"), played(den, "right right"), played(den, "left left", level=1)]
    for person, episodes in {"ann": finished, "bob": finished[:1]}.items():
        for number, episode in enumerate(episodes):
            save_episode(episode, tmp_path / "play" / person / "episodes" / f"{number}.jsonl.gz")
    (tmp_path / "play" / "ann" / "message.txt").write_text("Red kills you. Collect the gold to win.")
    flags = "--game", tmp_path / "den", "--play", tmp_path / "play", "--seeds", 1, "--max-frames", 60
    ppl("experiment", "advice", *flags, "--out", tmp_path / "out")
    runs = {slot.condition: outcome for slot, _, outcome in store.load_runs(tmp_path / "out")}
    assert sorted(runs) == ["alone", "from-play", "human", "own", "people"]
    assert len(inline.played) == 5  # Bob stopped early, so he is not scored
    assert (runs["people"].lives_lost, runs["people"].levels_won, runs["people"].deaths["RED"]) == (1, 2, 1)
    assert runs["own"].heard == (runs["alone"].written,) and "gold" in runs["from-play"].heard[0].lower()
    assert runs["human"].warned == ("RED",) and runs["human"].deaths["RED"] == 0
    assert "touching red can kill you" in runs["human"].trust[0].claims


def test_the_oracle_never_dies_of_curiosity(den):
    outcome = run_trial(Trial(den, Limits(), 0, "oracle"))
    assert (outcome.levels_won, outcome.lives_lost) == (2, 0)
