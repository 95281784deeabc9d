import contextlib
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl.errors import InputError
from ppl.models.vgdl import bundled_games, format_game, load_game, parse_game, save_game
from ppl.models.vgdl.syntax.printer import format_level
from tests.models.vgdl.support import TEN_GAMES, prior_game

RULES = """BasicGame
    SpriteSet
        hero > ShootAvatar stype=dart img=colors/BLUE
        dart > Missile orientation=UP speed=0.5 singleton=True img=colors/RED
        gem > Immovable img=colors/GOLD
        rock > Immovable img=colors/GRAY
    LevelMapping
        A > hero
        g > gem
        r > rock
    InteractionSet
        hero rock > stepBack
        gem dart > killSprite scoreChange=2
    TerminationSet
        SpriteCounter stype=gem limit=0 win=True
"""
LEVEL = "rrrrr\nrA.gr\nrrrrr\n"


def reprinted(game):
    levels = [format_level(game, level) for level in range(len(game.levels))]
    return parse_game(format_game(game), levels, game.name)


@pytest.mark.parametrize("name", TEN_GAMES)
def test_the_papers_games_load_cleanly_and_print_back(shared, name):
    game = load_game(shared / "vgdl" / "games" / name)
    assert len(game.levels) == 4
    assert reprinted(game) == game


def test_the_bundled_games_cover_every_class_and_effect():
    games = [load_game(name) for name in bundled_games()]
    assert len(games) >= 6
    assert all(len(game.levels) == 4 and not game.warnings and reprinted(game) == game for game in games)
    assert {sprite.cls for game in games for sprite in game.types} == games[0].vocabulary.classes.keys()
    assert {rule.effect for game in games for rule in game.rules} == games[0].vocabulary.effects.keys() - {
        "nothing"
    }


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("True", "true").replace("UP", "up").replace("GOLD", "gold"),
        lambda text: "# a remark\n" + text.replace("stepBack", "stepBack  # walls"),
        lambda text: text.replace(" > ", ">").rstrip(),
    ],
)
def test_files_read_the_same_however_they_are_saved(resave, tmp_path):
    (tmp_path / "game.txt").write_bytes(resave(RULES).encode())
    (tmp_path / "game_lvl0.txt").write_bytes(resave(LEVEL).encode())
    assert load_game(tmp_path) == parse_game(RULES, [LEVEL])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Missile", "Misile", r"game.txt:4:.*Misile.*Missile"),
        ("speed=", "sped=", r"game.txt:4:.*sped.*speed"),
        ("killSprite", "killSprit", r"game.txt:13:.*killSprite"),
        ("hero rock", "hero rok", r"game.txt:12:.*rok.*rock"),
        ("speed=0.5", "speed=fast", r"game.txt:4:.*fast"),
        ("speed=0.5", "speed=__import__('os')", r"game.txt:4:"),
        ("ShootAvatar stype=dart", "Immovable", "no avatar"),
        ("InteractionSet", "InteractionsSet", r"game.txt:11:.*InteractionSet"),
        ("rA.gr", "rA.g", r"game_lvl0.txt:2:.*4 cells"),
        ("rA.gr", "rAAgr", r"game_lvl0.txt:2:.*second avatar"),
        ("rA.gr", "r..gr", r"game_lvl0.txt:1:.*no avatar"),
        ("rrrrr\nrA", "rrrrr\n" * 200 + "rA", "the limit is 128 x 128"),
        (
            "        gem > Imm",
            "".join(f"        t{n} > Immovable\n" for n in range(40)) + "        gem > Imm",
            "limit of 32",
        ),
    ],
)
def test_mistakes_are_named_with_file_and_line(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_game(RULES.replace(old, new), [LEVEL.replace(old, new)])


def test_a_folder_may_have_any_name_but_no_gap_in_its_levels(tmp_path):
    game = parse_game(RULES, [LEVEL] * 3)
    save_game(game, tmp_path / "game_v0")
    assert load_game(tmp_path / "game_v0") == game
    (tmp_path / "game_v0" / "game_lvl1.txt").unlink()
    with pytest.raises(InputError, match="expected level 1"):
        load_game(tmp_path / "game_v0")
    shutil.rmtree(tmp_path / "game_v0")
    with pytest.raises(InputError, match="no such folder"):
        load_game(tmp_path / "game_v0")


WALLED = RULES.replace("rock", "wall")
PLAIN = [
    ("wall", 0, 0),
    ("wall", 100, 0),
    ("wall", 200, 0),
    ("hero", 0, 100),
    ("wall", 100, 100),
    ("gem", 200, 100),
]


@pytest.mark.parametrize("line", ["# > wall", "#>wall  # the border", "# r > wall"])
@pytest.mark.parametrize("level", ["###\nA#g", "# the first level\n###  # a roof\nA#g\n#the end"])
def test_a_hash_is_a_wall_and_comments_still_work(line, level):
    game = parse_game(WALLED.replace("r > wall", line), [level])
    assert game.placements(0) == PLAIN and not game.warnings
    assert reprinted(game) == game


def test_a_hash_can_stand_for_any_type_and_never_cuts_a_row():
    rules = RULES.replace("r > rock", "# > rock")
    assert parse_game(rules, ["A.#.g"]).levels == (("A.#.g",),)
    game = parse_game(rules, ["#####\n# A #\n# ? #\n#g  #"])
    assert game.levels == (("#####", "#.A.#", "#...#", "#g..#"),) and "'?'" in game.warnings[0]
    with pytest.raises(InputError, match=r"lvl0.txt:1: this could be a comment"):
        parse_game(rules, ["# top\n#A.g#"])


@pytest.mark.parametrize(
    ("level", "message"),
    [
        ("A.#.g", ":1: '#' is not in the LevelMapping"),
        ("A  r\n\n   g", ":2: .* blank line may be a row"),
        ("r,r,r\nA,.,g", ":1: ',' is in every row"),
    ],
)
def test_a_level_that_would_lose_or_gain_cells_is_refused(level, message):
    with pytest.raises(InputError, match=message):
        parse_game(RULES, [level])


def test_a_row_of_spaces_is_a_row():
    assert parse_game(RULES, ["Ar\n  \nrg"]).levels == (("Ar", "..", "rg"),)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "game_lvl2.txt.txt",
            "game_lvl2",
            "game lvl2.txt",
            "game_level2.txt",
            "game_lvl_2.txt",
            "game_2.txt",
        ),
        *("game_lv2.txt", "game_lvl2.rtf", "game_lvl1 (1).txt", "lvl2.txt", "gmae_lvl2.txt", "GAME_LVL1.txt"),
    ],
)
def test_a_level_with_a_near_miss_name_is_never_skipped(tmp_path, name):
    save_game(parse_game(RULES, [LEVEL] * 2), tmp_path)
    (tmp_path / name).write_text(LEVEL)
    with pytest.raises(InputError, match=r"looks like a level|several games|once each"):
        load_game(tmp_path)


