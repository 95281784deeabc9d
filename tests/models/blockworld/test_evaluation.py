import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from ppl.errors import InputError
from ppl.models.blockworld.evaluation import fits, held_out_examples
from ppl.models.blockworld.human_data import load_stimuli
from ppl.models.cli import app

COUNTS = (
    'id,text,complexity,spatial,n1,n2,n3,n4,n5,n6,n7\n1,"Red only, on the left.",easy,1,1,1,0,0,0,0,0\n2,No '
    "red.,easy,0,0,0,0,0,0,0,1\n"
)
COUNTS = COUNTS.replace("Red only, on the left.", "Only red blocks, all on the left.")


def plain(stimuli):
    return [(*stimulus[:4], stimulus.counts.tolist()) for stimulus in stimuli]


def load(folder, text):
    (folder / "counts.csv").write_bytes(text.encode())
    return load_stimuli(folder / "counts.csv")


def test_the_published_model_gets_its_published_scores(shared, table):
    rows = [row for row in table("published-models.csv") if row["model"] == "pilot"]
    stimuli = load_stimuli(shared / "pilot" / "human.csv")
    results = {
        fit.group: fit
        for fit in fits(stimuli, np.array([[float(r[f"p{i}"]) for i in "1234567"] for r in rows]))
    }
    for group, expected in {
        "all": (64, 0.759, 0.62),
        "easy": (16, 0.910, 0.45),
        "quantifier": (41, 0.763, 0.66),
    }.items():
        assert results[group][1:] == pytest.approx(expected, abs=0.006)
    assert stimuli[5].text not in dict(held_out_examples(stimuli[:11], 5, np.random.default_rng(0)))


def test_the_authors_files_and_untidy_counts_read_alike(tmp_path):
    (tmp_path / "language_stimuli.csv").write_text(
        "task_id,language,number,location,quant_or_neg,vague_adj,complexity\n"
        '1,"Only red blocks, all on the left.",0,1,0,0,easy\n2,No red.,0,0,0,0,easy\n'
    )
    (tmp_path / "human_data.csv").write_text(
        "run_id,response,task_id,complexity,group\n7,1,1,easy,a\n7,7,2,easy,a\n8,2,1,easy,b\n"
    )
    clean = plain(load(tmp_path, COUNTS))
    untidy = "\ufeff" + COUNTS.replace("id,text", "ID, Text").replace(",", ";").replace(
        "s; all", "s, all"
    ).replace("\n", "\r\n\r\n")
    assert (
        plain(load_stimuli(tmp_path))
        == plain(load_stimuli(tmp_path / "human_data.csv"))
        == plain(load(tmp_path, untidy))
        == clean
    )


@pytest.mark.parametrize(
    "text",
    [
        f"Ratings; study 2; final\n,,,\n{COUNTS}",
        f"sep=,\n{COUNTS}",
        COUNTS.replace("n7\n", "n7,Notes\n").replace("0,1\n", "0,1,checked\n"),
        COUNTS.replace(",0,0,0,0,0\n", "\n"),
        COUNTS.replace(",0", ","),
    ],
)
def test_titles_notes_short_rows_and_blank_counts(tmp_path, text):
    assert plain(load(tmp_path, text)) == plain(load(tmp_path, COUNTS))


def test_file_names_in_any_case(tmp_path):
    (tmp_path / "Language_Stimuli.CSV").write_text("task_id,language\n1,No red.\n")
    (tmp_path / "Human_Data.csv").write_text("task_id,response\n1,7\n")
    for path in (tmp_path, tmp_path / "Human_Data.csv"):
        assert load_stimuli(path)[0].counts.tolist() == [0, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",n7", ",m7", ":1: .*'n7'"),
        ("0,1\n", "0,x\n", ":3: n7"),
        ("0,1\n", "0,0\n", ":3: .*no ratings"),
        ("\n2,", "\n1,", ":3: .*twice"),
        ("No red.", "No, red.", ":3: this row has 12"),
    ],
)
def test_bad_files(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, COUNTS.replace(old, new))


@given(st.integers(0, len(COUNTS)), st.text(max_size=4))
def test_a_damaged_file_is_read_or_clearly_refused(tmp_path, place, damage):
    with contextlib.suppress(InputError):
        assert all(s.counts.sum() > 0 for s in load(tmp_path, COUNTS[:place] + damage + COUNTS[place + 1 :]))


def test_the_command(tmp_path):
    load(tmp_path, COUNTS)
    command = ["blocks-eval", str(tmp_path / "counts.csv"), "--runs", "20", "--json", "--out", str(tmp_path)]
    overall = json.loads(CliRunner().invoke(app, command).stdout.splitlines()[0])
    assert overall == {"group": "all", "stimuli": 2, "r2": pytest.approx(1), "distance": pytest.approx(0.25)}
    assert (tmp_path / "scatter.png").stat().st_size > 5000
