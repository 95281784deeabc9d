import gzip
import json

import numpy as np
import pytest

from ppl.errors import InputError
from ppl.models.vgdl import Episode, load_episode, load_game, save_episode
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.perception import episodes
from ppl.models.vgdl.rules.grid import Action

# As version 1 wrote it. Every later release must read this.
VERSION_1 = """\
{"format":"hearsay-episode","version":1,"game":"tiny","level":0,"seed":7,"width":3,"height":1,"frames":2}
{"action":null,"sprites":[[0,"BLUE",0.0,0.0],[1,"RED",1.0,0.0]],"avatar":0,"held":{},"reward":0,\
"won":false,"lost":false,"cut_off":false}
{"action":"right","sprites":[[0,"BLUE",1.0,0.0]],"avatar":0,"held":{"RED":1},"reward":2,\
"won":true,"lost":false,"cut_off":false}
"""


def written(tmp_path, text):
    (path := tmp_path / "episode.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    return path


def test_an_episode_comes_back_whole_and_names_no_type(tmp_path):
    game = load_game("orchard")
    session, actions = Session(game, 1, 3), [Action.RIGHT, Action.NOOP, Action.DOWN] * 3
    episode = Episode(game.name, 1, 3, [session.observe(), *map(session.step, actions)], actions)
    save_episode(episode, path := tmp_path / "episode.jsonl.gz")
    loaded = load_episode(path)
    assert (loaded.game, loaded.level, loaded.seed, loaded.actions) == ("orchard", 1, 3, actions)
    for ours, theirs in zip(episode.frames, loaded.frames, strict=True):
        assert all(np.array_equal(value, getattr(theirs, name)) for name, value in vars(ours).items())
    assert not any(sprite.name in gzip.decompress(path.read_bytes()).decode() for sprite in game.types)


@pytest.mark.parametrize("text", [VERSION_1, "\ufeff" + VERSION_1.replace("\n", "\r\n\r\n")])
def test_version_1_opens(tmp_path, text):
    last = load_episode(written(tmp_path, text)).frames[-1]
    assert (last.x.tolist(), last.held, last.reward, last.won) == ([100], {"RED": 1}, 2, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1.rsplit("\n", 2)[0], ":2: the episode is truncated"),
        (VERSION_1[:-20], ":3: this is not a JSON object"),
        (VERSION_1.replace('"version":1', '"version":3'), ":1: format version 3"),
        (VERSION_1.replace('"version":1', '"version":2,"dialect":"other"'), ":1: unknown dialect"),
        (VERSION_1.replace('"right"', '"rigt"'), ":3: unknown action"),
        (VERSION_1.replace("1.0,0.0]],", "1e9,0.0]],"), ":2: a sprite is off the board"),
        (VERSION_1.replace('"reward":2,', ""), ":3: the field 'reward' is missing"),
        (VERSION_1.replace("RED", "\\u001b[2J"), ":2: a colour must be a name"),
        (json.dumps({"game": "aliens"}), ":1: this is not the header"),
        (VERSION_1.split("\n")[0] + "\n" + "[" * 100_000, ":2: this is not a JSON object"),
        ("", "empty"),
        (VERSION_1.replace('"frames":2', '"frames":2,"frames_per_key":0'), ":1: frames_per_key must be"),
        (VERSION_1.replace('"avatar"', '"time":"noon","keys":[],"avatar"'), ":2: time must be"),
        (VERSION_1.replace('"avatar"', '"time":1,"keys":[3],"avatar"'), ":2: keys must be"),
    ],
    ids=range(14),
)
def test_a_broken_episode_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_episode(written(tmp_path, text))


def test_a_cut_file_and_one_that_expands_hugely_are_refused(tmp_path, monkeypatch):
    path = written(tmp_path, VERSION_1)
    path.write_bytes(path.read_bytes()[:-15])
    with pytest.raises(InputError, match="truncated"):
        load_episode(path)
    monkeypatch.setattr(episodes, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="unpacks to more than"):
        load_episode(written(tmp_path, "\n" * 10**7))
