import threading
from dataclasses import replace

import pytest

from ppl.models.vgdl.agent.match import Limits
from ppl.models.vgdl.web.arcade import Arcade
from ppl.models.vgdl.web.recording import Terms
from ppl.models.vgdl.web.server import Server
from tests.models.vgdl.support import small_game

GAME = small_game(
    "avatar > MovingAvatar img=colors/BLUE; gem > Immovable img=colors/GOLD;"
    "trap > Immovable img=colors/RED; wall > Immovable img=colors/GRAY",
    "avatar wall > stepBack; avatar trap > killSprite; gem avatar > killSprite scoreChange=5",
    "wwwwww/wa.g.w/wt...w/wwwwww",
    "wwwwww/w.ga.w/w....w/wwwwww",
    endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=gem win=True",
)
HEARD = "Gold is <b>good</b>.\n<img src=x onerror=alert(1)>" + " And so on, at length." * 80


class Site:
    """A server that can be restarted on its port."""

    def __init__(self, out):
        self.out, self.port = out, 0
        self.terms = Terms(replace(GAME, name="cellar"), Limits(lives=3), 0, HEARD)
        self.start()

    def start(self, **changes):
        self.arcade = Arcade(self.terms._replace(**changes), self.out)
        self.server = Server(self.arcade, self.port)
        self.url, self.port = self.server.url, self.server.server_port
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def restart(self, **changes):
        self.stop()
        self.start(**changes)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "play")
    yield site
    site.stop()
