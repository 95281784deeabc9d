from dataclasses import replace

import pytest

from ppl.models.vgdl import load_game
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.language.claims import Claim, claims_of, colors_of
from ppl.models.vgdl.rules.grid import CELL, Action
from tests.models.vgdl.support import small_game


def test_the_claims_of_a_game_with_keys_and_portals():
    claims = claims_of(load_game("vault"))
    assert {Claim("shields", ("WHITE", "RED")), Claim("leads", ("PURPLE", "PINK"))} <= set(claims)
    assert [claim.colors for claim in claims if claim.predicate in ("kills", "win")] == [("RED",), ("CYAN",)]


@pytest.mark.parametrize(("speed", "pushed"), [(1, True), (0.5, False)])
def test_a_removal_that_a_push_forestalls_does_not_hide_the_push(speed, pushed):
    game = small_game(
        f"avatar > MovingAvatar color=BLUE; box > Passive speed={speed} color=RED",
        "box avatar > bounceForward; box avatar > killSprite",
        "ab..",
    )
    assert (Claim("push", ("RED",)) in claims_of(game)) == pushed
    assert ("RED" in Session(game, 0, 0).step(Action.RIGHT).colors) == pushed


def walk_into(game, you, other):
    """What is seen after one step right, into a sprite with room behind it."""
    types = [replace(t, step=CELL, cooldown=0) if t in (you, other) else t for t in game.types]
    level = (".....", ".Ax..", ".....")
    mapping = (("A", (you.name,)), ("x", (other.name,)))
    session = Session(replace(game, types=tuple(types), endings=(), mapping=mapping, levels=(level,)), 0, 0)
    seen = session.step(Action.RIGHT)
    return dict(zip(seen.colors, (seen.x // CELL).tolist(), strict=True))


def test_the_engine_bears_out_claims_about_touch(game_from_prior):
    checked = set()
    for game in map(game_from_prior, range(100)):
        you = game[game.avatars[0]]
        for predicate, colors in claims_of(game):
            other = next((sprite for sprite in game.types if (sprite.color,) == colors), None)
            if (
                other is None
                or other.cls not in ("Immovable", "Passive", "ResourcePack")
                or colors[0] not in colors_of(game)[1:]
            ):
                continue
            places = walk_into(game, you, other)
            holds = {
                "kills": you.color not in places,
                "safe": you.color in places,
                "collect": other.color not in places,
                "changes": other.color not in places,
                "push": places.get(other.color) == 3,
                "blocks": places.get(you.color) == 1,
            }
            assert holds.get(predicate, True), (predicate, other.name, game.rules)
            checked.add(predicate)
    assert checked >= holds.keys()


def test_a_push_reads_the_same_from_either_side():
    def chain_of_pushes(*pairs):
        return small_game(
            "avatar > MovingAvatar color=BLUE; box > Passive color=RED; crate > Passive color=GREEN;"
            "hole > Immovable color=BLACK",
            ";".join([*(f"{pair} > bounceForward" for pair in pairs), "box hole > killSprite"]),
            "abc..h",
        )

    usual = chain_of_pushes("box avatar", "crate box")
    expected = {
        Claim("push", ("RED",)),
        Claim("shoves", ("RED", "GREEN")),
        Claim("push_into", ("RED", "BLACK")),
    }
    assert expected <= set(claims_of(usual))
    for first, second in (
        ("avatar box", "crate box"),
        ("box avatar", "box crate"),
        ("avatar box", "box crate"),
    ):
        game = chain_of_pushes(first, second)
        seen = Session(game, 0, 0).step(Action.RIGHT)
        assert seen.x[list(seen.colors).index("GREEN")] == 3 * CELL
        assert claims_of(game) == claims_of(usual)
