"""Writing advice from a game's rules, or from what a learner believes of them."""

import re
from collections import Counter
from collections.abc import Collection
from random import Random
from typing import TYPE_CHECKING

from ...engine.traits import traits_of_type
from ...syntax.game import EDGE, Game, SpriteType
from ...theory.beliefs import Beliefs
from ..claims import MAX_LENGTH, Claim, claims_of, in_order
from .wording import Sentence, careful_sentences, listed

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

SURE, LIKELY = 0.85, 0.6  # the posterior probability at which a claim is stated, and at which it is hedged
SHORT = 700  # characters, past which only what decides winning and losing is added
_VITAL = ("player", "bullet", "shoots", "survive", "win", "protect", "shields", "opens", "kills", "crushes")
_TOOLS = ("push_into", "leads", "teleport", "shot", "changes", "shoves", "push", "resource", "carries")
_BACKGROUND = ("destroys", "becomes", "collect", "hunts", "spawns", "safe")
_MECHANICS = {
    "opens": "You need to hold enough {0} to open {1}.",
    "carries": "You can ride on {0}.",
    "crushes": "{0} crushes you if it falls on you.",
    "breeds": "{0} multiplies when it touches {1}.",
    "wraps": "{0} wraps around the edge.",
}


def write_advice(source: Beliefs | Game, *, seed: int = 0, model: "LanguageModel | None" = None) -> str:
    """A message for the next player: controls, how to win, dangers and tools.

    The built-in speaker says only what is true of a `Game`, or probable under `Beliefs`. A `model` is told the
    same and may say anything.
    """
    return pass_on(source, {}, seed, model)


def pass_on(
    source: Beliefs | Game, hearsay: dict[Claim, float], seed: int, model: "LanguageModel | None"
) -> str:
    """The same, with the tools that the writer was told of and had no need to try."""
    game = source if isinstance(source, Game) else source.game
    support = dict.fromkeys(claims_of(game), 1.0) if isinstance(source, Game) else _supported(source)
    relayed = [c for c in in_order(hearsay) if c.predicate in _TOOLS and hearsay[c] >= LIKELY]
    support = dict.fromkeys(relayed, LIKELY) | support
    if model is not None:
        from ..prompts import speaker_prompt

        prompt = speaker_prompt(_worth_saying(support))
        sampled = " ".join(model.sample(prompt, seed, temperature=0.5, max_tokens=120).split())[:MAX_LENGTH]
        return re.sub(r"(?<=[.!?]) [^.!?]+$", "", sampled)  # less any sentence that the token limit cut off
    sentences = _sentences(game, support, Random(seed))
    if isinstance(source, Beliefs):
        sentences += _admissions(source, support)
    message = ""
    for text, claims in sentences:
        vital = not claims or any(claim.predicate in _VITAL for claim in claims)
        if len(message) + len(text) < (MAX_LENGTH if vital else SHORT):
            message += f" {text}"
    return message.strip()


def _supported(beliefs: Beliefs) -> dict[Claim, float]:
    """The claims of the best theory, which pruning has cleared of prior noise, that the particles share."""
    shares: Counter[Claim] = Counter()
    for weight, game in beliefs.samples:
        shares.update(dict.fromkeys(claims_of(game), weight))  # type: ignore[arg-type]
    seen = {belief.line.color for belief in beliefs.statements if isinstance(belief.line, SpriteType)}
    # A rule about the player may rest on hearsay, so it does not show that a colour has been touched.
    players = set(beliefs.game.avatars)
    pairs = [{rule.actor, rule.partner} - {EDGE} for rule in beliefs.game.rules]
    doubtful = set(beliefs.untested).union(*(pair for pair in pairs if pair & players))
    unknown = {Claim("safe", (beliefs.game[name].color,)) for name in doubtful}
    return {
        claim: shares[claim]
        for claim in claims_of(beliefs.game)
        if shares[claim] >= LIKELY and seen.issuperset(claim.colors) and claim not in unknown
    }


def _worth_saying(known: Collection[Claim]) -> list[Claim]:
    """What helps a player, the most important first."""

    def having(*predicates: str) -> set[str]:
        return {claim.colors[0] for claim in known if claim.predicate in predicates}

    def helps(predicate: str, colors: tuple[str, ...]) -> bool:
        match predicate:
            case "destroys":
                return colors[0] not in having("blocks") and colors[1] in having("kills", "win", "protect")
            case "becomes":
                return colors[0] in having("shot", "changes", "push", "protect")
            case "collect":
                return colors[0] not in having("kills")
            case "spawns":
                return colors[1] in having("kills", "win")
            case "safe":  # worth saying only of what looks like a threat and has no other part
                return colors[0] in having("moves") - having("win", "protect", "collect", "push", "changes")
        return True

    return [
        claim
        for name in (*_VITAL, *_TOOLS, *_BACKGROUND)
        for claim in known
        if claim.predicate == name and helps(*claim)
    ]


def _sentences(game: Game, support: dict[Claim, float], rng: Random) -> list[Sentence]:
    wanted, sure = _worth_saying(support), [claim for claim in support if support[claim] >= SURE]
    stated = careful_sentences([claim for claim in wanted if claim in sure], sure, rng)
    hedged = careful_sentences([claim for claim in wanted if claim not in sure], list(support), rng)
    hedged = [Sentence(f"Not sure, but {text[0].lower()}{text[1:]}", claims) for text, claims in hedged]
    player = game[game.avatars[0]] if game.avatars else None
    if player and stated and stated[0].claims == {Claim("player", (player.color,))}:
        keys = "arrow" if traits_of_type(game, player.name).climbs else "left and right arrow"
        stated[0] = stated[0]._replace(text=f"{stated[0].text[:-1]}, and move with the {keys} keys.")
    plain = [
        Sentence(_MECHANICS[claim.predicate].format(*claim.colors).capitalize(), frozenset([claim]))
        for claim in sure
        if claim.predicate in _MECHANICS
    ]
    return stated + plain + hedged


def _admissions(beliefs: Beliefs, support: Collection[Claim]) -> list[Sentence]:
    """What the writer does not know, so that silence is not taken for safety."""
    texts = []
    if not any(claim.predicate in ("win", "survive") for claim in support):
        texts.append("I am not sure how to win.")
    if beliefs.untested:
        texts.append(
            f"I never touched {listed([beliefs.game[name].color.lower() for name in beliefs.untested], 'or')}."
        )
    return [Sentence(text, frozenset()) for text in texts]