def test_saving_replaces_a_longer_game_and_leaves_other_files(tmp_path):
    save_game(parse_game(RULES, [LEVEL] * 3), tmp_path)
    others = ["README.txt", "game_notes.txt", "game_lvl0.txt~", "game_lvl0.png", "._game_lvl0.txt"]
    for name in others:
        (tmp_path / name).touch()
    save_game(short := parse_game(RULES, ["A.g"]), tmp_path)
    assert load_game(tmp_path) == short
    assert {path.name for path in tmp_path.iterdir()} == {"game.txt", "game_lvl0.txt", *others}


OLDER = """BasicGame
  SpriteSet
    avatar > MovingAvatar
    foe > RandomNPC color=RED speed=.5
      bat > cooldown=2
      rat > shrinkfactor=0.5
  LevelMapping
    b > bat
    r > rat
    x > ghost
  InteractionSet
    avatar wall>stepBack
      EOS foe > stepBack
    foe avatar > changeScore value=3
    bat rat > nothing
  TerminationSet
    SpriteCounter stype=foe limit=0 win=True bonus=5
"""


def test_an_older_file_is_flattened_under_colas():
    game = parse_game(OLDER, ["A b?\nw  r"], dialect="colas")
    assert [(t.name, t.cls, t.step, t.cooldown) for t in game.types[1:3]] == [
        ("bat", "RandomNPC", 50, 2),
        ("rat", "RandomNPC", 50, 0),
    ]
    assert len({sprite.color for sprite in game.types}) == 4
    assert [(r.actor, r.partner, r.score) for r in game.rules[1:]] == [
        *[("bat", "EOS", 0), ("rat", "EOS", 0), ("bat", "avatar", 3), ("rat", "avatar", 3)]
    ]
    assert (game.endings[0].types, game.endings[0].score) == (("bat", "rat"), 5)
    assert [word for word in ("ghost", "shrinkfactor", "'?'") if word not in " ".join(game.warnings)] == []


@pytest.mark.parametrize("dialect", ["colas", "empa"])
def test_the_older_samples_load_in_either_dialect(shared, dialect):
    for folder in (shared / "vgdl" / "py-vgdl-samples").iterdir():
        assert load_game(folder).dialect == "empa"
        if (folder.name, dialect) != ("zelda", "colas"):  # it has a rule about a type that it lacks
            assert reprinted(game := load_game(folder, dialect)) == game


@settings(max_examples=60)
@given(st.integers(0, 2**31), st.sampled_from(["colas", "empa"]))
def test_games_from_the_prior_print_and_parse_back(seed, dialect):
    drawn = prior_game(np.random.default_rng(seed), dialect=dialect)
    game = reprinted(drawn)
    assert reprinted(game) == game
    assert (game.rules, game.endings, game.dialect) == (drawn.rules, drawn.endings, dialect)


WORDS = st.sampled_from(
    [*RULES.split(), *OLDER.split(), "\n", "\n  ", "=", "EOS", "-1", "1e999", "nan", "\0"]
)


@settings(max_examples=400)
@given(
    st.sampled_from([RULES, OLDER]),
    st.lists(st.tuples(st.integers(0, 450), st.integers(0, 12), WORDS | st.text(max_size=4)), max_size=3),
    st.just("A.") | st.text("Aw.gbr \n\t#é", max_size=12),
)
def test_any_text_loads_or_gives_our_own_error(text, edits, level):
    for place, length, word in edits:
        text = f"{text[:place]} {word} {text[place + length :]}"
    game = None
    with contextlib.suppress(InputError):
        game = parse_game(text, [level])
    assert game is None or reprinted(game) == game
