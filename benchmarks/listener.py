"""How well a listener reads advice, judged by the games that it is about or by labels.

python benchmarks/listener.py messages GAMES MESSAGES [--pattern '*_[5-9].txt'] [--lm MODEL]
python benchmarks/listener.py labelled FILE.tsv [--lm MODEL]

GAMES holds a folder for each game, and MESSAGES holds files named GAME_N.txt. The label is what is true of the
game, so a listener loses credit wherever the writer is silent or wrong.

A row of FILE.tsv has up to four cells: a message, with \\n for a line break; the claims that it makes; further
claims that a fair reading may find; and claims that it denies or leaves open. Claims are written as
`kills red; push_into green orange`. Lines that start with # are skipped.
"""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from ppl.files import read_text
from ppl.models.options import Lm, LmDtype, LmServer, load_language_model
from ppl.models.vgdl import load_game
from ppl.models.vgdl.language.claims import (
    BINARY,
    FACTS,
    GENERAL,
    OPPOSITES,
    UNARY,
    Claim,
    claims_of,
    colors_of,
)
from ppl.models.vgdl.language.listening.advice import listener_for
from ppl.models.vgdl.language.listening.naming import meanings, name_of
from ppl.models.vgdl.language.listening.reading import read_advice_file
from ppl.models.vgdl.language.listening.words import words_of
from ppl.models.vgdl.syntax.colors import PALETTE
from ppl.models.vgdl.syntax.game import Rule

PLAYER = "DARKBLUE"  # in labelled messages that claim no other
app = typer.Typer()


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


def fact_tables(cases, readings, named_only):
    """The probability of each fact about each colour, and whether it is true."""
    scores, labels = [], []
    for (game, message), reading in zip(cases, readings, strict=True):
        truths = claims_of(game)
        for color in scored_colors(game, message if named_only else None):
            scores.append([reading.facts[color][fact] for fact in FACTS])
            labels.append([Claim(fact, (color,)) in truths for fact in FACTS])
    return np.array(scores), np.array(labels)


def fact_aucs(scores, labels):
    columns = zip(FACTS, scores.T, labels.T, strict=True)
    return {fact: auc(score, label) for fact, score, label in columns if 0 < label.sum() < len(label)}


def with_danger_reversed(game, color):
    """The same game, but that this colour kills the player if it did not, and does not if it did."""
    you = game.avatars[0]
    other = next(sprite.name for sprite in game.types if sprite.color == color)
    rules = [rule for rule in game.rules if {rule.actor, rule.partner} != {you, other}]
    rules += [Rule(you, other, "killSprite")] * (Claim("kills", (color,)) not in claims_of(game))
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


@app.command()
def messages(
    games: Path,
    folder: Path,
    pattern: str = "*.txt",
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_server: LmServer = None,
):
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise typer.BadParameter(f"no file in {folder} matches {pattern}")
    cases = [(load_game(games / path.stem.rpartition("_")[0]), read_advice_file(path)) for path in paths]
    listener = listener_for(load_language_model(lm, lm_dtype, None, lm_server))
    readings, seconds = [], []
    for game, message in cases:
        start = time.process_time()
        readings.append(listener.read(message, colors_of(game)))
        seconds.append(time.process_time() - start)
    print(
        f"{len(cases)} messages; CPU ms for each: mean {np.mean(seconds) * 1e3:.1f}, most {max(seconds) * 1e3:.1f}"
    )
    for title, named_only in (("named colours", True), ("all colours", False)):
        aucs = fact_aucs(*fact_tables(cases, readings, named_only))
        each = ", ".join(f"{fact} {value:.2f}" for fact, value in aucs.items())
        print(f"AUC, {title}: mean {np.mean(list(aucs.values())):.3f} ({each})")
    made, true = Counter(), Counter()
    for (game, _), reading in zip(cases, readings, strict=True):
        made.update(claim.predicate for claim in reading.claims)
        true.update(claim.predicate for claim in reading.claims.keys() & claims_of(game))
    each = ", ".join(f"{predicate} {true[predicate]}/{count}" for predicate, count in made.most_common())
    print(f"precision: {true.total() / max(made.total(), 1):.3f} of {made.total()} claims ({each})")
    scores, labels = fact_tables(cases, readings, named_only=True)
    print(
        f"facts about named colours, at 0.5: {(scores[labels] > 0.5).mean():.3f} of {labels.sum()} true ones found, "
        f"{(scores[~labels] > 0.5).mean():.3f} of {(~labels).sum()} false ones"
    )
    if lm:
        print_speaker_ranking(listener, cases)


