"""The built-in speaker: a generative function from a game's rules to a message."""

from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
import numpyro.distributions as dist

from ppl import call, gen, sample

from ...syntax.game import Game
from ..claims import Claim, claims_of
from .talk import loose_sentences
from .wording import Sentence, careful_sentences

# How readily a person brings up a claim, beside 1 for dangers and goals.
_SALIENCE = {"safe": 0.12, "blocks": 0.15, "moves": 0.2, "bullet": 0.4, "player": 0.6, "chases": 0.4}


def salience(claims: Sequence[Claim]) -> np.ndarray:
    return np.array([_SALIENCE.get(claim.predicate, 1.0) for claim in claims], np.float32)


@gen
def intent(salience: Any) -> tuple[Any, Any]:
    """Which claims to bring up, and a seed for their wording. It holds no text, so it can be compiled."""
    talkative = sample("talkative", dist.Uniform(0.15, 0.9))
    return (
        sample("mentioned", dist.Bernoulli(talkative * salience)),
        sample("wording", dist.DiscreteUniform(0, 2**24)),
    )


def utter(claims: Sequence[Claim], mentioned: Any, wording: Any, careful: bool) -> list[Sentence]:
    wanted = [claim for claim, flag in zip(claims, np.asarray(mentioned), strict=False) if flag]
    return (careful_sentences if careful else loose_sentences)(wanted, claims, Random(int(wording)))


@gen
def speaker(game: Game, careful: bool = False) -> str:
    """Says some of what is true of a game: as loosely as people do, or else in `careful` English."""
    claims = claims_of(game)
    mentioned, wording = call("intent", intent, salience(claims))
    sentences = utter(claims, mentioned, wording, careful)
    return " ".join(sentence.text for sentence in sentences)
