"""The words and set phrases of scene descriptions."""

import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ppl.models.blockworld.conditions import Height
from ppl.models.blockworld.phrases import ALL, NONE, SOME, Amount, Attribute, Noun, exactly, word
from ppl.models.spelling import NUMBER_WORDS

NUMBER = "|".join(NUMBER_WORDS) + r"|[0-9]{1,3}"
_TABLE = (
    "(the|this|that|a|my|our) (whole |entire )?(table top|table|tabletop|scene|surface|desk|setup|picture|"
    "image|photo|arrangement|layout|board|platform|display|configuration)"
)
IN = (
    "((way |right |well |all the way )?(over |off |out |up )?)"
    "(on|at|in|to|toward|towards|along|onto|against|across|around|upon|within|into|inside)"
)
BLOCK = "block|cube|brick|piece|box|item|object"
BLOCKS = "blocks|cubes|bricks|pieces|boxes|items|objects"
STACKS = "stacks?|towers?|piles?|columns?|pillars?|heaps?|structures?|skyscrapers?|spires?|mounds?"
_TALL = "tall|hefty|sizable|sizeable|imposing|soaring|lanky|high|big|large|lofty|towering|tallish"
_VERY = (
    "(very|really|extremely|super|insanely|ridiculously|remarkably|impressively|incredibly|especially|"
    "exceptionally|seriously)"
)
_EDGE = "(edge|end|rim|brink|lip|extreme|border|corner)"
_EDGES = "(edges|ends|rims|extremes|borders|corners)"
_SIDE = "(side|part|portion|section|area|region|third|zone)"
_WHO = (
    "(i|you|we|someone|somebody|she|he|whoever (set|built|did|made) (this|it)( up)?|(a|the|my|"
    "our) (little )?(child|kid|kids|children|friend|robot|toddler|person|son|daughter|niece|nephew|brother|"
    "sister|builder|boy|girl))"
)
_SHOW = (
    "see|sees|saw|seen|spot|spotted|notice|noticed|find|found|count|counted|have|has|had|got|get|built|build|"
    "made|put|placed|set up|set|stacked up|stacked|piled up|piled|arranged|left|observe|looking at|make out|"
    "dropped|laid out|laid|erected|constructed|assembled|used|end up with|counts|builds|puts|places|"
    "stacks|finds|spy|spots|notices|discover|discovered|created|positioned|added|lined up|set out|set down|"
    "knocked together|threw together|thrown together|heaped|heaped up|scattered|stuck|parked|balanced|"
    "put down|put up|staring at|dealing with|working with|seeing|counting|imagining|picturing"
)
_AUXILIARY = "( (can|may|clearly|could|will|would|do|did|have|has|am|are|also|just|should))*"


def _places() -> dict[str, Attribute]:
    def both(*options: str) -> Attribute:
        return Attribute("place", tuple(frozenset(option.split()) for option in options), each=True)

    places = {
        f"(the )?(very |outer |far |two |very far )?({_EDGE}|{_EDGES})|(an|one|one of the( two)?) ({_EDGE}|"
        f"{_EDGES})"
        "|the outside": word("place", "edge"),
        f"(both( of)?( the)?|each( of the)?( two)?|either( of the)?|every|(both )?the left and( the)? right"
        f") (far )?({_EDGE}|{_EDGES})": both("left edge", "right edge"),
        f"the left or( the)? right {_EDGE}": word("place", "edge"),
        "(both|each|either|(both )?the left and( the)? right) sides?": both("left", "right"),
        "the (two )?sides": replace(both("left", "right"), each=False),
        "(the )?(very |exact |dead |precise )?(center|centre|midpoint)( spot| slot| point)?|"
        "the (very|exact) middle": word("place", "center"),
        f"(the )?(middle|mid)( {_SIDE})?|the (central|center|centre) {_SIDE}": word("place", "middle"),
    }
    for side in ("left", "right"):
        the = "(the |my |your |its )?"
        places |= {
            f"{the}(far )?({side}|{side}hand)( hand)? {_SIDE}|{the}{side}( hand)?": word("place", side),
            f"{the}{side}( hand)? half": word("place", f"{side}_half"),
            f"{the}(very |far |extreme )*({side}|{side}most|{side} most)( hand)? ({_EDGE}|spot|slot|"
            "position)|"
            f"{the}(very |far |extreme )+{side}|the {_EDGE} (on|of) the {side}( side)?": word(
                "place", side, "edge"
            ),
        }
    return places


