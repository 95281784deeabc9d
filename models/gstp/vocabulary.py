"""The words of everyday route descriptions, and the tagger that finds them."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

from ppl.models.gstp.grid import EAST, NORTH, SOUTH, WEST
from ppl.models.gstp.wording import DIRECTION_WORDS
from ppl.models.spelling import NUMBER_WORDS, correct, plain


class Count(NamedTuple):
    """How well each number of moves fits what was said."""

    fit: dict[int, float]
    label: str


class Tag(NamedTuple):
    kind: str
    value: Any
    text: str


def about(low: int, high: int) -> Count:
    return Count(dict.fromkeys(range(low, high + 1), 1.0), str(low) if low == high else f"{low} to {high}")


_NAMES = {
    NORTH: "north|up|upward|upwards|northward|northwards|northbound|northerly|northern|top|upper|higher|"
    "uphill|upstairs|ceiling|ascended|ascends|ascending|ascend",
    EAST: "east|right|rightward|rightwards|eastward|eastwards|eastbound|easterly|eastern|rite|righthand",
    SOUTH: "south|down|downward|downwards|southward|southwards|southbound|southerly|southern|bottom|lower|"
    "downhill|downstairs|descended|descends|descending|descend",
    WEST: "west|left|leftward|leftwards|westward|westwards|westbound|westerly|western|lefthand",
}
_DIRECTION = "|".join(_NAMES.values())
_LETTERS = {
    "n": "north",
    "u": "up",
    "e": "east",
    "r": "right",
    "s": "south",
    "d": "down",
    "w": "west",
    "l": "left",
}
_NUMBER = "|".join(NUMBER_WORDS) + "|[0-9]{1,2}"
_UNIT = (
    "steps?|squares?|cells?|tiles?|blocks?|spaces?|paces?|moves?|units?|spots?|rows?|columns?|hops?|"
    "boxes|box|"
    "places?|positions?|notch|notches|strides?|jumps?|leaps?|streets?|meters?|metres?|yards?|miles?|lengths?|"
    "lanes?|clicks?|ticks?|floors?"
)
_NOT_DISTANCE = (
    "seconds?|minutes?|mins?|hours?|days?|weeks?|years?|moments?|o'clock|am|pm|degrees?|people|friends?|"
    "kids?|dogs?|"
    "cats?|birds?|coffees?|cups?|bags?|breaths?|breaks?|pauses?|turns?|legs?|parts?|stages?|goals?|of us|"
    "of them|"
    "things?|guys?|men|women|children|wheels?|percent|morning|afternoon|evening|sips?|bites?|photos?|"
    "tries|hands?"
)
_PERSON = "it|he|she|they|i|we|you"
_GOING = re.compile(
    r"go(es|ing|ne)?|went|(mov|driv|rid|strid|slid|cycl|advanc|com|tak|mak|continu)(e|es|ed|ing|en)|"
    r"(walk|head|travell?|march|jump|crawl|roll|turn|shift|proceed|climb|wander|stroll|veer|dash|sprint|jogg?|"
    r"stepp?|hopp?|runn?|fly|swimm?|drift|cover)(s|ed|ing)?|ran|drove|rode|flew|took|came|swam|slid|strode"
)
_PAST = re.compile(
    r"\w{2,}[^e]ed|went|ran|drove|rode|flew|took|came|swam|slid|strode|made|kept|fell|rose|sped"
)
_PARTICLE_VERBS = (
    "ended|ends|end|ending|wound|winds|gave|gives|giving|sped|speeds?|speeding|picked|picks?|picking|"
    "woke|wakes?|"
    "got|gets|stood|stands?|sat|sits?|sitting|slowed|slows?|slowing|calmed|settled|settles|settling|"
    "powered|booted|"
    "started|fired|warmed|showed|shows|messed|mixed|made|finished|finishes|finishing|followed|wrapped|"
    "broke|shut|"
    "wrote|write|lay|lit|caught|held|hold|hurried|hurry|perked|cheered|summed|sum|set|packed|tied|lined|"
    "wrapping"
)


def direction_of(word: str) -> int:
    return next(direction for direction, names in _NAMES.items() if re.fullmatch(names, word))


def _directions(text: str) -> tuple[int, ...]:
    return tuple(direction_of(word) for word in re.findall(rf"\b(?:{_DIRECTION})\b", text))


def _numbers(text: str) -> list[int]:
    return [
        NUMBER_WORDS.get(word) or int(word.replace("zero", "0"))
        for word in re.findall(rf"\b(?:{_NUMBER})\b", text)
    ]


def _roughly(text: str) -> Count:
    number = _numbers(text)[0]
    return Count({number - 1: 0.4, number: 1.0, number + 1: 0.4}, f"about {number}")


# Kind, pattern, and a value or a function of the matched text. At each word, the first that matches wins.
_ENTRIES: list[tuple[str, str, Any]] = [
    # Direction and number words that are not moves.
    (
        "",
        r"(looked|looks?|looking|glanced|glances|glancing|peered|stared|checked|pointed|waved)( to|"
        r" towards?)?"
        rf"( the| its| his| her)? ({_DIRECTION})( (and|or) ({_DIRECTION}))?",
        None,
    ),
    ("", rf"(ended|ends|wound) up|finished up(?! ({_NUMBER})\b)", None),
    (
        "",
        r"(to|a|the|long|short|brief|would|can't|couldn't) wait|wait (for|a|until)(?! (sec|second|minute))|"
        r"sorry (for|about|to)",
        None,
    ),
    ("REPEAT", r"the same( thing)? again|(did|does) the same(?! (distance|number|amount))", None),
    ("ODD", r"twenty (one|two|three|four|five|six|seven|eight|nine)|and a half", None),
    (
        "",
        rf"(?!hurr|made|started|finish|got|gets|followed)({_PARTICLE_VERBS}) (up|down)(?! (by |"
        rf"for )?({_NUMBER}|a couple|a few|twice)\b(?! (of )?({_NOT_DISTANCE})\b))",
        None,
    ),
    ("", r"(made|started|got|gets|followed (it|that)) up(?= (its|his|her|their|and|with|by going|,))", None),
    (
        "",
        r"(all|that's|that is|if i remember|if i recall|am i|not quite|got (it|that)) right|right (away|now|"
        r"off the bat|on time)",
        None,
    ),
    (
        "",
        r"right(?= (after|before|then|there|where|when|next to|from the (start|beginning)|at the (start|"
        r"beginning|end))\b)",
        "bare",
    ),
    ("", rf"(?<=^)right(?= , (so|ok|okay|well|{_PERSON}|the)\b)|right(?= \?)", None),
    (
        "",
        r"left(?= (the|its|his|her|their|my|our) (start|starting|house|home|spot|base|station|origin|room|"
        r"office|dock)\b| home\b| behind\b)",
        None,
    ),
    (
        "",
        rf"(was|were|is|had|has|nothing|energy|time|battery) left(?! ({_NUMBER})\b)(?= (in|over|with|"
        r"to do)\b)|on top of (that|this)|up (until|till) (now|then)",
        None,
    ),
    (
        "",
        rf"(no|some|any|every|which|this|that|little) one(?! ({_UNIT}|{_DIRECTION})\b)|at (one|some) point|"
        r"at once|in one (go|piece)|"
        rf"one (by one|at a time|after (the other|another))|(one|a) ({_UNIT}) at a time|one of (the|those|"
        r"them|my)|once upon a time",
        None,
    ),
    (
        "",
        rf"(goal|target|number|agent|robot|player|trial|row|column|level|at) ({_NUMBER})(?! ({_UNIT}|"
        rf"{_DIRECTION})\b)",
        None,
    ),
    (
        "",
        rf"(({_NUMBER})( or ({_NUMBER}))?|a few|a couple( of)?|several)( more| whole| full| long|"
        rf" quick)? ({_NOT_DISTANCE})",
        None,
    ),
    (
        "",
        r"(paused|stopped|waited|hesitated|rested|beeped|blinked|stumbled|sneezed|barked|spun|"
        r"thought)( around| there)?"
        rf"( for)? (a (little )?(bit|while)|a little|once|twice|({_NUMBER}) times)",
        None,
    ),
    (
        "",
        r"(a (little )?bit|a little) (later|tired|confused|lost|slow|slowly|unsure|of a)|(its|the|a|my|our|"
        r"this|that|his|her) little",
        None,
    ),
    ("", rf"once(?= ({_PERSON}|there)\b)", "bare"),
    (
        "",
        r"(from|starting (at|in|on|near)|started (at|in|on|"
        rf"near)) the (far )?({_DIRECTION})( ({_DIRECTION}))?",
        None,
    ),
    (
        "",
        r"(not|n't) (really |quite |entirely |totally |too )?(sure|certain)|no (idea|clue)|(can ?not|can't|"
        r"couldn't|don't|didn't|do not|did not|could not)"
        r" (quite |really )?(tell|say|remember|recall|know|see|catch|count|hear|stop|hesitate)|"
        r"without (stopping|pausing|a pause)|"
        r"if (i'm|i am) not (mistaken|wrong)|if memory serves|if i (remember|recall)( correctly| rightly)?|"
        r"if you ask me|"
        r"(no|not) (further|farther|more)(?! than)|not (long|only|just|surprisingly)|no (turns?|stops?|"
        r"detours?|doubt|rush|hurry)",
        "unsure",
    ),
    # Order.
    (
        "THEN",
        r"(after|following) (that|this|which)|afterwards?|and then|then|next(?! to)|later|followed by|"
        r"subsequently|"
        r"from there|thereafter|second(ly)?|third(ly)?",
        None,
    ),
    ("EARLIER", r"(before|prior to) (that|this|which|then)|beforehand|earlier|previously|preceded by", None),
    (
        "FIRST",
        r"before (all (of )?(that|this)|any of (that|this)|anything( else)?)|but first|"
        r"(at )?first( of all)?|firstly|initially|"
        r"to (begin|start)( with)?|(started|starts|starting|began|begins|beginning)( off| out)? (by|with)|"
        r"at the (start|beginning)",
        None,
    ),
    (
        "LAST",
        r"finally|lastly|last(?! (night|time|week|i)\b)|final|at the (very )?end|in the end|to finish|"
        r"(ended|ends|ending|finished|finishes|finishing)( off)? (by|with)",
        None,
    ),
    (
        "AFTER",
        rf"((but )?(only )?after|(but )?not before|having)(?= ({_PERSON}|\w+ing|having|first|gone|\w+ed|run|"
        rf"{_NUMBER}|{_DIRECTION}|"
        rf"a (single|couple|few|{_UNIT})|the \w+ (had|went|\w+ed))\b)",
        None,
    ),
    ("BEFORE", r"before(?! long)|prior to", None),
    # Corrections and denials.
    (
        "FIX",
        r"(no ,? ?)?(wait|sorry|oops|whoops)|i meant?|make (that|it)|(scratch|strike) that|or rather|"
        r"correction|my (bad|mistake)|"
        rf"(no|nope)(?= (,|\.|{_NUMBER}|{_DIRECTION}|actually|it)(?!\w))|or was it|(that|it) should be|"
        rf"that's wrong|no( ,)? ({_PERSON}) (didn't|did not)(?= [,.])",
        "strong",
    ),
    ("FIX", r"actually|rather(?! than)|well(?= ,)|in fact|really|more like", "weak"),
    (
        "NOT",
        r"not|never|\w+n't|didnt|instead of|rather than|without|neither|nor|avoided|avoiding|(thought|"
        r"thinking) (about|of)|"
        r"considered|(almost|nearly)(?= (went|turned|headed|moved)\b)|(refused|failed|declined|forgot|unable) to|"
        r"cannot|dont|doesnt|couldnt|wouldnt|as opposed to|(decided|chose|opted) against|"
        r"(anything|anywhere|(any|every) (way|direction)) but|except( for)?|other than|apart from|in place of",
        None,
    ),
    (
        "NOT",
        r"(wanted|wants|meant|planned|intended|hoped|tried|tries|attempted|pretended|tempted|supposed|"
        r"(was|is|were) (about|going)|(told|asked|ordered|instructed|expected|advised|urged|begged|warned)"
        r"( him| her| it| them)?|needed|needs|promised|threatened|plans|hopes|intends) to|"
        r"(could|should|would|might)( have| of)|\w+ould've|if|unless|unlike|usually|normally|tomorrow",
        "unreal",
    ),
    (
        "REPEAT",
        r"repeat\w*|retrac\w+|und(id|oes|o)|(did|does|do|doing) (it|that|this|so|the same)( \w+)? again",
        None,
    ),
    ("BUT", r"but|instead|so", None),
    ("AND", r"and|plus|&", None),
    ("COMMA", r"[,:()]|-", None),
    ("STOP", r"[.;!?]", None),
    # Directions.
    (
        "DIAGONAL",
        r"(north|south|up|down|top|bottom|upper|lower) (east|west)(ward|wards)?|(top|bottom|upper|"
        r"lower) (left|right)|"
        rf"diagonally ({_DIRECTION})( and)?( to the)? ({_DIRECTION})",
        _directions,
    ),
    (
        "DIRECTION",
        rf"(away from|(his|her|its|their) back (on|to)) the ({_DIRECTION})|"
        rf"(the )?opposite (of|to|direction (of|to|from)) ({_DIRECTION})",
        lambda text: ((_directions(text)[0] + 2) % 4,),
    ),
    (
        "DIRECTION",
        rf"({_DIRECTION})( ,)? or( maybe| possibly| perhaps)?( to the)? ({_DIRECTION})",
        _directions,
    ),
    (
        "WEAK",
        r"(down|up) (the|a) (road|street|hall|hallway|corridor|aisle|path|lane|line)|climbed|climbs|"
        r"climbing|climb|rose|rises",
        (NORTH,),
    ),
    ("WEAK", r"dropped|drops|dropping|drop|fell|falls|sank|dipped|dove|dived", (SOUTH,)),
    ("DIRECTION", _DIRECTION, _directions),
    ("WEAK", r"sideways|horizontally|across|laterally|to (the|one) side|sidestepped", (EAST, WEST)),
    ("WEAK", r"vertically", (NORTH, SOUTH)),
    (
        "BACK",
        r"(turned|turns|turning|spun) (around|round|back)|(doubled|doubles|doubling|came|went|stepped) back|"
        r"backtracked|backtracks|"
        r"reversed|backwards?|the (opposite|other) (way|direction)|a u turn",
        None,
    ),
    (
        "SOMEWHERE",
        r"somewhere|some (other )?(direction|way)|(another|a different|a new|an unknown|one|which|"
        r"what) (direction|way)|"
        r"changed? (direction|course)|inaudible|unintelligible|static|garbled|something",
        None,
    ),
    (
        "TURN",
        r"turned|turns?|turning|faced|faces|facing|veered|pivoted|swung|(took|takes|made|makes|"
        r"hung) a(?= (sharp |quick )?(left|right)\b)",
        None,
    ),
    (
        "ON",
        r"(kept|keeps|keep|carried|carries|continued|continues|continuing)( on| going)?|(the|"
        r"that) same (way|direction)|straight on",
        None,
    ),
    # Counts.
    ("SAME", r"the same (distance|number|amount)|(just )?as (far|many)|an equal (distance|number)", 1),
    ("SAME", r"twice as (far|many)|double that", 2),
    (
        "COUNT",
        rf"between ({_NUMBER}) and ({_NUMBER})|({_NUMBER})( {_UNIT.replace('|', '| ')})?( ,)? (or|to|maybe|"
        rf"or maybe|possibly|perhaps) ({_NUMBER})",
        lambda text: about(*sorted(_numbers(text))),
    ),
    (
        "COUNT",
        r"one , two( , three( , four( , five)?)?)(?= (steps|squares|times|cells|tiles|blocks))",
        lambda text: about(*_numbers(text)[-1:] * 2),
    ),
    ("COUNT", rf"(a|one) ({_UNIT}) or two|once or twice", about(1, 2)),
    ("COUNT", rf"(at least|no (less|fewer) than) ({_NUMBER})", lambda text: about(_numbers(text)[0], 30)),
    ("COUNT", rf"(at most|no more than) ({_NUMBER})", lambda text: about(1, _numbers(text)[0])),
    ("COUNT", rf"more than ({_NUMBER})", lambda text: about(_numbers(text)[0] + 1, 30)),
    ("COUNT", rf"(less|fewer) than ({_NUMBER})", lambda text: about(1, _numbers(text)[0] - 1)),
    (
        "COUNT",
        rf"(about|around|roughly|approximately|maybe|perhaps|probably|like) ({_NUMBER})|"
        rf"({_NUMBER}) (ish|or so)",
        _roughly,
    ),
    ("COUNT", rf"({_NUMBER})( times)?", lambda text: about(*_numbers(text) * 2)),
    ("COUNT", r"twice|a pair|(to|too)(?= (steps|squares|cells|tiles|spaces|blocks|times)\b)", about(2, 2)),
    (
        "COUNT",
        r"thrice|a trio|tree(?= (steps|squares|cells|tiles|spaces|blocks|times|left|right|up|down)\b)",
        about(3, 3),
    ),
    ("COUNT", r"(for|fore)(?= (steps|squares|cells|tiles|spaces|blocks|times)\b)", about(4, 4)),
    ("COUNT", r"half a dozen", about(6, 6)),
    ("COUNT", r"(a )?couple", Count({2: 1.0, 3: 0.15}, "a couple")),
    (
        "COUNT",
        r"quite a (few|bit|way|ways)|a (long|good|fair) (way|ways|distance|stretch|bit|while)|all the way|"
        r"many|a lot|lots|"
        r"as far as (it|he|she|they) could",
        Count({2: 0.2} | about(3, 30).fit, "far"),
    ),
    ("COUNT", r"(a )?few|several|a handful|a bunch", Count({2: 0.5, 3: 1.0, 4: 0.8, 5: 0.4}, "a few")),
    (
        "SLIGHTLY",
        r"a (little |tiny |wee )?(bit|tad|touch|smidge)|a little|slightly|a short (way|distance)|"
        r"briefly|nudged",
        Count({1: 1.0, 2: 0.6, 3: 0.2}, "a little"),
    ),
    (
        "COUNT",
        r"once|(a )?single|a( (little|small|quick|tiny|short|lone|final|last|"
        rf"further))? ({_UNIT.replace('s?', '')})",
        about(1, 1),
    ),
    ("ANOTHER", rf"another( ({_UNIT}))?", None),
    ("MORE", r"more|again|further|farther|extra|additional", None),
    ("EACH", r"each( way| direction)?|apiece", None),
    (
        "ARRIVED",
        r"(was|is) (done|finished|there)|arrived|arrives|arriving|got there|(reached|reaches|reaching) (the|"
        r"its|his|her|their) (goal|destination|target)",
        None,
    ),
]

_RULES = [(kind, re.compile(f"(?:{pattern})(?= |$)"), value) for kind, pattern, value in _ENTRIES]
_KNOWN = frozenset(word for _, pattern, _ in _ENTRIES for word in re.findall("[a-z]+", pattern))
_CORRECTABLE = frozenset(
    [
        *(word for pair in DIRECTION_WORDS for word in pair),
        *list(NUMBER_WORDS)[1:10],
        "upward",
        "upwards",
        "downward",
        "downwards",
        "bottom",
        "twice",
        "couple",
        "then",
        "before",
        "after",
        "steps",
    ]
)
_MISSPELT = {
    "rigth": "right",
    "wright": "right",
    "thre": "three",
    "tow": "two",
    "dwn": "down",
    "upp": "up",
    "uo": "up",
    "soth": "south",
    "fore": "four",
    "doen": "down",
    "dowm": "down",
    "donw": "down",
    "lwft": "left",
    "ledt": "left",
}
_ARROWS = {"←": " left ", "→": " right ", "↑": " up ", "↓": " down "}


_CLAUSE_BREAK = re.compile(r"[,.;:!?]|\b(?:and|then|but)\b")
_A_DIRECTION = re.compile(rf"\b(?:{_DIRECTION}|\d+ ?[nuersdwl]|[nuersdwl]\d+)\b")
_ODD_NUMBER = re.compile(
    r"\d{3,}|\d+[./]\d+|(thir|for|fif|six|seven|eigh|nine)ty|hundreds?|thousands?|dozens?|minus"
)


def _mend(word: str) -> str:
    return _MISSPELT.get(word) or (
        word
        if word in _KNOWN or word in ("the", "they", "them", "than", "went", "step")
        else correct(word, _CORRECTABLE)
    )


def tag(text: str) -> list[Tag]:
    """What matters in a description, in order. Every other word is tagged WORD."""
    text = plain(text).replace("->", " then ").translate(str.maketrans(_ARROWS))
    text = re.sub(
        r"\(\s*\d+\s*,\s*\d+\s*\)|\b\d+:\d\d\b|\b\d+\s*(x|by)\s*\d+\b", " ", text
    )  # places, times, sizes
    text = _unwrapped(re.sub(r"(?m)^[ \t]*(\d+[.)]|[-*\u2022])\s|\bstep \d+:|\n[ \t]*\n", " ; ", text))
    text = re.sub(r"\b(\d+)([nuersdwl])\b", lambda m: f"{m[1]} {_LETTERS[m[2]]} ,", text)
    text = re.sub(r"\b([nuersdwl])(\d+)\b", lambda m: f"{_LETTERS[m[1]]} {m[2]} ,", text)
    text = re.sub(r"\b(\d+) ([nuerdwls])\b(?!')", lambda m: f"{m[1]} {_LETTERS[m[2]]}", text)
    text = re.sub(r"\b(north|south)(east|west)", r"\1 \2", re.sub(r"(?<=\d)-(?=\d)", " to ", text))
    text = re.sub(r"(?<=\w)-(?=\w)", " ", text).replace("...", ",")
    text = " ".join(
        _mend(word) for word in re.findall(r"\d+(?:st|nd|rd|th)\b|[^\W\d]+(?:'\w+)?|\d+(?:[./]\d+)?|\S", text)
    )
    tags: list[Tag] = []
    position = 0
    while position < len(text):
        found = Tag("WORD", None, text[position:].partition(" ")[0])
        for kind, pattern, value in _RULES:
            # "Right after" is an idiom only where it does not complete a move: "went 2 right after ...".
            completes = value == "bare" and tags and _expects_a_word(tags)
            if not completes and (match := pattern.match(text, position)):
                found = Tag(kind or "WORD", value(match[0]) if callable(value) else value, match[0])
                break
        tags.append(found)
        position += len(found.text) + 1
    return [Tag("WORD", None, t.text) if _counts_things(tags, n) else t for n, t in enumerate(tags)]


def _unwrapped(text: str) -> str:
    """A line break ends a move only if there is a direction on each side of it. Otherwise the line was wrapped."""
    lines = text.split("\n")
    for n, (line, following) in enumerate(pairwise(lines)):
        sides = _CLAUSE_BREAK.split(line)[-1], _CLAUSE_BREAK.split(following)[0]
        lines[n] += " ;" * all(_A_DIRECTION.search(side) for side in sides)
    return " ".join(lines)


def _expects_a_word(tags: list[Tag]) -> bool:
    kinds = []
    for earlier in reversed(tags):
        if earlier.kind in ("COMMA", "STOP", "AND", "THEN", "BUT"):
            break
        kinds.append(earlier.kind)
    return (bool(kinds) and not {"COUNT", "DIRECTION"} <= set(kinds) and kinds[0] != "DIRECTION") or (
        kinds[:1] == ["DIRECTION"] and "COUNT" not in kinds
    )


def _counts_things(tags: list[Tag], place: int) -> bool:
    """Whether a number is of things, as in "past two trees", and not of some unit, as in "walked two furlongs"."""
    this, following = tags[place], tags[place + 1 : place + 2]
    if this.kind != "COUNT" or not following or following[0].kind != "WORD" or place == 0:
        return False
    noun, before, units = (
        following[0].text,
        tags[place - 1],
        [*_UNIT.replace("?", "").split("|"), "times", "towards"],
    )
    plural = (
        re.fullmatch(r"[a-z]{2,}[^suia]s", noun) and correct(noun, units) not in units and not is_going(noun)
    )
    return (
        bool(plural) and before.kind == "WORD" and not (is_going(before.text) or before.text in ("for", "by"))
    )


def is_going(word: str) -> bool:
    return bool(_GOING.fullmatch(word))


def starts_a_statement(tag: Tag) -> bool:
    """Whether a word is a subject or a verb in the past tense."""
    word = tag.text.partition(" ")[0]
    return bool(
        re.fullmatch(_PERSON, word) or _PAST.fullmatch(word) or (is_going(word) and word.endswith("s"))
    )


def is_odd_number(tag: Tag) -> bool:
    """Whether a word is a number that no count of moves can be."""
    return tag.kind in ("ODD", "WORD") and bool(tag.kind == "ODD" or _ODD_NUMBER.fullmatch(tag.text))


def is_everyday(triple: list[str]) -> bool:
    """Whether three words say something that reading them as verb, count and direction would miss."""
    roles = [tag(word)[0] if word.isalnum() else Tag("OTHER", None, word) for word in triple]
    verb, count, direction = roles
    standard = [word for pair in DIRECTION_WORDS for word in pair]
    return (
        any(role.kind == "OTHER" for role in roles)
        or verb.kind in ("DIRECTION", "COUNT", "FIX", "NOT", "BEFORE", "EARLIER")
        or triple[0].lower() in ("no", "after")
        or count.kind in ("DIRECTION", "DIAGONAL")
        or (count.kind == "COUNT" and not re.fullmatch(_NUMBER, triple[1].lower()))
        or direction.kind in ("COUNT", "DIAGONAL")
        or bool(re.fullmatch(_UNIT, triple[2].lower()))
        # "Top" and "bottom" occur as noise in the paper's sentences.
        or (direction.kind == "DIRECTION" and triple[2].lower() not in (*standard, "top", "bottom"))
    )
