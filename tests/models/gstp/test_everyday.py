import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl.errors import InputError
from ppl.models.gstp import infer_goal
from ppl.models.gstp.vocabulary import _KNOWN

BATCH = [line.split("\t") for line in Path(__file__).with_name("everyday.tsv").read_text().splitlines()[1:]]


def test_the_everyday_batch():
    assert [
        text for text, goal in BATCH if infer_goal(text, finished=True).posterior[int(goal) - 1] <= 0.5
    ] == []


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("left 2 down 3", "west, 2; south, 3"),
        ("2 left 3 down", "west, 2; south, 3"),
        ("The agent went left twice.", "west, 2"),
        ("The agent went 1 top.", "went 1 top"),
        ("It went 1 toward the top of the map", "north, 1"),
        ("Before going two left, it went one up", "north, 1; west, 2"),
        ("It went two left before going one up", "west, 2; north, 1"),
        ("It went two left after going one up", "north, 1; west, 2"),
        ("After going two left, it went one up", "west, 2; north, 1"),
        ("It went two left, no wait, three, and one up", "west, 3; north, 1"),
        ("It didn't go up. It ended up going rigth two, then one more", "east, 2 + 1"),
        ("It sat down for two minutes, looked left, and right after that went north", "north, any distance"),
        ("It went 1 right after going 2 down", "south, 2; east, 1"),
        ("He went 3 left and rather than stopping went 3 up", "west, 3; north, 3"),
        ("He goes 3 left and without slowing down goes 2 up", "west, 3; north, 2"),
        ("Instead of going down he went 3 left", "west, 3"),
        ("He never went up or down, just 3 left", "west, 3"),
        ("He not only went 3 left but also 3 up", "west, 3; north, 3"),
        ("He wanted to go up but went 3 left", "west, 3"),
        ("He went 3 left, had to wait, and went 3 up", "west, 3; north, 3"),
        ("He went 3 left. Sorry for the delay. He went 3 up", "west, 3; north, 3"),
        ("He went 3 left. No he didn't, he went 3 up", "north, 3"),
        ("He walked 3 furlongs, heading left", "west, 3"),
        ("He went left past two trees, then 3 up", "west, any distance; north, 3"),
        ("He went 3\nleft and did not\ngo up", "west, 3"),
        ("left\n2 up", "west, any distance; north, 2"),
        ("0 up, 3 left", "west, 3"),
        ("He turned his back on the north and walked three steps", "south, 3"),
        ("He was told to go 3 up, but went 3 left", "west, 3"),
        ("He decided against going up. He went 3 left", "west, 3"),
        ("He went 2 up, then anywhere but left", "north, 2"),
        ("He went up twice, then three to the right.", "north, 2; east, 3"),
        ("Before going three left, she went down a couple, no wait, three", "south, 3; west, 3"),
        ("one left, then four up", "west, 1; north, 4"),
        ("The agent moved 2 left, ran banana north.", "moved 2 left; ran banana north"),
    ],
)
def test_what_is_understood(text, phrases):
    assert "; ".join(infer_goal(text).phrases) == phrases


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("He couldn't resist going 3 up", "which moves were made"),
        ("He didn't go 3 up and 2 left", "how much is denied"),
        ("He tried to go 3 left", "whether that move was made"),
        ("He was told to go 3 up, and went 3 left", "whether that move was made"),
        ("He went 3 left, unlike yesterday when he went 2 up", "whether that move was made"),
        ("He went 100 left", '"100" is not a number of moves'),
        ("He went 2.5 left", '"2.5" is not a number of moves'),
        ("1 left and 1 up, and he repeated that", "which moves are meant"),
        ("1 left 99 times, " * 100, "at most 40 moves"),
    ],
)
def test_a_move_that_cannot_be_placed_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        infer_goal(text)


def test_what_is_missing_is_summed_over():
    tied = infer_goal("three steps somewhere, then three left", finished=True).posterior
    assert tied[[0, 2]] == pytest.approx([0.5, 0.5], abs=0.02)
    assert infer_goal("What a lovely day").posterior == pytest.approx([0.25] * 4)


@settings(max_examples=300)
@given(
    st.text(max_size=60)
    | st.lists(st.sampled_from([*sorted(_KNOWN), *["left", "up", "2", "0", "99", ",", "."] * 25])).map(
        " ".join
    )
)
def test_any_text_gives_a_distribution_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        posterior = infer_goal(text).posterior
        assert np.all(posterior >= 0) and posterior.sum() == pytest.approx(1)
