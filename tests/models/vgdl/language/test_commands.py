import json

import pytest
from typer.testing import CliRunner

from ppl.errors import InputError
from ppl.models.cli import app
from ppl.models.vgdl import Episode, load_game, save_episode
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.language.claims import FACTS, colors_of
from ppl.models.vgdl.language.listening.reading import read_advice_file


def advice(*arguments):
    return CliRunner().invoke(app, ["advice", *map(str, arguments)], catch_exceptions=False).stdout


def test_what_is_written_can_be_read(tmp_path):
    path, empty = tmp_path / "advice.txt", tmp_path / "empty.txt"
    path.write_text(json.loads(advice("write", "orchard", "--json"))["advice"])
    empty.touch()
    told, untold = map(json.loads, advice("read", "orchard", path, empty, "--json").splitlines())
    assert told["file"] == str(path) and list(told["colors"]) == colors_of(load_game("orchard"))
    assert tuple(told["colors"]["RED"]) == FACTS
    assert told["colors"]["RED"]["win"] > 0.5 > untold["colors"]["RED"]["win"]
    assert told["claims"] and not untold["claims"]


def test_read_shows_what_was_not_understood(tmp_path):
    path = tmp_path / "advice.txt"
    path.write_text("Avoid purple.\n\x1b[2J Lorem ipsum dolor.\nAvoid cyan.")
    shown = advice("read", "orchard", path)
    assert "touching purple can kill you" in shown and "fits: cyan" in shown
    assert "\\x1b[2J Lorem ipsum dolor.\n          not understood" in shown
    path.write_text("Bonjour à tous")
    assert "would change nothing" in advice("read", "orchard", path)


def test_a_file_from_windows(tmp_path):
    (tmp_path / "advice.txt").write_bytes("\ufeffAvoid red.\r\nEat green.\r\n".encode())
    assert read_advice_file(tmp_path / "advice.txt") == "Avoid red.\nEat green."


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"a" * 2001, "limit is 2,000"), ("hi".encode("utf-16"), "UTF-8"), ("hi".encode("utf-16-le"), "UTF-8")],
)
def test_a_bad_file_is_refused_with_its_name(tmp_path, content, cause):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.txt.*{cause}"):
        advice("read", "orchard", tmp_path / "bad.txt")


def test_episodes_must_be_given_and_be_of_the_game(tmp_path):
    path = tmp_path / "episode.jsonl.gz"
    save_episode(Episode("quarry", 0, 0, [Session(load_game("quarry"), 0, 0).observe()]), path)
    with pytest.raises(InputError, match="an episode of 'quarry'"):
        advice("write", "orchard", "--from", path)
    with pytest.raises(InputError, match="after --from"):
        advice("write", "orchard", "--from")
