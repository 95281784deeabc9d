"""The frame rules of Tsividis et al., and the engine against the interpreter under both sets."""

import contextlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl.errors import InputError
from ppl.models.vgdl import format_game, load_episode, load_game, parse_game, replay
from ppl.models.vgdl.engine.interpreter import interpreter_for
from ppl.models.vgdl.engine.session import Session
from ppl.models.vgdl.rules.catalogue import records_of
from ppl.models.vgdl.rules.dialects import EMPA
from ppl.models.vgdl.rules.records import Effect
from ppl.models.vgdl.syntax.printer import format_level
from tests.models.vgdl.engine.recordings import FedInterpreter, FedSession, read_empa_recording
from tests.models.vgdl.support import prior_game, small_game

FIELDS = ("sprites", "resources", "score", "won", "lost")
PINNED = Path(__file__).with_name("pinned")


@pytest.mark.parametrize(
    ("player", "stride"),
    [(FedSession, 1), (FedInterpreter, 7), pytest.param(FedInterpreter, 1, marks=pytest.mark.slow)],
)
def test_every_recording_replays_with_its_draws(shared, player, stride):
    paths = sorted((shared / "vgdl" / "empa" / "recordings").glob("*/*.jsonl.gz"))
    for path in paths[::stride]:
        game, header, frames = read_empa_recording(path)
        episode = player(game.at(header["level"]), header["level"])
        for frame in frames:
            if frame["t"]:
                episode.feed(frame["action"], frame["draws"])
            assert episode.frame() == {field: frame[field] for field in FIELDS}, f"{path}, frame {frame['t']}"
    assert len(paths) == 352


@pytest.mark.parametrize("path", sorted(PINNED.glob("*.jsonl.gz")), ids=lambda path: path.name)
def test_our_own_recorded_episodes_play_the_same(path):
    episode = load_episode(path)
    game = load_game(PINNED / episode.game if episode.game == "ferry" else episode.game, episode.dialect)
    session = Session(game, episode.level, episode.seed, max_frames=150)
    for action, frame in zip(episode.actions, episode.frames[1:], strict=True):
        np.testing.assert_equal(vars(session.step(action)), vars(frame))


def assert_agree(game, actions, seed):
    episode, expected = interpreter_for(game, 0, seed), []
    episode.most_sprites = 40
    with contextlib.suppress(InputError):
        for action in actions:
            places = [place for group in episode.frame()["sprites"].values() for place in group]
            if episode.won or episode.lost or np.abs(places).max(initial=0) > 70:
                break
            episode.step(action)
            expected.append(episode.frame())
    assert replay(game, 0, actions[: len(expected)], seed)[1:] == expected


@settings(max_examples=200)
@given(st.integers(0, 2**31), st.booleans())
def test_engine_and_interpreter_agree_on_empa_games_from_the_prior(seed, endless):
    rng = np.random.default_rng(seed)
    game = prior_game(rng, dialect="empa")
    assert_agree(
        replace(game, endings=() if endless else game.endings), rng.integers(6, size=30).tolist(), seed
    )


