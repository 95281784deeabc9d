"""Files in the dialect of Tsividis et al.: telling them apart, their oddities, and their folders."""

import pickle

import pytest

from ppl.errors import InputError
from ppl.models.vgdl import format_game, load_game, parse_game, replay, save_game
from ppl.models.vgdl.experiments.materials import Sources, gather
from ppl.models.vgdl.language.claims import Claim, claims_of
from ppl.models.vgdl.syntax.disguise import disguise
from ppl.models.vgdl.syntax.folder import games_in
from ppl.models.vgdl.syntax.printer import game_digest

PLAIN = """BasicGame
    SpriteSet
        avatar > MovingAvatar color=BLUE
        gem > Immovable color=GOLD
    LevelMapping
        A > avatar
        g > gem
    InteractionSet
        gem avatar > killSprite
    TerminationSet
        SpriteCounter stype=gem win=True
"""
EMPA = PLAIN.replace("BasicGame", "BasicGame dialect=empa")
RULE, TYPE = "        gem avatar > killSprite\n", "        gem > Immovable color=GOLD\n"


@pytest.mark.parametrize(
    ("old", "new", "level"),
    [
        (RULE, f"{RULE} avatar gem > nothing\n", "Ag"),
        (RULE, f"{RULE} gem avatar > changeScore value=1\n", "Ag"),
        (TYPE, "        loot > Immovable\n            gem > color=GOLD\n", "Ag"),
        ("Immovable", "resource", "Ag"),
        ("A > avatar", "", "Ag"),
        ("", "", "Agw"),
    ],
)
def test_each_sign_of_the_dialect_counts_unless_something_says_otherwise(old, new, level):
    text = PLAIN.replace(old, new)
    assert (parse_game(PLAIN, ["Ag"]).dialect, parse_game(text, [level]).dialect) == ("colas", "empa")
    for other in (
        text.replace("color=BLUE", "img=colors/BLUE"),
        text.replace("Game", "Game Dialect = COLAS"),
    ):
        assert parse_game(other, [level]).dialect == "colas"
        assert parse_game(other, [level], dialect="empa").dialect == "empa"


def test_an_unknown_dialect_is_refused():
    with pytest.raises(InputError, match=r"game.txt:1: unknown dialect 'emap'; did you mean 'empa'"):
        parse_game(PLAIN.replace("BasicGame", "BasicGame dialect=emap"))
    with pytest.raises(InputError, match="unknown dialect"):
        load_game("orchard", "gvgai")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (RULE, f"{RULE} avatar gem stepBack\n"),
        (RULE, f"{RULE} avatar ghost > killSprite\n ghost avatar > transformTo stype=ghoul\n"),
        (RULE, f"{RULE} EOS avatar > killSprite\n EOS EOS > nothing\n"),
        (RULE, f"{RULE} avatar gem > killIfHasLess resource=ghost\n"),
        ("color=GOLD", "color=RED color=GOLD"),
        ("g > gem", "g > avatar\n g > gem\n x > ghost"),
        (TYPE, f"{TYPE}        hound > AStarChaser stype=avatar\n"),
        (TYPE, f"{TYPE}        nest > SpawnPoint stype=ghost\n        odd > color=RED\n"),
    ],
)
def test_an_oddity_changes_nothing_and_gives_one_warning(old, new):
    game = parse_game(EMPA.replace(old, new), ["A.g"])
    last = replay(game, 0, ["left", "right", "right", "right"])[-1]
    assert last["won"] and last["sprites"]["avatar"] == [[2, 0]] and game["gem"].color == "GOLD"
    assert len(game.warnings) == 1 and game.warnings[0].startswith("game.txt:")


@pytest.mark.parametrize(
    ("line", "message"),
    [("AStarChaser stype=avatar", "cannot be played"), ("SpawnPoint stype=ghost", "ghost")],
)
def test_a_type_that_cannot_be_played_is_refused_once_it_can_appear(line, message):
    text = EMPA.replace(TYPE, f"{TYPE}        hound > {line}\n")
    with pytest.raises(InputError, match=f"game.txt:5: .*{message}"):
        parse_game(text.replace("killSprite", "transformTo stype=hound"), ["Ag"])


def test_the_avatar_and_the_wall_need_no_declaring():
    game = parse_game(PLAIN.replace("        avatar > MovingAvatar color=BLUE\n", ""), ["Agw"])
    assert replay(game, 0, ["right"])[-1]["sprites"] == {"gem": [], "wall": [[2, 0]], "avatar": [[1, 0]]}


def test_games_share_a_folder_and_levels_may_have_their_own_rules(tmp_path):
    deadly = PLAIN.replace("gem avatar >", "avatar gem >")
    games = [parse_game(EMPA, ["Ag"], "mine"), parse_game([EMPA, deadly], ["Ag", "gA"], "mine2")]
    for game in games:
        save_game(game, tmp_path)
    assert [load_game(tmp_path / "mine"), load_game(tmp_path / "MINE2.txt")] == games
    assert [material.game for material in gather(Sources(games_folder=tmp_path), pytest.fail)] == games
    with pytest.raises(InputError, match=r"several games .*name one"):
        load_game(tmp_path)
    with pytest.raises(InputError, match="did you mean 'mine2'"):
        load_game(tmp_path / "mines2")
    for game in (games[1], pickle.loads(pickle.dumps(games[1])), disguise(games[1], 0)):
        assert [replay(game, level, [key])[-1]["won"] for level, key in enumerate(["right", "left"])] == [
            True,
            False,
        ]
    assert (
        Claim("win", ("GOLD",)) in (claims := claims_of(games[1])) and Claim("safe", ("GOLD",)) not in claims
    )
    (tmp_path / "mine2_desc_1.txt").unlink()
    with pytest.raises(InputError, match="1 rule files for 2 levels"):
        load_game(tmp_path / "mine2")


def test_the_thirty_games_are_recognised_and_print_back(shared, tmp_path):
    folder = shared / "vgdl" / "empa" / "games"
    games = [load_game(folder / name) for name in games_in(folder)]
    assert (len(games), sum(len(game.levels) for game in games)) == (30, 147)
    for game in games:
        assert game.dialect == "empa" and len(game.warnings) <= 1
        assert len({sprite.color for sprite in game.types}) == len(game.types)
        save_game(game, tmp_path)
        assert load_game(tmp_path / game.name) == game


def test_a_printed_game_names_its_dialect_and_keeps_its_digest():
    assert format_game(load_game("orchard")).startswith("BasicGame dialect=colas\n")
    assert game_digest(load_game("raiders")) == "f2354f2be3b8b5f2"  # as version 0.1.0 stored it
    assert game_digest(load_game("raiders", "empa")) != game_digest(load_game("raiders"))
