"""What version 0.1.0 stored still opens. That version wrote `released/`, with a script at the keys."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ppl.models.cli import app
from ppl.models.vgdl import load_episode
from ppl.models.vgdl.agent.match import attempt_of
from ppl.models.vgdl.experiments import report, store
from ppl.models.vgdl.experiments.materials import Sources, gather

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "plots", lambda results, experiment: ())

    def run(source, *flags):
        shutil.copytree(source, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
        return CliRunner().invoke(app, ["experiment", "advice", "--out", str(tmp_path), *map(str, flags)])

    return run


def test_a_play_folder_opens():
    (material,) = gather(Sources([RELEASED / "cellar"], plays=[RELEASED / "play"]), pytest.fail)
    (play,) = material.plays
    assert [attempt_of(episode).outcome for episode in play.episodes] == ["lost", "won", "won"]
    assert (play.message, play.episodes[0].frames_per_key, play.episodes[0].times) == (
        "Red kills you.",
        None,
        [],
    )


def test_an_experiment_is_reported_on_but_gains_no_runs(experiment, tmp_path):
    assert "3 runs, 3 reused" in experiment(RELEASED / "experiment", "--report-only").stdout
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["conditions"]["alone"]["cpu_seconds"] is None
    assert [(row["condition"], row["rated"]) for row in summary["teachers"]] == [("human", 0), ("own", 1)]
    flags = "--game", RELEASED / "cellar", "--play", RELEASED / "play", "--condition", "human"
    assert "1 runs, 1 reused" in experiment(RELEASED / "experiment", *flags, "--seeds", 1).stdout
    assert "cannot be pooled" in str(experiment(RELEASED / "experiment", *flags, "--seeds", 2).exception)


def test_the_reference_files_open_whole(shared, experiment, tmp_path):
    folder = shared / "released" / "01cca39"
    assert [load_episode(path).level for path in sorted(folder.glob("play/episodes/*"))] == [0, 1, 2, 2, 3]
    assert experiment(folder / "experiment", "--report-only").exit_code == 0
    then, now = (
        json.loads((root / "summary.json").read_text()) for root in (folder / "experiment", tmp_path)
    )
    assert len(store.load_runs(tmp_path)) == 8
    assert [row["nauc"] for row in now["conditions"].values()] == [
        row["nauc"] for row in then["conditions"].values()
    ]