def wild_game(rng, dialect):
    """Every class and effect, with the parents, idle rules, odd speeds and fractions that the prior lacks."""

    def pick(*options):
        return rng.choice(options)

    leaves, names = "bcdef", ("a", *"bcdef", "kin", "clan")
    classes = [
        "Missile",
        "Missile",
        "Passive",
        "Immovable",
        "RandomNPC",
        "OrientedFlicker",
        "Flicker limit=4",
    ]
    classes += [
        f"{cls} stype={pick(*leaves)} prob=.2 total=2 spawnCooldown={pick(1, 2, 11)}"
        for cls in ("SpawnPoint", "Bomber")
    ]
    classes += [
        f"{cls} stype={pick(*names[: 8 if dialect == 'empa' else 6])}" for cls in ("Chaser", "Fleeing")
    ]
    lines = [
        f"{name} > {cls} speed={pick(1, 1, 0.5, 0.25, 0.77)} cooldown={pick(0, 1, 2, 3)}"
        f" orientation={pick('UP', 'DOWN', 'LEFT', 'RIGHT')} singleton={rng.random() < 0.1}"
        for name, cls in zip(
            "abcd",
            [pick("MovingAvatar", "HorizontalAvatar", "ShootAvatar stype=b"), *rng.choice(classes, 3)],
            strict=True,
        )
    ]
    types = [lines[0], "clan >", " kin >", f"  {lines[1]}", f"  {lines[2]}", f" {lines[3]}"]
    types += ["e > Resource limit=2", "f > Portal stype=d otherwise=e"]
    effects = list(records_of(Effect, EMPA).values())
    rules = ["a e > changeResource resource=e"]
    for effect in rng.choice(effects + [effects[0]] * 4 + effects[2:4] * 2, 14):
        partner = "f" if effect.partner_class else pick(*names, *["EOS"] * 3 * (not effect.needs_partner))
        values = {"stype": pick(*leaves), "resource": "e", "value": pick(1, -1, 2), "limit": pick(-1, 0, 1)}
        written = " ".join(f"{parameter.key}={values[parameter.key]}" for parameter in effect.parameters)
        rules.append(f"{pick(*names)} {partner} > {effect.name} {written} scoreChange={pick(0, 0, 0.25, -1)}")
    endings = [
        "Timeout limit=25 bonus=.02",
        "MultiSpriteCounter stype1=kin limit=1",
        "SpriteCounter stype=a win=False",
    ]
    sections = {
        "SpriteSet": types,
        "LevelMapping": [f"{name} > {name}" for name in "abcdef"],
        "InteractionSet": rules,
    }
    sections["TerminationSet"] = rng.permutation(endings)[: rng.integers(4)]
    text = "".join(
        f"\n {title}" + "".join(f"\n  {line}" for line in body) for title, body in sections.items()
    )
    cells = rng.choice([*leaves, *"b....."], (4, 5))
    cells.flat[rng.integers(cells.size)] = "a"
    return parse_game(f"BasicGame{text}", ["\n".join(map("".join, cells))], dialect=dialect)


@pytest.mark.parametrize("dialect", ["colas", "empa"])
@settings(max_examples=300)
@given(seed=st.integers(0, 2**31))
def test_they_agree_on_games_with_every_oddity(dialect, seed):
    rng = np.random.default_rng(seed)
    game = wild_game(rng, dialect)
    if dialect == "empa":
        assert parse_game(format_game(game), [format_level(game, 0)]) == game
    assert_agree(game, rng.integers(6, size=20).tolist(), seed)


def empa(sprites, rules, level, keys, **others):
    return replay(small_game(sprites, rules, level, dialect="empa", **others), 0, keys)[-1]


def test_a_sprite_flies_on_far_past_the_board_and_is_not_seen():
    sprites = (
        "avatar > MovingAvatar; dart > Missile orientation=LEFT; spear > Missile orientation=DOWN speed=.7"
    )
    game = small_game(
        sprites, "dart avatar > killSprite", "da./s..", endings="Timeout limit=5000", dialect="empa"
    )
    session = Session(game, 0)
    for _ in range(2000):
        seen = session.step(0)
    assert session.frame()["sprites"] == {
        "avatar": [[1, 0]],
        "dart": [[-2000, 0]],
        "spear": [[0, 1401]],
        "wall": [],
    }
    assert seen.ids.tolist() == [seen.avatar]


def test_an_avatar_that_walks_far_off_comes_back():
    last = empa(
        "avatar > MovingAvatar; gem > Immovable",
        "gem avatar > killSprite",
        "ag",
        ["left"] * 400 + ["right"] * 401,
    )
    assert (last["sprites"]["avatar"], last["sprites"]["gem"]) == ([[1, 0]], [])


@pytest.mark.parametrize(("idle_rule", "score"), [("", 1), ("; gem mat > nothing", 2)])
def test_an_idle_contact_brings_on_another_round_of_the_edges_rules(idle_rule, score):
    game = small_game(
        "avatar > MovingAvatar; gem > Immovable; mat > Immovable",
        f"avatar EOS > changeScore value=1{idle_rule}",
        "ag",
        dialect="empa",
    )
    game = replace(game, mapping=(("a", ("avatar",)), ("g", ("gem", "mat"))))
    assert replay(game, 0, ["left"])[-1]["score"] == score


def test_a_speed_is_a_whole_number_of_pixels():
    last = empa("avatar > MovingAvatar; dart > Missile speed=.25", "", "d" + "." * 9 + "a", ["noop"] * 30)
    assert last["sprites"]["dart"] == [[7, 0]]  # 7 of a cell's 30 pixels in each frame


def test_a_game_may_have_many_resources():
    names = "bcdefghijk"
    last = empa(
        ";".join(["avatar > MovingAvatar", *(f"{name} > Resource limit=3" for name in names)]),
        ";".join(f"{name} avatar > collectResource" for name in names),
        f"a{names}k",
        ["right"] * 11,
    )
    assert last["resources"] == dict.fromkeys(names, 1) | {"k": 2}
