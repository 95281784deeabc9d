import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl.errors import InputError
from ppl.models.gstp import infer_goal, load_grid
from ppl.models.gstp.agent import plan
from ppl.models.gstp.grid import parse_grid

MAP = "1#2\n.#.\n.A.\n"


@pytest.mark.parametrize(
    "text", [MAP, "\ufeff1 # 2\r\n. # .\r\n\r\n. a .", "1\t#\t2\n.\t#\t.\n.\tS\t.", "1,#,2\n.,#,.\n.,A,."]
)
def test_maps_as_people_save_them(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    grid = load_grid(tmp_path / "map.txt")
    assert (grid.start, grid.goals, grid.walls) == ((2, 1), ((1, 3), (3, 3)), {(2, 2), (2, 3)})


@pytest.mark.parametrize(
    "text",
    [
        "1,,,,\n,,,,\n,,A,,\n,,,,\n,,,,2\n",
        'sep=;\n"1";"";"";"";""\n;;;;\n;;A\n;;;;\n;;;;2',
        "1\t\t\t\t\n\t\t\t\t\n\t\tA\t\t\n\t\t\t\t\n\t\t\t\t2\n\n",
        "1,,,,.\n,,,,\n,,A,,\n,,,,\n.,,,,2\n",
        "1    \n     \n  A  \n     \n    2\n",
        "\n1\n\n  A\n\n    2\n\n",
        ",,,,,,\n,1,.,.,.,.,\n,.,.,.,.,.,\n,.,.,A,.,.,\n,.,.,.,.,.,\n,.,.,.,.,2,\n",
    ],
)
def test_blanks_are_floor(text):
    grid = parse_grid(text)
    assert grid == parse_grid("1....\n.....\n..A..\n.....\n....2")
    assert infer_goal("2 left", grid).posterior[0] == pytest.approx(0.988, abs=0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1. .\n. A.", "map:1: this map has both dots and spaces"),
        ("# # # #\n1   A #", "map:1: are these spaces floor"),
        ("1,,\n\n,,A", "map:2: is this empty line"),
        ("1,,\n,##,A", "map:2: each cell"),
        ("1..\nA.", "map:2: this row has 2"),
        ("1.x\nA..", "map:1: unknown symbol 'x'"),
        ("1.A\nA..", "map:2: the start appears twice"),
        ("1..", "no start"),
        ("2.A", "numbered from 1"),
        ("1#A", "map:1: goal 1 cannot be reached"),
        ("21A", "goal 2 cannot be reached"),
        ("1A" + "." * 40, "at most 30"),
    ],
)
def test_bad_maps(text, message):
    with pytest.raises(InputError, match=message):
        parse_grid(text)


def test_the_prior_weighs_goals_that_the_words_do_not_tell_apart():
    grid = parse_grid(MAP).with_prior([3, 1])
    assert infer_goal("one step sideways, then two up", grid).posterior == pytest.approx([0.75, 0.25])
    for weights in ([1], [1, -1], [0, 0], [1, float("nan")]):
        with pytest.raises(InputError, match="prior"):
            grid.with_prior(weights)


@given(
    st.text(max_size=30)
    | st.permutations("A12###......").map(lambda c: "\n".join("".join(c[i::3]) for i in range(3)))
)
def test_any_map_gives_an_agent_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        agent = plan(parse_grid(text))
        assert agent.run_probabilities[agent.starts].sum(-1) == pytest.approx(1)
