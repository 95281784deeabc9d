"""Reading the mechanics that the networks were not trained on, from the wording of a whole sentence."""

import re

from ..claims import Claim
from .words import MENTION, Words, stem

CONFIDENCE = 0.95
_SOME = r"(?:(?:the|a|some|all|enough|of|any|every|those|these|one|two|three|few|several|\d+) )*"
_A, _B = (rf"{_SOME}#(?P<{slot}>\d+)(?: [a-z]+)??" for slot in "AB")  # the claim's colours
_GET = "(?:get|grab|collect|pick up|take|hold|have|carry|gather|need)"
_OPEN = "(?:open|unlock|get through|pass through|go through|get past|enter)"
_MUST = "(?:(?:you )?(?:can|must|should|have to|need to) |you )?"
_WORDINGS = [
    ("opens", f"{_MUST}{_GET} {_A} (?:first )?(?:in order )?(?:to|before you can|so you can) {_OPEN} {_B}"),
    ("opens", f"{_A} (?:will )?(?:open|unlock) {_B}"),
    ("opens", f"{_B} (?:only )?(?:open|unlock) (?:only )?(?:if|when|once|after) you {_GET} {_A}"),
    ("carries", f"{_MUST}ride (?:on )?{_A}(?: (?:to cross|across|over) [a-z ]*)?"),
    ("carries", f"{_A} (?:will |can )?carry you(?: [a-z ]*)?"),
    ("crushes", f"{_A} (?:will |can )?(?:crush|kill|squash) you (?:if|when) (?:it|they) fall on you"),
    (
        "breeds",
        f"{_A} (?:will )?(?:multiply|clone|duplicate) (?:if|when) (?:it|they) (?:touch|hit|reach) {_B}",
    ),
    ("wraps", f"{_A} wrap (?:around|round)(?: at)?(?: the [a-z]+)?"),
]
_PATTERNS = [
    (name, re.compile(re.sub(r"[a-z]{2,}", lambda word: stem(word[0]), text))) for name, text in _WORDINGS
]


def mechanics_in(sentence: Words) -> dict[Claim, float]:
    """Nothing, unless the sentence says just that: a denial, a question or a report fits no wording."""
    numbers = iter(range(len(sentence.names)))
    text = " ".join(f"#{next(numbers)}" if word == MENTION else word for word in sentence.stems)
    for predicate, pattern in _PATTERNS:
        if (match := pattern.fullmatch(text)) and not {"not", "never", "nowher"} & set(sentence.stems):
            colors = tuple(sentence.names[int(match[slot])] for slot in sorted(match.groupdict()))
            return {Claim(predicate, colors): CONFIDENCE}
    return {}
