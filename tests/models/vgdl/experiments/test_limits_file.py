import pytest

from ppl.errors import InputError
from ppl.models.vgdl.experiments.limits_file import read_limits


@pytest.mark.parametrize(
    "text",
    [
        "Limits for each game, second try\n\ngame;max_frames;lives\nden;500;\npit;90;3",
        "sep=;\ngame;max_frames;lives\nden;500\npit;90;3",
        'game,notes,max_frames,lives\nden,"slow, so more",500,\npit,,90,3',
    ],
)
def test_titles_notes_and_short_rows(tmp_path, text):
    (path := tmp_path / "limits.csv").write_text(text)
    assert read_limits(path) == {"den": {"max_frames": 500}, "pit": {"max_frames": 90, "lives": 3}}


@pytest.mark.parametrize("column", ["max_frame", "time limit"])
def test_a_limit_under_a_wrong_name_is_not_taken_for_notes(tmp_path, column):
    (path := tmp_path / "limits.csv").write_text(f"Title\ngame,lives,{column}\nden,3,500")
    with pytest.raises(InputError, match=f":2: the header has '{column.replace(' ', '_')}'"):
        read_limits(path)
