import json
import runpy
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from ppl.models.cli import app

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_goal_prints_json_and_draws(tmp_path):
    texts = ["The agent went 3 left.", r"one right $\frac{$ then four down"]
    result = CliRunner().invoke(app, ["goal", *texts, "--finished", "--json", "--out", str(tmp_path)])
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [record["text"] for record in records] == texts
    assert [records[0]["posterior"][1], records[1]["posterior"][3]] == pytest.approx([1, 1], abs=0.01)
    assert Image.open(tmp_path / "goal-2.png").width > 500
    again = ["goal", "two left", "--out", str(tmp_path)]
    assert "add --overwrite" in str(CliRunner().invoke(app, again).exception)
    assert CliRunner().invoke(app, [*again, "--overwrite"]).exit_code == 0
    assert [path.name for path in tmp_path.glob("*.png")] == ["goal-1.png"]


def test_text_cannot_drive_the_terminal():
    assert "\\x1b[2J" in CliRunner().invoke(app, ["goal", "\x1b[2J two left"]).stdout


def test_walks_repeat_with_their_seed():
    first, again, other = (
        CliRunner().invoke(app, ["walk", "--count", "2", "--seed", s]).stdout for s in "112"
    )
    assert first == again != other and "The agent" in first


def test_the_example(capsys):
    runpy.run_path(str(EXAMPLES / "goal_from_words.py"))
    assert "most likely: the bakery" in capsys.readouterr().out
