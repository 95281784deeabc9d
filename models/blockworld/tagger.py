"""From a description to its tagged phrases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from ppl.models.blockworld.lexicon import ENTRIES, IN, NUMBER
from ppl.models.blockworld.paraphrases import REWRITES, SYNONYMS
from ppl.models.blockworld.phrases import Noun, bounded
from ppl.models.spelling import correct, plain

VERBS = {"BE", "HAVE", "EXIST", "NOT", "FORM", "ONTO"}
_DETERMINERS = {"A", "NUMBER", "QUANTITY", "BOUND", "ANOTHER", "MORE", "AS_MANY", "TIMES", "ANY"}
_AFTER_A_DETERMINER = {"ADJECTIVE", "NOUN", "COLOURED", "NUMBER", "QUANTITY", "EXTREME", "REGION", "OTHER"}
_RULES = [
    (tag, re.compile(pattern), value)
    for tag, entries in ENTRIES.items()
    for pattern, value in entries.items()
]
_LONGEST_PHRASE = 12
# Empty only before a place: "right at the edge".
_INTENSIFIER = "right|exactly|directly|squarely|precisely|stacked|stacked up|piled up|alone"
_BEFORE_PLACE = f"({IN}|near|close|by|dead) "

_VOCABULARY = frozenset(
    form
    for pattern in [*(rule.pattern for _, rule, _ in _RULES), *(pattern for pattern, _ in SYNONYMS)]
    for spelt in re.findall(r"[a-z]+\??", pattern.replace(r"\b", " "))
    for form in (spelt.rstrip("?"), spelt.removesuffix("s?"))
    if form
)


@dataclass(frozen=True)
class Tagged:
    tag: str  # UNKNOWN for a word outside the lexicon
    value: Any
    text: str


def tag(text: str) -> list[Tagged]:
    """The phrases of a description in order, with typos mended and empty words left out."""
    text = plain(text)
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    text = " ".join(correct(w, _VOCABULARY) for w in re.findall(r"\d+\.\d+|[\w']+|\S", text))
    for pattern, replacement in SYNONYMS:
        text = re.sub(pattern, replacement, text)
    words, found = text.split(), []
    while words:
        match = _longest_match(words)
        words = words[len(match.text.split()) :]
        found += [match] if match.tag else []
    return found


def _longest_match(words: list[str]) -> Tagged:
    for length in range(min(len(words), _LONGEST_PHRASE), 0, -1):
        phrase = " ".join(words[:length])
        if re.fullmatch(_INTENSIFIER, phrase) and re.match(_BEFORE_PLACE, " ".join(words[length:][:6])):
            return Tagged("", None, phrase)
        for name, pattern, value in _RULES:
            if pattern.fullmatch(phrase):
                if name == "OUTNUMBER" and re.match(f"({NUMBER}|half|a)\\b", "".join(words[length:][:1])):
                    continue  # "there are fewer than four"
                return Tagged(name, value(phrase) if callable(value) else value, phrase)
    return Tagged("UNKNOWN", None, words[0])


def _restricts(last: Tagged, rest: Sequence[Tagged]) -> bool:
    """Whether what follows "those" says which ones. In "two of those on the left", with no verb, it is said of them."""
    clause = takewhile(lambda phrase: phrase.tag not in ("STOP", "COMMA", "AND", "BUT"), rest)
    return last.tag != "OF" or any(phrase.tag in VERBS for phrase in clause)


def _starts_a_range(bound: Tagged, rest: Sequence[Tagged]) -> bool:
    tags = [phrase.tag.replace("BUT", "AND") for phrase in rest[:4]]
    opposed = tags == ["NUMBER", "AND", "BOUND", "NUMBER"] and {bound.value[0], rest[2].value[0]} == {
        "<",
        ">",
    }
    return opposed and rest[0].value.share == rest[3].value.share


def _is_of_two_phrases(ahead: list[str]) -> bool:
    return (
        ahead[0] not in ("NUMBER", "PRONOUN")
        and next(t for t in ahead if t in ("AND", "STOP", "COMMA")) == "AND"
    )


def disambiguate(tagged: Sequence[Tagged]) -> list[Tagged]:
    """Settle the tags that depend on their neighbours, and join verbs with their auxiliaries."""
    rest, done = list(tagged), [Tagged("STOP", None, "")]
    while rest:
        this, last = rest.pop(0), done[-1]
        ahead = [t.tag for t in rest] + ["STOP"] * 2
        noun_follows = next(t for t in ahead if t != "ADJECTIVE") == "NOUN"
        if this.tag == "PARTICIPLE":
            done[-1] = replace(last, text=f"{last.text} {this.text}") if last.tag == "BE" else last
            continue
        if this.tag == "THERE" and ahead[0] in ("BE", "HAVE"):
            subject_follows = ahead[1] in _DETERMINERS or ahead[1 : ahead.index("STOP")][:3].count("NOUN")
            if last.tag != "NOUN" or subject_follows:
                this = replace(this, tag="EXIST")
        elif this.text in ("those", "these") and ahead[0] not in _AFTER_A_DETERMINER:
            if ahead[0] in ("AT", "THAT", "WHICH", "RELATION", "PARTICIPLE", "WITH") and _restricts(
                last, rest
            ):
                done.append(Tagged("THE", None, "the"))  # "those on the left" are "the ones on the left"
                this = Tagged("NOUN", Noun("one", plural=True), "ones")
            else:
                this = Tagged("PRONOUN", "those", this.text)
        elif this.text == "one" and (
            last.tag in ("ADJECTIVE", "EXTREME", "PLACE_ADJECTIVE", "ANOTHER")
            or (last.text == "the" and ahead[0] not in _AFTER_A_DETERMINER)
        ):
            this = Tagged("NOUN", Noun("one", plural=False), this.text)
        elif this.tag == "THAT" or (this.tag == "WHICH" and last.tag in ("NOUN", "AT", "THE")):
            this = replace(this, tag="THAT_BE" if ahead[0] == "BE" else "THE")
        elif this.tag == "REGION" and (noun_follows or (rest and rest[0].text == "one")):
            done += [Tagged("THE", None, "the")] if this.text.startswith("the ") else []
            this = Tagged("PLACE_ADJECTIVE", this.value, this.text.removeprefix("the "))
        elif this.tag == "NOUN" and last.tag == "NUMBER" and not this.value.plural and noun_follows:
            this = replace(this, tag="SIZED")  # "a five block tower"
        elif this.text in ("high", "tall") and last.tag in ("NUMBER", "TAIL") and ahead[0] != "NOUN":
            # "stacks three high" gives a height; "three tall" counts tall stacks.
            if this.text == "high" or done[-2].tag in ("BE", "NOUN", "ALL", "BOTH"):
                this = replace(this, tag="HIGH")
        elif (
            this.tag == "ADJECTIVE" and ("colour" in this.text or "color" in this.text) and last.tag == "NOUN"
        ):
            this = replace(this, tag="OF_ADJECTIVE")
        elif this.tag == "BY" and last.tag in ("NOUN", "BE") and ahead[0] in ("THE", "PRONOUN"):
            this = Tagged("RELATION", "near", this.text)
        elif this.tag == "LIKEWISE" and this.text.startswith("as ") and last.tag != "COMMA":
            this = replace(this, tag="THAN")  # "as many are tall as are short"
        elif this.text == "not all" and last.tag == "BE":
            rest.insert(0, Tagged("ALL", None, "all"))
            this = Tagged("NOT", None, "not")
        elif this.text.endswith("between") and _is_of_two_phrases(ahead):
            this = replace(this, tag="UNKNOWN")  # the clause would be cut at the "and"
        elif this.text == "around" and ahead[0] != "NUMBER":
            this = Tagged("RELATION", "near", this.text)
        elif this.text == "more" and last.tag == "NUMBER" and "THAN" not in ahead:
            this = replace(this, tag="OTHER")
        elif this.tag == "TAIL" and ahead[0] == "NUMBER" and this.text.startswith("at"):
            this = replace(this, tag="BOUND")
        elif this.tag == "BOUND" and _starts_a_range(this, rest):  # "more than two but fewer than six"
            low, _, op, high = (rest.pop(0) for _ in range(4))
            bounds = bounded(this.value, low.value).bounds + bounded(op.value, high.value).bounds
            this = Tagged(
                "QUANTITY",
                replace(low.value, bounds=bounds),
                f"{this.text} {low.text} and {op.text} {high.text}",
            )
        elif this.text == "but" and last.tag == "ALL" and ahead[0] == "NUMBER":
            missing = rest.pop(0)  # "all but one"
            done[-1] = Tagged(
                "QUANTITY", replace(missing.value, short_of_all=True), f"all but {missing.text}"
            )
            continue
        if (
            this.tag in VERBS
            and last.tag in (VERBS | {"THAT_BE"})
            and (last.tag, this.tag) != ("THAT_BE", "NOT")
        ):
            keep = last.tag if last.tag in ("EXIST", "THAT_BE") or this.tag == "NOT" else this.tag
            done[-1] = Tagged(keep, None, f"{last.text} {this.text}")
        else:
            done.append(this)
    return done[1:]
