import http.client
import json
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from ppl.errors import InputError
from ppl.models.vgdl import load_episode, save_game
from ppl.models.vgdl.agent.match import Limits
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.rules.grid import Action
from ppl.models.vgdl.syntax.colors import PALETTE
from ppl.models.vgdl.views.layers import Sightings, layers_of
from ppl.models.vgdl.web import arcade
from ppl.models.vgdl.web.display import labels_of
from ppl.models.vgdl.web.server import Server
from tests.models.vgdl.support import small_game

UP, RIGHT, WAIT = Action.UP, Action.RIGHT, Action.NOOP


def ask(port, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
    connection.request("GET" if body is None else "POST", path, text, headers)
    response = connection.getresponse()
    answer = json.loads(response.read()) | {"status": response.status}
    connection.close()
    return answer


class Person:
    def __init__(self, port, **fields):
        self.port = port
        self.token = ask(port, "/api/join", {"mode": "play", "tab": "first", **fields})["token"]

    def __call__(self, action, **fields):
        return ask(self.port, f"/api/{action}", {"token": self.token, "tab": "first", **fields})

    def tap(self, *keys, frames=1):
        view = self("step", keys=[{"key": key, "down": True, "age": 250} for key in keys])
        for _ in range(frames - 1):
            view = self("step")
        return view

    def finish(self):
        self.tap("right", "right", frames=6)
        assert self.tap("left")["finished"]
        return self


def episodes(site, number=0):
    return [load_episode(path) for path in sorted(site.out.glob(f"cellar_{number}/episodes/*.gz"))]


def test_it_listens_on_loopback_and_names_a_taken_port(site):
    assert site.server.socket.getsockname()[0] == "127.0.0.1"
    with pytest.raises(InputError, match="choose another --port"):
        Server(site.arcade, site.port)
    assert Person(site.port)("view")["frame"] == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Host": "other.test"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_other_origins_are_refused(site, headers):
    assert ask(site.port, "/", **headers)["status"] == 403
    assert ask(site.port, "/api/join", {"mode": "play"}, **headers)["status"] == 403
    assert not site.out.exists()


def test_only_its_own_files_are_served(site):
    for path in ("/../server.py", "/static/../arcade.py", "/%2e%2e/tutorial/tutorial.txt", "/server.py"):
        assert ask(site.port, path)["status"] == 404
    assert ask(site.port, "/api/join", {"mode": "play"}, Content_Type="text/plain")["status"] == 403


def test_bad_requests_are_named_and_change_nothing(site):
    ann = Person(site.port)
    assert "JSON object" in ask(site.port, "/api/step", "{")["error"]
    for action, fields, cause in [
        ("step", {"held": "jump"}, "a key must be"),
        ("step", {"keys": [{"key": "up", "down": True, "age": -1}]}, "key, down and age"),
        ("step", {"token": ann.token[:-1]}, "does not know"),
        ("step", {"token": ""}, "does not know"),
        ("join", {"mode": ["play"]}, "mode must be"),
        ("join", {"mode": "play", "id": "x" * 201}, "limit is 200"),
        ("join", {"mode": "teach", "key": "é"}, "out of date"),
        ("watch", {}, "once your message is saved"),
        ("message", {"message": "Too early."}, "after playing"),
    ]:
        assert cause in ann(action, **fields)["error"]
    view = ann("view")
    assert (view["mode"], view["frame"], len(list(site.out.iterdir()))) == ("play", 0, 1)
    assert not any(name in json.dumps(view) for name in ("cellar", "gem", "trap", "wall"))


def test_each_tap_counts_once_at_the_reaction_time_and_is_timed(site):
    ann, start = Person(site.port), time.time()
    ann.tap("up", "right", "up", frames=12)
    for _ in range(6):
        ann("step", held="up")
    site.restart()
    (episode,) = episodes(site)
    assert episode.actions == [a for key in (UP, RIGHT, UP, UP, UP) for a in (key, WAIT, WAIT, WAIT)][:18]
    assert episode.frames_per_key == 4 and len(episode.times) == 19
    assert start - 0.001 <= episode.times[1] and episode.times == sorted(episode.times)
    assert [event.key for event in episode.keys[1]] == [UP, RIGHT, UP] and not any(episode.keys[2:])
    assert start - 0.251 <= episode.keys[1][0].time <= episode.times[1] - 0.249


def test_participants_and_stale_tabs_never_write_into_each_others_folders(site):
    ann = Person(site.port, id="../Ann").finish()
    ann("message", message="From Ann.")
    bob = Person(site.port, id="../Ann")
    assert (bob("view")["saved"], bob("view")["frame"]) == (None, 0)
    bob.finish()("message", message="From Bob.")
    assert ann("resume", tab="second")["saved"] == "From Ann."
    site.restart()
    assert ann("message", message="From the stale tab.")["status"] == 409
    assert [(site.out / f"cellar_{n}/message.txt").read_text() for n in (0, 1)] == [
        "From Ann.\n",
        "From Bob.\n",
    ]
    session = (site.out / "cellar_0/session.json").read_text()
    assert json.loads(session)["id"] == "../Ann" and ann.token not in session


@pytest.mark.parametrize("idle", [False, True])
def test_a_session_goes_on_from_its_frame_under_its_own_terms(site, monkeypatch, idle):
    ann, bob = Person(site.port), Person(site.port).finish()
    ann.tap("down", frames=2)
    before = ann.tap("right", frames=2)
    bob("draft", message="Half a thought ")
    if idle:
        with monkeypatch.context() as patch:
            patch.setattr(arcade, "IDLE_SECONDS", -1)
            site.arcade.tidy()
    else:
        site.restart(limits=Limits(1, 5, 1), heard="Other advice.")
    assert ann("view") == before and before["lives"] == 2
    assert ann.tap("right", frames=3)["outcome"] == "won"
    assert [episode.actions for episode in episodes(site)] == [
        [Action.DOWN],
        [RIGHT, WAIT, WAIT, WAIT, RIGHT],
    ]
    assert bob("view")["draft"] == "Half a thought "
    assert bob("message", message="Whole.")["saved"] == "Whole."


def test_a_session_is_not_continued_on_other_levels(site, capsys):
    ann = Person(site.port)
    site.restart(game=replace(site.terms.game, levels=site.terms.game.levels[:1]))
    assert ann("step")["status"] == 503 and "levels have changed" in capsys.readouterr().err


def test_a_failed_write_holds_the_game_and_loses_nothing(site):
    ann = Person(site.port)
    (obstacle := site.out / "cellar_0" / "episodes").touch()
    for answer in (ann.tap("down"), ann("step")):
        assert answer["status"] == 503 and "cellar" not in answer["error"]
    obstacle.unlink()
    assert ann("step")["lives"] == 2
    ann.finish()
    assert [episode.frames[-1].won for episode in episodes(site)] == [False, True, True]


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="there is no SIGHUP here")
def test_a_closed_terminal_keeps_the_attempt_under_way(site, tmp_path):
    save_game(site.terms.game, tmp_path / "game")
    command = [sys.executable, "-m", "ppl.models.cli", "play", tmp_path / "game", "--out", site.out]
    heeding = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN  # as under nohup
    with subprocess.Popen(
        [*command, "--no-browser"], stdout=subprocess.PIPE, **heeding if ignored else {}
    ) as server:
        try:
            ann = Person(int(re.search(rb":(\d+)/", server.stdout.readline())[1]))
            before = ann.tap("right", frames=3)
        finally:
            server.send_signal(signal.SIGHUP)
    ann.port = site.port
    assert server.returncode == 0 and ann("view") == before


