import jax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.lark import from_lark
from lark import Lark

from ppl.errors import InputError
from ppl.models.blockworld import parse_program
from ppl.models.blockworld.notation import PRINTED_GRAMMAR
from ppl.models.blockworld.scene import Scene

SCENE = [
    {"color": "red", "height": 7, "x": 0.0},
    {"color": "yellow", "height": 1, "x": 0.2},
    {"color": "yellow", "height": 4, "x": 0.3},
    {"color": "red", "height": 2, "x": 0.5},
]


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("#[block]", 14),
        ("#[stack]", 3),
        ("#[left yellow block]", 5),
        ("#[center short stack]", 1),
        ("#[near(very_tall stack) block]", 1),
        ("#[near(red stack) red stack]", 0),
        ("#[tallest(yellow stack) block]", 4),
        ("#[left_of(yellow stack) block]", 8),
        ("#[taller_than(middle stack) stack]", 2),
        ("#[not(edge | height = 4) block]", 3),
        ("2*#[red block]/3 + 1", 7),
    ],
)
def test_counts(term, value):
    assert [n for n in range(20) if parse_program(f"{term} = {n}").holds(SCENE)] == [value]
    assert str(parse_program(f"{term} = 1")) == f"{term} = 1"


def test_compiled_and_plain_evaluation_agree(scenes):
    program = parse_program(
        "#[near(tall stack) red block] > #[yellow block]/2 or #[stack] = 1; #[edge block] != 2"
    )
    some = Scene(*(field[:500] for field in scenes))
    expected = program.evaluate(some)
    assert 0 < expected.mean() < 1 and (jax.jit(jax.vmap(program.evaluate))(some) == expected).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#[red stack] = 1;\n#[blue stack] = 1", "program:2:3: unexpected 'blue"),
        ("#[stack] >", "ends too soon"),
        ("#[stack]/0 = 1", "division by zero"),
        ("__import__('os')", "unexpected"),
        ("#[" + "near(" * 20, "8 deep"),
        ("1 = 1;" * 1000, "4,000"),
    ],
)
def test_bad_programs(text, message):
    with pytest.raises(InputError, match=message):
        parse_program(text)


def test_bad_scenes():
    for change in ({"color": "green"}, {"height": 1.5}, {"x": 3}):
        with pytest.raises(InputError, match=next(iter(change))):
            parse_program("#[stack] = 1").holds([SCENE[0] | change])


@given(from_lark(Lark(PRINTED_GRAMMAR)), st.text(max_size=5))
def test_what_a_language_model_may_write_is_a_program_and_noise_gives_clear_errors(text, noise):
    if text.count("(") <= 8:
        assert parse_program(str(parse_program(text))) == parse_program(text)
    try:
        parse_program(text + noise)
    except InputError as error:
        assert "program" in str(error)
