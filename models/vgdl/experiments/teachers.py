"""Made-up teachers for the trust experiment."""

from dataclasses import replace
from random import Random

from ..language.claims import Claim, claims_of
from ..language.speaking.writer import write_advice
from ..syntax.folder import bundled_games, load_game
from ..syntax.game import Game

_SHUFFLES = 30


def right_advice(game: Game, seed: int) -> str:
    return write_advice(game, seed=seed)


def wrong_advice(game: Game, seed: int) -> str:
    return write_advice(muddled(game, Random(seed)), seed=seed)


def irrelevant_advice(game: Game, seed: int) -> str:
    """True advice about one of the other bundled games."""
    others = [name for name in bundled_games() if name != game.name]
    return write_advice(load_game(others[seed % len(others)]), seed=seed)


def _recolored(game: Game, swap: dict[str, str]) -> Game:
    types = tuple(replace(sprite, color=swap.get(sprite.color, sprite.color)) for sprite in game.types)
    return replace(game, types=types, by_level=tuple(_recolored(rules, swap) for rules in game.by_level))


def muddled(game: Game, rng: Random) -> Game:
    """The game with its colours swapped so as to mislead most: at worst, what kills is what must be touched."""
    truths = set(claims_of(game))
    kept = {claim.colors[0] for claim in truths if claim.predicate in ("player", "bullet", "blocks")}
    colors = [color for color in game.colors if color not in kept]

    def shuffled() -> Game:
        swap = dict(zip(colors, rng.sample(colors, len(colors)), strict=True))
        return _recolored(game, swap)

    def harm(other: Game) -> int:
        lies = [claim for claim in claims_of(other) if claim not in truths]
        lures = sum(claim.predicate == "win" and Claim("kills", claim.colors) in truths for claim in lies)
        return lures + sum(claim.predicate in ("kills", "win", "protect") for claim in lies)

    return max((shuffled() for _ in range(_SHUFFLES)), key=harm)