class Labelled(NamedTuple):
    message: str
    made: frozenset[Claim] = frozenset()
    fair: frozenset[Claim] = frozenset()
    denied: frozenset[Claim] = frozenset()


def read_labelled(path):
    rows = []
    for number, line in enumerate(read_text(path, max_bytes=10**7).split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            message, *cells = line.rstrip().split("\t")
            labels = [[label.split() for label in cell.split(";") if label.strip()] for cell in cells]
            claims = [
                frozenset(Claim(name, tuple(map(str.upper, rest))) for name, *rest in cell) for cell in labels
            ]
            for name, colors in frozenset().union(*claims):
                if (
                    len(colors) > 2
                    or name not in (GENERAL, UNARY, BINARY)[len(colors)]
                    or {*colors} - {*PALETTE}
                ):
                    raise typer.BadParameter(
                        f"{path}:{number}: {name} {' '.join(colors).lower()} is not a claim"
                    )
            if len(claims) > 3:
                raise typer.BadParameter(f"{path}:{number}: a row has at most four cells")
            rows.append(Labelled(message.replace("\\n", "\n"), *claims))
    return rows


def score_labelled(listener, rows):
    """Counts over all the rows, and a line for each row that was not read exactly."""
    counts, misses = Counter(), []
    for message, made, fair, denied in rows:
        labelled = sorted({color for claim in made | fair | denied for color in claim.colors})
        named = [name.upper() for name in words_of(message).names if name.upper() in PALETTE]
        player = next((claim.colors[0] for claim in made | fair if claim.predicate == "player"), PLAYER)
        colors = list(dict.fromkeys([player, *labelled, *named]))
        reading = listener.read(message, colors)
        heard = set(reading.claims)
        reversals = {Claim(OPPOSITES[name], about) for name, about in made if name in OPPOSITES}
        opposite, false, missed = (
            heard & (denied | reversals) - made - fair,
            heard - made - fair,
            made - heard,
        )
        counts.update(made=len(made), found=len(made & heard), heard=len(heard), false=len(false))
        counts.update(opposite=bool(opposite))
        for fact in {Claim(name, (color,)) for name in FACTS for color in colors[1:]} - (fair - made):
            kind = "true facts" if fact in made else "false facts"
            counts.update({kind: 1, f"{kind} found": reading.facts[fact.colors[0]][fact.predicate] > 0.5})
        faults = {"OPPOSITE": opposite, "false": false - opposite, "missed": missed}
        if shown := [
            f"{kind}: {', '.join(sorted(map(str, claims)))}" for kind, claims in faults.items() if claims
        ]:
            misses.append(f"{message!r}  {'; '.join(shown)}")
    return counts, misses


@app.command()
def labelled(file: Path, lm: Lm = None, lm_dtype: LmDtype = None, lm_server: LmServer = None):
    rows = read_labelled(file)
    counts, misses = score_labelled(listener_for(load_language_model(lm, lm_dtype, None, lm_server)), rows)
    print(*misses, f"{len(rows)} messages, {counts['opposite']} with an opposite reading", sep="\n")
    for title, part, whole in (
        ("labelled claims that were heard", "found", "made"),
        ("heard claims that are false", "false", "heard"),
        ("true facts above 0.5", "true facts found", "true facts"),
        ("false facts above 0.5", "false facts found", "false facts"),
    ):
        print(f"{title}: {counts[part]} of {counts[whole]} ({counts[part] / max(counts[whole], 1):.1%})")


if __name__ == "__main__":
    app()
