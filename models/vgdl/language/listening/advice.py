"""Advice as evidence: what each message claims about the colours seen so far, in the form that SMC reads."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ppl.errors import InputError

from ...theory.assertions import MAX_TEACHERS, Assertion, prior_probability
from ...theory.speech import Speaker
from ...theory.theorist import Theorist
from ..claims import Claim
from .listener import built_in_listener
from .reading import Listener, Reading, check_length
from .truth import is_tested, pattern_of

if TYPE_CHECKING:
    from ppl.lm import LanguageModel


def listener_for(model: "LanguageModel | None") -> Listener:
    if model is None:
        return built_in_listener()
    from .lm_listener import LanguageModelListener

    return LanguageModelListener(model)


@dataclass(frozen=True)
class Advice:
    """Messages, one from each teacher. With `lm` they are read by that model, as in the paper."""

    messages: Sequence[str] = ()
    lm: "LanguageModel | None" = None
    likelihood: bool = True  # whether they count as evidence
    proposals: bool = True  # whether they suggest rules to try

    def __post_init__(self) -> None:
        messages = (self.messages,) if isinstance(self.messages, str) else tuple(self.messages)
        object.__setattr__(self, "messages", messages)
        if len(messages) > MAX_TEACHERS:
            raise InputError(f"there are {len(messages)} messages; the limit is {MAX_TEACHERS}")
        for number, message in enumerate(messages, 1):
            check_length(message, f"message {number}")


class HeardAdvice:
    """Reads the messages again whenever a new colour appears or starts to move."""

    def __init__(self, advice: Advice) -> None:
        self.advice, self.listener = advice, listener_for(advice.lm)
        self.readings: list[Reading] = []
        self.claims: list[dict[Claim, float]] = []
        self.tested: frozenset[Claim] = frozenset()
        self._context: Hashable = None
        self.speaker: Speaker | None = None
        spoken = tuple(" ".join(text.split()) for text in advice.messages if text.strip())
        if advice.lm and advice.likelihood and spoken:
            from ..prompts import prompt_for_message

            self.speaker = Speaker(advice.lm, prompt_for_message, spoken)

    def refresh(self, theorist: Theorist) -> None:
        colors = tuple(theorist.tracker.colors)
        # Whoever speaks of "the moving ones" does not mean the player's own shots.
        movers = (theorist.tallies.own_moves > 0) & ~theorist.tracker.is_shot
        moving = tuple(color for kind, color in enumerate(colors) if kind and movers[kind])
        if (colors, moving) != self._context:
            self._context = colors, moving
            self.readings = [self.listener.read(text, colors, moving) for text in self.advice.messages]
            self.claims = [reading.claims for reading in self.readings]
        for claims in self.claims:
            self.tested |= {c for c in claims.keys() - self.tested if is_tested(c, claims, theorist)}

    def by_claim(self, theorist: Theorist) -> dict[tuple[int, Claim], Assertion]:
        """Each teacher's claims that a theory can bear out."""
        return {
            (teacher, claim): Assertion(teacher, pattern, confidence)
            for teacher, claims in enumerate(self.claims)
            for claim, confidence in claims.items()
            if (pattern := pattern_of(claim, theorist.tracker, theorist.space, theorist.capacity))
            if 0 < prior_probability(theorist.tables, pattern) < 1
        }

    def assertions(self, theorist: Theorist) -> tuple[list[Assertion], list[Assertion]]:
        """Those to score theories by, and those to propose from."""
        self.refresh(theorist)
        heard = list(self.by_claim(theorist).values())
        return heard * self.advice.likelihood, heard * self.advice.proposals
