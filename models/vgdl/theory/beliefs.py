"""Posterior probabilities of rules, from the particles."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ..engine.traits import traits_of_rule, traits_of_type
from ..rules.classes import IMMOVABLE
from ..rules.effects import KILL_SPRITE, STEP_BACK
from ..syntax.game import EDGE, Ending, Game, Rule, SpriteType
from .english import describe
from .theorist import DRAWS, Theorist

Line = SpriteType | Rule | Ending
DOUBTFUL, NOTABLE = 0.8, 0.1  # a statement below the first is shown with a rival that reaches the second


class Belief(NamedTuple):
    """A line of the best theory. The probability is of its gist: of a Missile, say, whatever its speed."""

    text: str
    probability: float
    line: Line
    hearsay: bool = False  # it rests on advice alone
    rival: tuple[str, float] | None = (
        None  # the likeliest other account of the same thing, and its probability
    )


@dataclass(frozen=True)
class Beliefs:
    """What a learner has concluded. Types are named after their colours, in lower case."""

    game: Game  # the best theory
    statements: tuple[Belief, ...]
    untested: tuple[str, ...]  # colours that the player has never touched, and has learned no rule for
    samples: tuple[
        tuple[float, Game], ...
    ]  # weighted particles, with no rules for pairs that never came close
    touched: frozenset[tuple[str, str]] = frozenset()  # the pairs that play has tested, both ways round


def gist(line: Line, game: Game) -> Line:
    if isinstance(line, Ending):
        return replace(line, types=tuple(sorted(line.types)), limit=line.limit * bool(line.types))
    if isinstance(line, Rule):
        traits = traits_of_rule(game, line)
        if traits.goes_back and traits.turns and not traits_of_type(game, line.actor).flies:
            return gist(replace(line, effect=STEP_BACK.name), game)  # it has no course to reverse
        two_sided = (
            traits.blocks_partner or traits.pushes_partner or (traits.only_removes and traits.removes_partner)
        )
        mutual = two_sided and line.partner != EDGE
        actor, partner = sorted((line.actor, line.partner)) if mutual else (line.actor, line.partner)
        return Rule(actor, partner, line.effect, line.product, line.resource)
    cls = game.class_of(line.name)
    if cls.move or cls.act:
        return SpriteType(line.name, line.cls, line.color, stype=line.stype, fleeing=line.fleeing)
    return SpriteType(line.name, IMMOVABLE.name, line.color)


def _lines(game: Game) -> list[Line]:
    return [*game.types, *game.rules, *game.endings]


def _implied(game: Game) -> set[Line]:
    """The gists that a game bears out: whatever never moves itself stays still, and to remove both removes each."""
    stills = [
        SpriteType(t.name, IMMOVABLE.name, t.color) for t in game.types if not game.class_of(t.name).move
    ]
    mutual = [r for r in game.rules if (t := traits_of_rule(game, r)).only_removes and t.removes_partner]
    halves = [Rule(a, b, KILL_SPRITE.name) for r in mutual for a, b in permutations((r.actor, r.partner))]
    return {*(gist(line, game) for line in _lines(game)), *stills, *halves}


def support_of(samples: Iterable[tuple[float, Game]]) -> Counter[Line]:
    """The probability of each gist."""
    support: Counter[Line] = Counter()
    for weight, game in samples:
        support.update(dict.fromkeys(_implied(game), weight))  # type: ignore[arg-type]
    return support


def beliefs_of(theorist: Theorist, rounds: int = DRAWS) -> Beliefs:
    weights, theories = theorist.draw(rounds)
    known = theorist.known
    games = [theorist.game_of(theory, known) for theory in theories]
    return summarise(theorist, tuple(zip(weights.tolist(), games, strict=True)))


def _subject(line: Line, game: Game) -> Hashable:
    """Lines with one subject are rival accounts of the same thing."""
    if isinstance(line, Ending):
        return line.win, not line.types, line.types == game.avatars
    return frozenset((line.actor, line.partner)) if isinstance(line, Rule) else line.name


def _with_majority(game: Game, support: Counter[Line], wordings: dict[Line, Counter[Line]]) -> Game:
    """Adds what most samples agree on, though they differ so in its details that no one theory stands out."""
    covered = {_subject(line, game) for line in _lines(game)}
    agreed = [
        wordings[short].most_common(1)[0][0]
        for short, share in support.items()
        if share > 0.5 and not isinstance(short, SpriteType) and _subject(short, game) not in covered
    ]
    rules = [
        r
        for r in agreed
        if isinstance(r, Rule)
        and r.resource in (None, *game.resources)
        and not game.vocabulary.effects[r.effect].partner_class
    ]
    # A time limit is no use without its length.
    endings = [
        line for line in agreed if isinstance(line, Ending) and line.types and line not in game.endings
    ]
    return replace(game, rules=(*game.rules, *rules), endings=(*game.endings, *endings))


def summarise(theorist: Theorist, samples: tuple[tuple[float, Game], ...]) -> Beliefs:
    tracker, support = theorist.tracker, support_of(samples)
    wordings: dict[Line, Counter[Line]] = defaultdict(Counter)
    for weight, game in samples:
        for line in _lines(game):
            wordings[gist(line, game)][line] += weight  # type: ignore[assignment]
    best, shown = _with_majority(theorist.game_of(theorist.best), support, wordings), theorist.game
    stated = {gist(line, best) for line in _lines(best)}

    def belief(line: Line) -> Belief:
        probability, rival = min(support[gist(line, best)], 1.0), None
        others = [s for s in wordings if _subject(s, best) == _subject(line, best) and s not in stated]
        if (
            probability < DOUBTFUL
            and others
            and support[short := max(others, key=support.__getitem__)] >= NOTABLE
        ):
            wording = wordings[short].most_common(1)[0][0]
            game = next(game for _, game in samples if wording in _lines(game))
            rival = describe(wording, game), support[short]
        is_told = bool(theorist.evidence) and _subject(line, best) not in {
            _subject(s, shown) for s in _lines(shown)
        }
        return Belief(describe(line, best), probability, line, is_told, rival)

    names = {sprite.color: sprite.name for sprite in reversed(best.types)}
    lines = [
        line for line in _lines(best) if not isinstance(line, SpriteType) or line.color in tracker.colors
    ]
    player = names[tracker.colors[0]]
    ruled = {
        name
        for rule in shown.rules
        if player in (rule.actor, rule.partner)
        for name in (rule.actor, rule.partner)
    }
    untested = [
        names[color]
        for kind, color in enumerate(tracker.colors)
        if not (theorist.tallies.tested[0, kind] or tracker.controlled[kind] or tracker.is_shot[kind])
    ]
    touched = {
        (names[tracker.colors[a]], names[tracker.colors[b]]) for a, b in np.argwhere(theorist.tallies.tested)
    }
    return Beliefs(
        best,
        tuple(map(belief, lines)),
        tuple(name for name in untested if name not in ruled),
        samples,
        frozenset(touched),
    )
