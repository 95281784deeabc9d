from dataclasses import asdict
from pathlib import Path

import pytest

from ppl.errors import InputError
from ppl.models.vgdl import bundled_games
from ppl.models.vgdl.experiments.limits_file import read_limits
from ppl.models.vgdl.experiments.materials import Sources, gather
from tests.models.vgdl.support import TEN_GAMES

PAPER_LIMITS = Path(__file__).parents[4] / "examples" / "paper_limits.csv"


@pytest.mark.parametrize(
    "text",
    [
        "game,max_frames,lives\nden,500,\nPit,90,3\n",
        "\ufeffGame;Max Frames;LIVES;\r\n\r\n den ; 500,0 ;;\r\n;;;\r\nPit;90;3;\r\n",
        '# a note, with commas, in it\n"lives"\t"game"\t"max-frames"\n\tden\t500.0\n3\tPit\t90',
    ],
)
def test_limits_read_the_same_however_they_were_saved(tmp_path, text):
    (path := tmp_path / "limits.csv").write_bytes(text.encode())
    assert read_limits(path) == {"den": {"max_frames": 500}, "pit": {"max_frames": 90, "lives": 3}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("game,max_frame\nden,5", ":1: the header"),
        ("game,lives\n\nden,1.300", ":3: lives must be a whole number"),
        ("game,lives\nden,0", ":2: lives must be from 1"),
        ("game,lives\nden,1,300", ":2: this row has 3 cells"),
        ("game,lives\nden,1\nDEN,2", ":3: den appears twice"),
        ("game,lives\n", "no rows of data"),
    ],
)
def test_bad_limits_name_their_line(tmp_path, text, cause):
    (path := tmp_path / "limits.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_limits(path)


def test_flags_beat_the_file_and_a_missing_row_is_told(release, tmp_path):
    (path := tmp_path / "limits.csv").write_text("game,lives,max_frames\nden,3,50\n")
    warnings = []
    big, small = gather(Sources(release=release, limits_file=path, limits={"lives": 7}), warnings.append)
    assert asdict(small.limits) == {"lives": 7, "max_frames": 50, "frames_per_key": 4}
    assert big.limits.max_frames == 3000 and len(warnings) == 1 and "big_den" in warnings[0]
    assert small.human_messages == ("human den 0", "human den 2", "human den 10")


def test_the_default_is_the_bundled_games():
    assert [material.game.name for material in gather(Sources(), pytest.fail)] == bundled_games()


def test_the_papers_games_messages_and_limits(shared):
    root = shared / "vgdl"
    folders = root / "games", root / "advice" / "human", root / "advice" / "model"
    ours, theirs = (
        gather(Sources((), None, *folders, limits_file=path), [].append)
        for path in (PAPER_LIMITS, root / "protocol.csv")
    )
    assert ours == theirs and tuple(material.game.name for material in ours) == TEN_GAMES
    assert {(len(material.human_messages), len(material.model_messages)) for material in ours} == {(10, 10)}


def test_a_column_of_notes_and_a_short_row_change_nothing(tmp_path):
    (path := tmp_path / "limits.csv").write_text(
        'Game,Notes,MaxFrames,lives\nden,"slow, hard",500\nPit,,90,3\n'
    )
    assert read_limits(path) == {"den": {"max_frames": 500}, "pit": {"max_frames": 90, "lives": 3}}


def test_a_mistyped_game_in_the_limits_is_refused(release, tmp_path):
    (path := tmp_path / "limits.csv").write_text("game,lives\nbig_den,2\ndenn,3\n")
    with pytest.raises(InputError, match="'denn'; did you mean 'den'"):
        gather(Sources(release=release, limits_file=path), pytest.fail)


@pytest.mark.parametrize(
    "name",
    ["den 3.txt", "den3.txt", "den-3.txt", "den_3.txt.txt", "den_3", "den_3.docx", "dne_5.txt", "den__5.txt"],
)
def test_a_message_with_a_near_miss_name_is_refused(release, name):
    (release / "data_input" / "descriptions" / "human_no_feedback" / name).write_text("Red kills.")
    with pytest.raises(InputError, match=f"{name}: (this looks like a message|there is no game)"):
        gather(Sources(release=release), pytest.fail)


def test_notes_capitals_and_other_games_may_lie_among_the_messages(release):
    folder, warnings = release / "data_input" / "descriptions" / "human_no_feedback", []
    for name in ("README.md", ".DS_Store", "den_0.txt~", "DEN_11.TXT", "chess_0.txt"):
        (folder / name).write_text("Other.")
    (material,) = gather(Sources(["den"], release), warnings.append)
    assert len(material.human_messages) == 4 and len(warnings) == 1 and "chess" in warnings[0]


def test_a_game_folder_with_misnamed_levels_is_not_passed_over(release):
    for path in release.glob("games/unused_v0/*_lvl*"):
        path.rename(path.with_name(path.name.replace("lvl", "level")))
    with pytest.raises(InputError, match=r"unused_level0\.txt: this looks like a level"):
        gather(Sources(games_folder=release / "games"), pytest.fail)
