import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from ppl.models.cli import main
from ppl.models.vgdl import load_episode, load_game, save_game
from ppl.models.vgdl.views.terminal import LiveProgress


@pytest.fixture
def ppl(monkeypatch, capsys, tmp_path):
    """Runs the command in a folder that holds a one-level game, and returns its status, output and errors."""
    game = load_game("orchard")
    save_game(replace(game, levels=game.levels[:1]), tmp_path / "short")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ppl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_learn_saves_a_run_that_infer_reads(ppl, tmp_path):
    status, out, _ = ppl("learn", "short", "--out", "run", "--json", "--advice", "Red is good.\x1b[2J")
    result = json.loads(out)
    assert (status, result["levels"], result["levels_won"]) == (0, 1, 1)
    assert {"lives_lost", "nauc", "frames", "seconds", "theory", "advice"} < result.keys()
    assert json.loads((tmp_path / "run/result.json").read_text())["version"] == 2
    assert Image.open("run/play.gif").n_frames > 5
    assert len(load_game("run/inferred").levels) == 1
    episodes = sorted((tmp_path / "run/episodes").iterdir())
    assert sum(len(load_episode(path).actions) for path in episodes) == result["frames"]
    status, out, _ = ppl("infer", *episodes)
    assert status == 0
    assert "Red vanishes at your touch" in out

    status, out, errors = ppl("learn", "short", "--out", "run")
    assert (status, out) == (2, "")
    assert "--overwrite" in errors
    assert all(path.exists() for path in episodes)
    assert load_episode(episodes[0]).frames_per_key == 4

    before = load_game("run/inferred")
    assert ppl("infer", *episodes, "--out", "run/inferred", "--overwrite", "--preset", "papr")[0] == 2
    assert load_game("run/inferred") == before


def test_advice_that_was_not_understood_is_reported_as_plain_text(ppl):
    status, out, _ = ppl(
        "learn", "short", "--lives", 1, "--max-frames", 8, "--advice", "\x1b[2J [bold]Bonjour"
    )
    assert status == 0
    assert "changed nothing" in out
    assert "\x1b" not in out


def test_ctrl_c_keeps_what_was_played(ppl, monkeypatch):
    def interrupt(self, progress):
        if progress.observation.time >= 12:
            raise KeyboardInterrupt

    monkeypatch.setattr(LiveProgress, "update", interrupt)
    status, out, _ = ppl("learn", "short", "--out", "run", "--json")
    assert (status, json.loads(out)["attempts"][-1]["outcome"]) == (130, "interrupted")
    assert len(load_episode("run/episodes/0000_lvl0.jsonl.gz").actions) >= 12
    earlier = Path("run/result.json").read_text()
    status, _, errors = ppl("learn", "short", "--out", "run", "--overwrite", "--seed", 1)
    assert (status, Path("run/result.json").read_text()) == (130, earlier)
    assert ".unfinished" in errors and load_episode("run/.unfinished/episodes/0000_lvl0.jsonl.gz").actions


def test_generated_games_load_and_are_not_overwritten(ppl):
    status, out, _ = ppl("generate", "--out", "new", "--theme", "collect", "--levels", 1, "--json")
    assert status == 0
    assert len(load_game(json.loads(out)["folder"]).levels) == 1
    assert ppl("generate", "--out", "new", "--theme", "collect", "--levels", 1)[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "orchad"], "orchard"),
        (["learn", "short", "--out", "short/orchard.txt/run"], "cannot be written"),
        (["learn", "short", "--preset", "fast"], "unknown preset"),
        (["learn", "short", "--advice-file", "missing.txt"], "missing.txt"),
        (["learn", "short", "--oracle", "--advice", "Run."], "no advice"),
        (["infer", "short/orchard.txt"], "gzip"),
        (["generate", "--out", "new", "--theme", "chess"], "unknown theme"),
    ],
)
def test_bad_input_gives_a_message_and_status_2(ppl, arguments, message):
    status, out, errors = ppl(*arguments)
    assert (status, out) == (2, "")
    assert message in errors


def test_a_run_says_its_dialect_and_its_files_keep_it(ppl, tmp_path):
    status, out, _ = ppl(
        "learn", "short", "--dialect", "empa", "--out", "run", "--lives", 1, "--max-frames", 40
    )
    assert status == 0 and "(empa dialect)" in out
    (episode,) = (tmp_path / "run/episodes").iterdir()
    assert load_episode(episode).dialect == load_game("run/inferred").dialect == "empa"
    assert "BasicGame dialect=empa" in ppl("infer", episode)[1]
    assert ppl("learn", "short", "--dialect", "gvgai")[0] == 2
