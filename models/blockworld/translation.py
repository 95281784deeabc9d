"""The built-in translator, from an English description to a program."""

from ppl.errors import InputError
from ppl.models.blockworld.clauses import Linked, clauses_of, refusal
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.consistency import contradicts_itself
from ppl.models.blockworld.lists import (
    carry_negation,
    close_asides,
    coming_unit,
    share_backwards,
    share_forwards,
)
from ppl.models.blockworld.meaning import Interpreter
from ppl.models.blockworld.notation import MAX_CHARACTERS as MAX_PROGRAM
from ppl.models.blockworld.phrases import Unclear
from ppl.models.blockworld.readings import Doubts, only_reading

MAX_CHARACTERS = 1000


def check_length(text: str) -> None:
    if not text.strip() or len(text) > MAX_CHARACTERS:
        raise InputError(f"a description must have between 1 and {MAX_CHARACTERS:,} characters")


def translate(text: str) -> Program:
    """The literal meaning of a description. One that is not understood, or has two meanings, raises `InputError`."""
    check_length(text)
    clauses = close_asides(carry_negation(clauses_of(text)))
    if not clauses:
        raise InputError("the description says nothing about blocks")

    def sound_reading(doubts: Doubts) -> Program | None:
        program = _read(clauses, doubts)
        return None if contradicts_itself(program) else program

    if program := only_reading(sound_reading):
        return program
    raise refusal(" ".join(text.split()), f'no scene fits its reading, "{_read(clauses, Doubts())}"')


def _read(clauses: list[Linked], doubts: Doubts) -> Program:
    clauses = share_backwards(share_forwards(clauses, doubts), doubts)
    interpreter = Interpreter(doubts)
    for index, linked in enumerate(clauses):
        interpreter.coming_unit = coming_unit(clauses[index:])
        interpreter.spelling_out = linked.goes_on and (linked.spells_out or interpreter.spelling_out)
        interpreter.after_comma = linked.goes_on and (
            (linked.link == {"COMMA"} and not clauses[index - 1].goes_on) or interpreter.after_comma
        )
        try:
            listed = (
                linked.goes_on or linked.shares_verb or (linked.clause.body is None and bool(linked.link))
            )
            interpreter.read(linked.clause, listed)
            program = Program(tuple(dict.fromkeys(interpreter.conditions)))
            if len(str(program)) > MAX_PROGRAM:
                raise Unclear("the description has grown too involved")
        except Unclear as reason:
            raise refusal(linked.text, str(reason)) from None
    return program