def _between(low: int, high: int) -> Amount:
    return Amount(((">=", Fraction(low)), ("<=", Fraction(high))))


def _bound(op: str, value: Fraction | int, share: bool = False) -> Amount:
    return Amount(((op, Fraction(value)),), share)


def _number(text: str) -> int:
    return NUMBER_WORDS[text] if text in NUMBER_WORDS else int(text)


def _numbers(text: str) -> list[int]:
    return [_number(w) for w in text.split() if re.fullmatch(NUMBER, w)]


def _noun(unit: str) -> Callable[[str], Noun]:
    return lambda text: Noun(unit, plural=text.endswith("s"))


_MOST = _bound(">", Fraction(1, 2), share=True)
_NEARLY_ALL = _bound(">=", Fraction(3, 4), share=True)
_EVERYWHERE = word("place")
_EITHER_COLOUR = Attribute("colour", (frozenset({"red"}), frozenset({"yellow"})), each=True)

# Tag -> pattern -> value, or a function of the matched text. The longest match wins, and then the first.
ENTRIES: dict[str, dict[str, Any]] = {
    "STOP": {r"[.;!?]": None},
    "COMMA": {r"[,)]": None, r"[:(-]|namely|including|specifically": True},
    "AND": {"and|&|n|plus|alongside that|as well as|along with|together with": None},
    "BUT": {"but|yet|while|whereas|whilst|though|although|however|even though|meanwhile|then": None},
    "WITH": {"with": None},
    "OR": {"or": None},
    "NOR": {"nor": None},
    "NOT": {"not|never": None},
    "OF": {"of": None},
    "AMONG": {"among|amongst|out of": None},
    "THAN": {"than|as|compared to|compared with": None},
    "THAT": {"that": None},
    "WHICH": {"which": None},
    "THE": {"the|these|those|this": None},
    "OTHER": {"other|remaining|else": None},
    "ANOTHER": {"another|a second": None},
    "A": {"a|an": None},
    "ANY": {"any|whatever|whichever": None},
    "BOTH": {"both": None},
    "NEITHER": {"neither": None},
    "ONLY": {
        "only|just|solely|exclusively|purely|merely": False,
        "(nothing|none) (but|except( for)?|other than)": True,
    },
    "EXCEPT": {
        "except( for)?|apart from|aside from|other than|besides|save for|in addition to|excluding|"
        "not counting|with the exception of|barring": None
    },
    "LIKEWISE": {
        "so (is|are|does|do)|as (is|are|does|do)|(the )?same( thing)?( (goes )?for| with| is true (of|"
        "for))?|ditto( for)?|likewise|(neither|nor) (is|are|"
        "does|do)": None
    },
    "NOTHING_ELSE": {
        "(there is )?nothing (else|more)( on the table| anywhere)?|that is (pretty much |about )?(all|it|"
        "all things)( there is)?|"
        f"(there are )?no other ({BLOCKS})|the rest of the table is (empty|bare|clear)": None
    },
    "THERE": {"there|(on|at) that (side|edge|end)|over there": None},
    "EXIST": {
        f"{_WHO}{_AUXILIARY}( not| never)?( ({_SHOW}))+|imagine|picture|suppose|here (is|are)|it has|"
        f"what {_WHO} (can )?(see|have|have got)( here)? (is|are)|they (have )?(built|put|placed|made|"
        f"stacked|set up)": None
    },
    "BE": {
        "is|are|was|were|be|been|being|runs?|stretch|stretches|leans?|hovers?|lurks?|sways?|"
        "sits?|sat|stands?|stood|rests?|lies?|lay|appears?|exists?|remains?|"
        "rises?|looms?|waits|nestles?|squats|crouch|crouches|wobbles?|(should|must|will) be|(appears?|"
        "looks?) to be|clings?|resides?|ends? up|ended up|"
        "turns? out to be|perches|perch|teeters?|balances?|hangs?|stays?|lives?|seems? to be|happens? to be|"
        "do|does|can( not)? be|looks?|shows? up|clusters?|huddles?|gathers?|belongs?": None
    },
    "ONTO": {"occupy|occupies|hugs?|lines?|fills?|covers?|marks?|guards?|crowds?|takes? up": None},
    "HAVE": {
        "has|have|had|has got|have got|holds?|contains?|features?|shows?|hosts?|carries|carry|"
        "supports?|gets?|"
        "includes?|consists? of|boasts?|home to|(occupied|taken up|taken|covered|filled) (by|with|in)|"
        "(made|made up|composed|built) (of|from|out of)|houses?|sports?|displays?|bears?|"
        "(got|gotten)|ends? up with": None
    },
    "FORM": {
        "forms?|makes? up|accounts? for|comprises?|(arranged|stacked|piled|split|divided|grouped|"
        "spread) (in|into|across|over)": None
    },
    "EMPTY": {
        "empty|bare|clear|open|untouched|unused|vacant|unoccupied|free|blank|deserted|left (empty|"
        "bare|clear)": True,
        "occupied": False,
    },
    "WITHOUT": {"(free|clear|devoid|empty) of|without|lacks?|lacking": None},
    "FLOAT": {
        "mostly|mainly|largely|predominantly|primarily|for the most part|chiefly": _MOST,
        "entirely|completely|wholly|totally|fully|always|solid": ALL,
        "(almost|nearly) (entirely|completely|exclusively|all)|overwhelmingly": _NEARLY_ALL,
    },
    "ALL": {
        "all|each|every|(each and every|every single|every last)|(each|every|every single|"
        "every last) one": None
    },
    "RATIO": {f"(by )?({NUMBER}) to (one|1)": lambda text: Fraction(_numbers(text)[0])},
    "QUANTITY": {
        "no|none|zero|not (even |so much as )?(a single|one single|one|a|any)( one)?": NONE,
        "some|a number of|one or more": SOME,
        "(quite )?a few|a small number of": _between(2, 4),
        "few|very few|not (very |that )?(many|much)|not a lot of|rare|scarce|few in number": _bound("<=", 4),
        "(hardly|barely|scarcely) any|almost (no|none)": _bound("<=", 2),
        "several": _between(3, 5),
        "a (small )?handful( of)?": _between(2, 5),
        "multiple|a (bunch|group|cluster|row|line|set|collection|series) of": _bound(">=", 2),
        "(a great |a good )?many|numerous|plentiful|abundant|countless|(a sea|a forest|an abundance|"
        "a multitude|a slew|a host|"
        "a wealth|a mass|a crowd|an army|a great deal|lots|loads|plenty|tons|heaps|masses|oodles|scores|"
        "quite a lot|a (whole )?lot|a ton|"
        "a load|a whole bunch|a (large|great|big|huge) number) of|lots|loads|plenty|a lot": _bound(">=", 6),
        "most|(the|a) (vast |large |great |clear )?(majority|bulk)": _MOST,
        "(a|the) minority": _bound("<", Fraction(1, 2), share=True),
        "(almost|nearly|practically|virtually) (all|every)": _NEARLY_ALL,
        "not (all|every|every single|each)|not every one": _bound("<", 1, share=True),
        "some but not all": Amount(((">", Fraction(0)), ("<", Fraction(1))), share=True),
        f"between ({NUMBER}) and ({NUMBER})|(from )?({NUMBER}) (to|or) ({NUMBER})": lambda text: _between(
            *sorted(_numbers(text))
        ),
    },
    "NUMBER": {
        NUMBER: lambda text: exactly(_number(text)),
        "(a|one) (single|lone|solitary|sole)|single|lone|solitary|sole": exactly(1),
        "(a |one )?(pair|couple|duo)( of)?|twin": exactly(2),
        "(a )?trio( of)?": exactly(3),
        "(a )?quartet( of)?": exactly(4),
        "half a dozen|a half dozen": exactly(6),
        "(a|one) dozen": exactly(12),
        "(one |a )?half": _bound("=", Fraction(1, 2), share=True),
        f"(a|{NUMBER}) (thirds?|quarters?)": lambda text: _bound(
            "=", Fraction((_numbers(text) or [1])[0], 3 if "third" in text else 4), share=True
        ),
        f"({NUMBER}) (%|percent)": lambda text: _bound("=", Fraction(_numbers(text)[0], 100), share=True),
    },
    "BOUND": {
        "at least|(no|not) (less|fewer) than|a minimum of": ">=",
        "at most|(no|not) more than|up to|a maximum of": "<=",
        "more than|over|upwards of|greater than": ">",
        "(less|fewer) than|under": "<",
        "exactly|precisely|a total of|a grand total of": "=",
        "about|around|roughly|approximately": "~",
    },
    "TAIL": {
        r"or (more|over|above)|\+|at (the )?(very )?least|minimum": ">=",
        "or (fewer|less|under)|at (the )?(very )?most|max|maximum|tops": "<=",
    },
    "MORE": {
        "((far|many|way|a lot|lots|much|slightly|even|a few) )?more|a (greater|larger|higher|"
        "bigger) number of": ">",
        "((far|way|a lot|much|slightly) )?(fewer|less)|a (smaller|lower) number of|not as many": "<",
        "(no|not) more": "<=",
        "(no|not) (fewer|less)": ">=",
    },
    "AS_MANY": {
        "(just )?as (many|much)|an (equal|even) (split|mix|share) (of|between)|"
        "(the same|an equal|equal|the exact same) (numbers?|amounts?)( of)?|"
        "equally many": None
    },
    "TIMES": {
        "twice|double": Fraction(2),
        "thrice|triple": Fraction(3),
        f"({NUMBER}) times": lambda text: Fraction(_numbers(text)[0]),
    },
    "TOTALS": {"numbers?|totals?|comes? to|adds? up to|amounts? to": None},
    "BY": {"by": None},
    "NUMBER_OF": {"the (total )?(number|count|amount) of": None},
    "OUTNUMBER": {
        "outnumbers?|outnumbering|exceeds?|(is|are) (more (numerous|common|plentiful)|greater|"
        "larger) than": ">",
        "(is|are) (outnumbered by|(less (numerous|common|plentiful)|fewer( in number)?|less|"
        "rarer) than)": "<",
        "equals?|matches|match|(is|are) (equal( in number)? to|the same as|(just )?as (numerous|"
        "common) as)": "=",
    },
    "MAJORITY": {
        "(is|are) (in )?the majority|dominates?|predominates?|prevails?": ">",
        "(is|are) (in )?the minority|(is|are) outnumbered": "<",
    },
    "EQUAL": {
        "(equal|even|tied|the same) in number|equally (numerous|common)|(evenly|equally) (split|matched|"
        "divided)|"
        "(present )?in equal numbers|tied|equal": None
    },
    "ALIKE": {
        "(of )?(the same|equal) (height|size)|equally (tall|high)": "height",
        "(of )?(the same|one|a single) (colour|color)": "colour",
    },
    "HIGH": {f"(({BLOCK}|{BLOCKS}) )(high|tall|in height)|in height": None},
    "OF_HEIGHT": {"(of |with )?(a )?height( of)?": None},
    "COLOURED": {
        "reds": word("colour", "red"),
        "yellows": word("colour", "yellow"),
    },
    "ADJECTIVE": {
        "red|crimson|scarlet|reddish|ruby|cherry red": word("colour", "red"),
        "yellow|golden|gold|yellowish|lemon( yellow)?": word("colour", "yellow"),
        "(of )?(both|each|either) (colours?|colors?)|both red and yellow": _EITHER_COLOUR,
        _TALL: word("size", "tall"),
        f"({_VERY} )+({_TALL})|huge|sky high|colossal|humongous|immense|mammoth|giant|enormous|gigantic|massive": word(
            "size", "very_tall"
        ),
        f"({_VERY} )*(short|low|small|little|stubby|squat|tiny|stumpy|dumpy|stunted|puny|teeny|mini|"
        "shortish|smallish|modest|wee|low lying)": word("size", "short"),
        "medium( height| sized| size)?": Attribute("size", (frozenset({Height("=", 4)}),)),
        "loose|unstacked|individual|on (its|their) own|by (itself|themselves)": Attribute(
            "size", (frozenset({Height("=", 1)}),)
        ),
        "stacked|stacked up|piled up": Attribute("size", (frozenset({Height(">=", 2)}),)),
        "central|centered|centred": word("place", "middle"),
    },
    "EXTREME": {
        "tallest|highest|biggest|largest|taller|bigger": "tallest",
        "shortest|lowest|smallest|shorter|smaller": "shortest",
        "leftmost|left most|(furthest|farthest)( to the)? left": "leftmost",
        "rightmost|right most|(furthest|farthest)( to the)? right": "rightmost",
    },
    "NOUN": {
        f"{BLOCK}|{BLOCKS}": _noun("block"),
        STACKS: _noun("stack"),
        "ones": Noun("one", plural=True),
        "things?|stuff": Noun("block", plural=True),
    },
    "PRONOUN": {
        "it|itself|that one|this one": "it",
        "they": "they",
        "them": "them",
        "the rest|(the )?others|the remainder": "rest",
        "the former": "former",
        "the latter": "latter",
    },
    "RELATION": {
        "near|near to|nearby|(very |quite )?close (to|by)|next to|beside|alongside|by the side of|"
        "not far from|"
        "in the vicinity of|neighbouring|neighboring|around": "near",
        "touching|adjacent to|(right|directly|immediately|just) (next to|beside|alongside)|"
        "(right )?up against": "touching",
        "(far|away|far away|well away) from|nowhere near": "far",
        "(in )?between": "between",
        "(on|to) (either|each|both) sides? of": "flanking",
        "((on|to) the )?left of": "left_of",
        "((on|to) the )?right of": "right_of",
        "(much |even )?(taller|higher|bigger|larger) than|(towering|looms?|looming|rises?|rising) (over|above)|"
        "dwarfs?|dwarfing|overshadows?|overshadowing": "taller_than",
        "(much |even )?(shorter|lower|smaller) than": "shorter_than",
        "(just )?as (tall|high) as|the same (height|size) as": "as_tall_as",
    },
    "MUTUAL": {"each other|one another": None},
    "AT": {f"{IN} ({p})( of {_TABLE})?": place for p, place in _places().items()}
    | {
        f"{IN} {_TABLE}|on top of {_TABLE}|all over {_TABLE}|on it|on them|in it|in play|in view|"
        "on display|on show|around the table|across the board|in sum|all together|combined|"
        "to speak of|overall|in total|total|in all|altogether|all told|"
        "(all )?in all|anywhere|somewhere|present|in sight|visible|to be (seen|found)|on the whole|here|"
        f"(scattered|spread|dotted|strewn)( about| around| out)?( {_TABLE})?": _EVERYWHERE,
        "(near|close to|by|next to) (the|an) (edges?|ends?)( of the table)?": word("place", "near_edge"),
        "(near|close to) the (middle|center|centre)( of the table)?": word("place", "middle"),
        "(near|close to|by|next to) the left( side)?( of the table)?": word("place", "left"),
        "(near|close to|by|next to) the left (edge|end)( of the table)?": word("place", "left", "near_edge"),
        "(near|close to|by|next to) the right( side)?( of the table)?": word("place", "right"),
        "(near|close to|by|next to) the right (edge|end)( of the table)?": word(
            "place", "right", "near_edge"
        ),
        "((just|slightly|a bit|a little) )?((on|to) the )?left of (the )?(center|centre|middle)": word(
            "place", "left_half"
        ),
        "((just|slightly|a bit|a little) )?((on|to) the )?right of (the )?(center|centre|middle)": word(
            "place", "right_half"
        ),
        "dead (center|centre)|(smack|bang)( dab| bang)? in the middle": word("place", "center"),
    },
    "ELSEWHERE": {"elsewhere|(everywhere|anywhere|somewhere) else": None},
    "REGION": {f"({p})( of {_TABLE})?": place for p, place in _places().items()} | {_TABLE: _EVERYWHERE},
    "PARTICIPLE": {
        "sitting|standing|resting|lying|perched|placed|located|situated|positioned|parked|balanced|balancing|"
        "teetering|found|seen|set( up| out| down)?|arranged|lined up|clustered|grouped|gathered|huddled|"
        "bunched( up)?|crowded|tucked( away)?|concentrated|piled|put|built|planted|nestled|stationed|rising|"
        "looming|hanging|laid( out)?|heaped( up)?|packed|squeezed|crammed|kept|poised|waiting|spotted|stuck|"
        "(lying|sitting|standing|hanging) (around|about|out)|wobbling|swaying|leaning|hovering|lurking|"
        "running|perching|displayed|shown|dropped|stood|lumped|"
        "pushed|shoved|erected|assembled|propped( up)?|dumped|hiding|sprinkled|massed|collected": None
    },
    "": {
        "also|too|as well|actually|really|currently|now|still|even|simply|quite|fairly|rather|pretty|"
        "somewhat|"
        "at all|whatsoever|in fact|indeed|basically|honestly|well|okay|ok|so|oh|um|uh|please|again|either|"
        "quietly|happily|nicely|tidy|sturdy|slender|skinny|thin|lonely|plain|simple|whole|entire|usual|"
        "(as )?far as (i|you) can (see|tell)|it is true that|note that|notice that|(i|you) (know|notice|"
        "see) that|"
        "believe it or not|interestingly|oddly|curiously|strangely|surprisingly|sadly|obviously|apparently|"
        "frankly|anyway|hey|yes|yeah|take a look( and)?|at a glance|at the moment|right now|today|by far|"
        "by comparison|in contrast|instead|truly|absolutely|literally|strictly|"
        "evenly|slightly|greatly|significantly|considerably|vastly|substantially|heavily|easily|marginally|"
        "what (i|we|you) (have|see|have got)( here)? is that|dangerously|perilously|comfortably|safely|"
        "firmly|squarely|snugly|tightly|randomly|sloppily|haphazardly|"
        "certainly|evidently|notably|noticeably|visibly|presently|essentially|relatively|reasonably|kinda|kind of|"
        "sort of|for sure|of course|to be (exact|precise|clear|honest)|in short|in other words|if i look closely|"
        "right here|alright|all right|hmm|lol|btw|fyi|look|listen|let me see|i believe|i guess|i reckon|i would say|"
        "it appears( that)?|from what i (can )?see|from here|as it (stands|happens)|at first( glance)?|"
        "to start( with)?|"
        "firstly|secondly|first off|similarly|lovely|cute|beautiful|impressive|proud|shiny|colorful|"
        "colourful|vivid|vibrant|narrow|slim|unstable|shaky|rickety|precarious|stable|steady|upright|vertical|"
        "freestanding|free standing|identical|matching|"
        "neatly|precariously|carefully|proudly|together|separate|"
        "different|distinct|wooden|toy|plastic|bright|nice|neat|wobbly|colored|coloured|in colour|in color|"
        "in addition|additionally|finally|lastly|furthermore|moreover|on top of that|clearly|definitely|"
        "as (you|i) can see|it (looks|seems) like|it turns out( that)?|i think|by contrast|on the other hand|"
        f"(if you )?(count|counting|add|adding|tally|tallying) (them|it|all things)( all)?( up)?( and)?|"
        f"(looking|look|if you look) at {_TABLE}( and)?": None
    },
}
