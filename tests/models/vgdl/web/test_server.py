import http.client
import json

import pytest

from ppl.errors import InputError
from ppl.models.vgdl import load_episode
from ppl.models.vgdl.syntax.colors import PALETTE
from ppl.models.vgdl.syntax.game import Action
from ppl.models.vgdl.web.display import labels_of
from ppl.models.vgdl.web.server import Server


def ask(server, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
    connection.request("GET" if body is None else "POST", path, text, headers)
    response = connection.getresponse()
    answer = response.status, json.loads(response.read())
    connection.close()
    return answer


def test_it_listens_on_loopback_and_names_a_taken_port(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"
    with pytest.raises(InputError, match="choose another --port"):
        Server(server.arcade, server.server_port)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Host": "other.test"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_other_origins_are_refused(server, headers):
    assert ask(server, "/", **headers)[0] == ask(server, "/api/start", {"mode": "play"}, **headers)[0] == 403
    assert ask(server, "/api/view")[1]["mode"] == "menu"


def test_only_its_own_files_are_served(server):
    for path in ("/../server.py", "/static/../arcade.py", "/%2e%2e/tutorial/tutorial.txt", "/server.py"):
        assert ask(server, path)[0] == 404
    assert ask(server, "/api/start", {"mode": "play"}, Content_Type="text/plain")[0] == 403


def test_bad_requests_are_named_and_change_nothing(server):
    ask(server, "/api/start", {"mode": "play"})
    for path, body, cause in [
        ("step", "{", "JSON object"),
        ("step", {"tapped": "jump"}, "unknown action"),
        ("step", {"frames": 10**9}, "frames must be"),
        ("start", {"mode": ["play"]}, "mode must be"),
        ("start", {"mode": "watch", "advice": "x" * 2001}, "limit is 2,000"),
        ("message", {"text": "Too early."}, "after playing"),
    ]:
        status, answer = ask(server, f"/api/{path}", body)
        assert status == 400 and cause in answer["error"]
    view = ask(server, "/api/view")[1]
    assert (view["mode"], view["frame"]) == ("play", 0)
    assert not any(name in json.dumps(view) for name in ("cellar", "gem", "trap", "wall"))


def test_a_held_key_obeys_the_reaction_time_and_leaving_keeps_the_episode(server, tmp_path):
    for _ in range(2):
        ask(server, "/api/start", {"mode": "play"})
        for _ in range(6):
            ask(server, "/api/step", {"held": "up"})
    ask(server, "/api/start", {"mode": "menu"})
    episodes = [load_episode(path) for path in sorted(tmp_path.glob("cellar_*/episodes/*"))]
    up, wait = Action.UP, Action.NOOP
    assert [episode.actions for episode in episodes] == [[up, wait, wait, wait, up, wait]] * 2


def test_every_colour_has_its_own_label():
    labels = labels_of([*PALETTE, "B", "DARK"])
    assert len(set(labels.values())) == len(labels) and (labels["RED"], labels["DARKBLUE"]) == ("Re", "DB")
