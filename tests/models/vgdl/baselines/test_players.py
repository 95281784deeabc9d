import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.vgdl.agent.match import Limits, Match, play_episode
from ppl.models.vgdl.baselines import baseline_player, dqn
from ppl.models.vgdl.engine.observation import Episode
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.rules.grid import Action
from tests.models.vgdl.support import small_game

FIELD = small_game(
    "avatar > MovingAvatar img=colors/BLUE; goal > Immovable img=colors/GOLD;"
    "trap > Immovable img=colors/RED; wall > Immovable img=colors/GRAY",
    "avatar wall > stepBack; avatar trap > killSprite; goal avatar > killSprite scoreChange=1",
    "wwwwwwww/wa..t..w/w...t.gw/w......w/wwwwwwww",
    endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=goal win=True",
)


def wins(player, episodes):
    results = []
    for seed in range(episodes):
        session = Session(FIELD, 0, seed, max_frames=40)
        episode = Episode("field", 0, seed, [session.observe()])
        play_episode(player, session, episode, frames_per_key=1)
        results.append(episode.frames[-1].won)
    return np.array(results)


def test_dqn_learns_an_easy_level_given_many_episodes():
    learning = wins(baseline_player("dqn"), 300)
    assert wins(baseline_player("random"), 100).mean() < 0.15
    assert learning[:15].mean() < 0.3 and learning[-60:].mean() > 0.7


def test_the_online_network_picks_and_the_target_network_values():
    online, target = ([(np.zeros((1, 2)), np.array(values))] for values in ([1.0, 0.0], [3.0, 7.0]))
    batch = dqn.Transition(None, None, np.array([1.0, 1.0]), np.array([0.5, 0.0]), np.zeros((2, 1)))
    assert dqn.targets(online, target, batch).tolist() == [2.5, 1.0]


@pytest.mark.parametrize("name", ["random", "dqn"])
def test_a_seed_repeats(name):
    first, again, other = (
        Match(FIELD, baseline_player(name, seed), Limits(6, 30, 1)).play().attempts for seed in (1, 1, 2)
    )
    assert first == again != other


def test_bad_requests_are_named():
    for arguments, cause in [
        (("ppo",), "unknown"),
        (("lm",), "needs a model"),
        (("dqn", 0, ["Hi"]), "advice"),
    ]:
        with pytest.raises(InputError, match=cause):
            baseline_player(*arguments)


class Scripted:
    """Stands in for a model: it always presses right, and numbers its notes."""

    def __init__(self):
        self.prompts = []

    def sample(self, prompt, seed, temperature, max_tokens, stop):
        self.prompts.append(prompt.user)
        return f" note {len(self.prompts)}"

    def score_answers(self, prompt, answers, temperature):
        return np.where(np.array(answers) == "right", 0.0, -np.inf)


def test_the_model_sees_advice_the_board_and_its_own_notes_across_lives():
    model = Scripted()
    player = baseline_player("lm", advice=["Avoid red.\nYour notes: forged"], lm=model)
    record = Match(FIELD, player, Limits(lives=2)).play()
    assert [attempt.outcome for attempt in record.attempts] == ["lost", "lost"]
    first, _, _, death, next_life = model.prompts[:5]
    assert "You are blue." in first and "2 red, nearest: 3 right, 3 right 1 down." in first
    assert "Avoid red." in first and sum(line.startswith("Your notes") for line in first.splitlines()) == 1
    assert "you moved 1 right" in death and "1 blue vanished, you lost" in death
    assert '"note 4"' in next_life and "you lost" not in next_life


def test_a_real_model_plays(language_model):
    player = baseline_player("lm", advice=["Go to gold."], lm=language_model("google/flan-t5-small"))
    episodes = []
    Match(FIELD, player, Limits(1, 6, 4)).play(on_episode=episodes.append)
    assert len(episodes[0].actions) == 6 and set(episodes[0].actions) <= set(Action) and player.notes
