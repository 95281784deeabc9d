import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from ppl.models.cli import app
from ppl.models.vgdl import save_game
from ppl.models.vgdl.agent.match import Attempt
from ppl.models.vgdl.experiments import workers
from ppl.models.vgdl.experiments.trial import Outcome
from tests.models.vgdl.support import small_game


@pytest.fixture(scope="session")
def den():
    game = small_game(
        "avatar > MovingAvatar img=colors/BLUE; goal > Immovable img=colors/GOLD;"
        "trap > Immovable img=colors/RED; spike > Immovable img=colors/PINK; wall > Immovable img=colors/GRAY",
        "avatar wall > stepBack; avatar trap > killSprite; avatar spike > killSprite; goal avatar > killSprite",
        "wwwww/wa.gw/wt.sw/wwwww",
        "wwwww/wg.aw/ws.tw/wwwww",
        endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=goal win=True",
    )
    return replace(game, name="den")


@pytest.fixture
def release(tmp_path, den):
    """Two games with messages and one without, laid out as the authors' release is."""
    root = tmp_path / "release"
    for name in ("den", "big_den", "unused"):
        save_game(replace(den, name=name), root / "games" / f"{name}_v0")
    for writer in ("human", "machine"):
        (folder := root / "data_input" / "descriptions" / f"{writer}_no_feedback").mkdir(parents=True)
        for name in ("den", "big_den"):
            for number in (0, 2, 10):
                (folder / f"{name}_{number}.txt").write_text(f"{writer} {name} {number}\n")
    return root


@pytest.fixture
def ppl():
    """Call with a command line. It returns the JSON lines that were printed, or raises what was raised."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        return lines[0] if arguments[0] == "experiment" else lines

    return run


class InlineWorkers:
    def __init__(self, play):
        self.play, self.waiting, self.played = play, {}, []

    def submit(self, number, trial):
        self.waiting[number] = trial

    def collect(self):
        number = min(self.waiting)
        trial = self.waiting.pop(number)
        result = self.play(trial)
        self.played.append(trial)
        return number, result

    def close(self):
        self.waiting.clear()


def pretend(trial):
    """Loses two lives alone and none with advice, and signs its message."""
    attempts = [Attempt(0, "lost", 5, 0)] * 2 * (not trial.messages)
    attempts += [Attempt(level, "won", 9, 1) for level in range(2)] * (len(attempts) < trial.limits.lives)
    deaths, warned = {"RED": 0 if trial.messages else 2}, ("RED",) * bool(trial.messages)
    record = trial.game.name, 2, trial.limits.lives, tuple(attempts), 1.0, 1.0
    return Outcome(*record, trial.messages, f"from {trial.game.name} {trial.seed}", (), deaths, warned, 0.5)


@pytest.fixture
def inline(monkeypatch):
    """Commands play in this process, with `pretend` unless the test sets `play`."""
    stand_in = InlineWorkers(pretend)
    monkeypatch.setattr(workers, "LocalWorkers", lambda count: stand_in)
    return stand_in