def test_a_mover_is_drawn_over_a_still_square_and_what_is_covered_gets_a_chip():
    game = small_game(
        "avatar > MovingAvatar color=BLUE; bat > Missile color=RED; grass > Immovable color=GREEN",
        "avatar bat > killSprite",
        "bg./a..",
    )
    session, sightings = Session(game, 0), Sightings()
    sightings.add(session.observe())
    sightings.add(frame := session.step(WAIT))

    def drawn(movers):
        return [(frame.colors[sprite], chip) for sprite, chip in layers_of(frame, movers)]

    assert drawn(sightings.movers) == [("GREEN", 1), ("RED", 0), ("BLUE", 0)]
    assert drawn(()) == [("RED", 1), ("GREEN", 0), ("BLUE", 0)]


def test_every_colour_has_its_own_label():
    labels = labels_of([*PALETTE, "B", "DARK"])
    assert len(set(labels.values())) == len(labels) and (labels["RED"], labels["DARKBLUE"]) == ("Re", "DB")


def test_an_empa_game_is_played_saved_and_resumed(site):
    game = small_game(
        "avatar > MovingAvatar; gem > Immovable",
        "gem avatar > killSprite",
        "a.g",
        endings="Timeout limit=99 bonus=.02; SpriteCounter stype=gem",
        dialect="empa",
    )
    site.restart(game=replace(game, name="cellar"))
    person = Person(site.port)
    gone = person.tap("left", frames=4)
    assert (gone["score"], len(gone["board"]["sprites"])) == (0.08, 1)
    site.restart(game=replace(game, name="cellar"))
    for _ in range(2):
        person.tap("right", frames=4)
    assert person.tap("right")["finished"]
    (episode,) = episodes(site)
    assert (episode.dialect, episode.frames[1].avatar, episode.frames[-1].won) == ("empa", None, True)
