"""What the agent makes of claims that play has not tested yet."""

import functools
from typing import NamedTuple

import numpy as np

from ..language.claims import Claim
from ..language.listening.assumptions import assume
from ..language.listening.truth import YOU, contact_of
from ..perception.tracker import Tracker
from ..syntax.game import Game

CREDIBLE = 0.35
# Lives lost on one level with the avatar unhurt, before claims are no longer assumed, and before a warning
# about a mover is put to the test, which costs another life if it is true.
SETBACKS_TO_DOUBT, SETBACKS_TO_DEFY = 2, 3
# Plans count on these. Other claims only say which experiments come first, which risks less if they are wrong.
ASSUMED = ("kills", "shields", "shot", "destroys", "becomes", "win", "protect", "survive")
_INVITATIONS = {"win": 0.8, "safe": 0.5} | dict.fromkeys(
    ("collect", "changes", "resource", "teleport", "push", "shot", "push_into", "destroys", "carries"), 1.0
)


class Recommendations(NamedTuple):
    """Arrays follow the tracker's colours, with a spare place at the end."""

    assumed: frozenset[Claim]
    warned: np.ndarray
    harmless: np.ndarray
    commended: np.ndarray  # [kind, kind]: how strongly a contact is recommended
    defiant: bool  # warnings about movers are no longer heeded

    def applied_to(self, game: Game) -> Game:
        return _assume(game, self.assumed) if self.assumed else game


_assume = functools.lru_cache(maxsize=4)(assume)


def recommendations_from(
    hearsay: dict[Claim, float], tracker: Tracker, doubting: bool, setbacks: int
) -> Recommendations:
    """An agent that is `doubting` assumes nothing, but still tries what it was warned of last."""
    size = len(tracker.colors) + 1
    warned, harmless, commended = np.zeros(size, bool), np.zeros(size, bool), np.zeros((size, size))
    credible = {claim: credence for claim, credence in hearsay.items() if credence > CREDIBLE}
    for claim, credence in credible.items():
        kinds = [tracker.colors.index(color) for color in claim.colors]
        if claim.predicate in ("kills", "shields"):
            warned[kinds[-1]] = True
        if claim.predicate in (*_INVITATIONS, "shields"):
            pair = (YOU, kinds[0]) if claim.predicate in ("win", "shields") else contact_of(claim, tracker)
            for a, b in (pair, pair[::-1]) if pair else ():
                commended[a, b] = max(commended[a, b], credence * _INVITATIONS.get(claim.predicate, 1.0))
        if (
            claim.predicate == "becomes"
        ):  # people often leave out what does it, and a touch is the first thing to try
            commended[YOU, kinds[0]] = commended[kinds[0], YOU] = max(commended[YOU, kinds[0]], credence / 2)
        # Whoever says what a mover is for, or what it is after, would have said if it kills.
        harmless[kinds[:1]] |= claim.predicate in ("safe", "shot", "destroys", "chases")
    harmless &= ~warned
    commended[YOU, warned] = commended[warned, YOU] = 0
    # That something else is needed to clear a colour suggests that the player had better not touch it.
    for kind in (
        tracker.colors.index(claim.colors[1]) for claim in credible if claim.predicate == "destroys"
    ):
        warned[kind] |= not commended[YOU, kind] and not tracker.stride[kind]
    assumed = frozenset(claim for claim in credible if claim.predicate in ASSUMED and not doubting)
    return Recommendations(assumed, warned, harmless, commended, defiant=setbacks >= SETBACKS_TO_DEFY)
