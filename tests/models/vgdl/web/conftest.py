import threading
from dataclasses import replace

import pytest

from ppl.models.vgdl.match import Limits
from ppl.models.vgdl.web.arcade import Arcade
from ppl.models.vgdl.web.server import Server
from tests.models.vgdl.support import small_game

GAME = small_game(
    "avatar > MovingAvatar img=colors/BLUE; gem > Immovable img=colors/GOLD;"
    "trap > Immovable img=colors/RED; wall > Immovable img=colors/GRAY",
    "avatar wall > stepBack; avatar trap > killSprite; gem avatar > killSprite scoreChange=5",
    "wwwwww/wa.g.w/wt...w/wwwwww",
    "wwwwww/w.ga.w/w...tw/wwwwww",
    endings="SpriteCounter stype=avatar win=False; SpriteCounter stype=gem win=True",
)
HEARD = "Gold is <b>good</b>.\n<img src=x onerror=alert(1)>"


@pytest.fixture
def server(tmp_path):
    arcade = Arcade(replace(GAME, name="cellar"), Limits(lives=3), 0, HEARD, tmp_path)
    with Server(arcade) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
