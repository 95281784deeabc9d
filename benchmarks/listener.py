"""How well a listener reads messages, judged by the games that they are about.

python benchmarks/listener.py GAMES MESSAGES [--pattern '*_[5-9].txt'] [--lm MODEL]

GAMES holds a folder for each game, and MESSAGES holds files named GAME_N.txt. The label is what is true of the
game, so a listener loses credit wherever the writer is silent or wrong.
"""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from ppl.models.options import Lm, LmDtype, load_language_model
from ppl.models.vgdl import load_game
from ppl.models.vgdl.language.claims import FACTS, Claim, claims_of, colors_of
from ppl.models.vgdl.language.listener import listener_for
from ppl.models.vgdl.language.naming import meanings, name_of
from ppl.models.vgdl.language.reading import read_advice_file
from ppl.models.vgdl.language.words import words_of
from ppl.models.vgdl.syntax.game import AVATARS, Effect, Rule


def auc(scores, labels):
    """The chance that a true fact outscores a false one. Ties count half."""
    return float(np.mean(np.sign(scores[labels, None] - scores[~labels]) + 1) / 2)


def scored_colors(game, message=None):
    """The game's colours, or those that the message names, less the player's and the walls."""
    colors = colors_of(game)
    scored = [color for color in colors[1:] if color not in (t.color for t in game.types if t.name == "wall")]
    if message is None:
        return scored
    names = words_of(message, [name_of(color) for color in colors]).names
    return [color for color in scored if any(color in meanings(name, colors, names) for name in names)]


def fact_aucs(cases, readings, named_only):
    scores, labels = [], []
    for (game, message), reading in zip(cases, readings, strict=True):
        truths = claims_of(game)
        for color in scored_colors(game, message if named_only else None):
            scores.append([reading.facts[color][fact] for fact in FACTS])
            labels.append([Claim(fact, (color,)) in truths for fact in FACTS])
    columns = zip(FACTS, np.array(scores).T, np.array(labels).T, strict=True)
    return {fact: auc(score, label) for fact, score, label in columns if 0 < label.sum() < len(label)}


def with_danger_reversed(game, color):
    """The same game, but that this colour kills the player if it did not, and does not if it did."""
    you = next(sprite.name for sprite in game.types if sprite.cls in AVATARS)
    other = next(sprite.name for sprite in game.types if sprite.color == color)
    rules = [rule for rule in game.rules if {rule.actor, rule.partner} != {you, other}]
    rules += [Rule(you, other, Effect.killSprite)] * (Claim("kills", (color,)) not in claims_of(game))
    return replace(game, rules=tuple(rules))


def print_speaker_ranking(listener, cases):
    leads = []
    for game, message in cases:
        rivals = [with_danger_reversed(game, color) for color in scored_colors(game, message)]
        true, *others = listener.log_likelihood(message, [game, *rivals])
        leads += [true - other for other in others]
    print(
        f"speaker likelihood: the true rules win {np.mean(np.array(leads) > 0):.2f} of {len(leads)} comparisons"
    )


def main(games: Path, messages: Path, pattern: str = "*.txt", lm: Lm = None, lm_dtype: LmDtype = None):
    paths = sorted(messages.glob(pattern))
    if not paths:
        raise typer.BadParameter(f"no file in {messages} matches {pattern}")
    cases = [(load_game(games / path.stem.rpartition("_")[0]), read_advice_file(path)) for path in paths]
    listener = listener_for(load_language_model(lm, lm_dtype, None))
    readings, seconds = [], []
    for game, message in cases:
        start = time.process_time()
        readings.append(listener.read(message, colors_of(game)))
        seconds.append(time.process_time() - start)
    print(
        f"{len(cases)} messages; CPU ms for each: mean {np.mean(seconds) * 1e3:.1f}, most {max(seconds) * 1e3:.1f}"
    )
    for title, named_only in (("named colours", True), ("all colours", False)):
        aucs = fact_aucs(cases, readings, named_only)
        each = ", ".join(f"{fact} {value:.2f}" for fact, value in aucs.items())
        print(f"AUC, {title}: mean {np.mean(list(aucs.values())):.3f} ({each})")
    made, true = Counter(), Counter()
    for (game, _), reading in zip(cases, readings, strict=True):
        made.update(claim.predicate for claim in reading.claims)
        true.update(claim.predicate for claim in reading.claims.keys() & claims_of(game))
    each = ", ".join(f"{predicate} {true[predicate]}/{count}" for predicate, count in made.most_common())
    print(f"precision: {true.total() / max(made.total(), 1):.3f} of {made.total()} claims ({each})")
    if lm:
        print_speaker_ranking(listener, cases)


if __name__ == "__main__":
    typer.run(main)
