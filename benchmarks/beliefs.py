"""Whether a learner's beliefs are right: its predictions of fresh play, and the calibration of its probabilities."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ppl.models.figures import save_figure
from ppl.models.vgdl import Beliefs, Episode, Game, infer
from ppl.models.vgdl.engine.traits import traits_of_rule
from ppl.models.vgdl.perception.events import Frame
from ppl.models.vgdl.perception.journal import Journal
from ppl.models.vgdl.perception.records import Record
from ppl.models.vgdl.perception.tallies import kinds_in
from ppl.models.vgdl.perception.tracker import Transition
from ppl.models.vgdl.syntax.game import EDGE
from ppl.models.vgdl.theory.beliefs import gist, support_of
from ppl.models.vgdl.theory.likelihood import fit
from ppl.models.vgdl.theory.space import Part
from ppl.models.vgdl.theory.theorist import Theorist


def _only_seen_contacts(event: Transition, seen: np.ndarray) -> bool:
    """Whether the frame has a contact, and none of a kind that the theorist never saw."""
    kinds, checks = event.kinds, [seen[pair] for pair in event.overlaps]
    for behind, front in zip([[event.avatar], *event.ahead], event.ahead[:2], strict=False):
        checks += seen[np.ix_(kinds[behind], kinds[front])].ravel().tolist()
    for kind, near in event.records[event.gone][:, [Record.KIND, Record.NEAR]]:
        checks += [(seen[kind] & kinds_in(near)).any()] * bool(near)
    # A mover that stays put may have been stopped by any of its neighbours.
    stalled = event.records[
        event.active[~(event.moved | event.gone)[event.active] & (event.active != event.avatar)]
    ]
    hidden = [seen[kind][kinds_in(near)].all() for kind, near in stalled[:, [Record.KIND, Record.NEAR]]]
    return bool(checks) and all(checks) and all(hidden)


def predictions(theorist: Theorist, episodes: Iterable[Episode]) -> tuple[int, int]:
    """Of the frames with a contact in fresh play, how many the best theory can produce exactly, and their number."""
    known, capacity = len(theorist.tracker.colors), theorist.capacity
    seen = theorist.tallies.tested > 0
    seen[:capacity, :capacity] |= theorist.shown.rules[:, :capacity, :, Part.EFFECT].any(-1)
    seen |= seen.T
    witness, right, frames = (
        copy.deepcopy(
            theorist.witness,
            {
                id(theorist.space.vocabulary): theorist.space.vocabulary,
                id(theorist.tracker.dialect): theorist.tracker.dialect,
            },
        ),
        0,
        0,
    )
    for episode in episodes:
        witness.begin(episode.frames[0], episode.level)
        for action, frame in zip(episode.actions, episode.frames[1:], strict=True):
            event = witness.tracker.advance(action, frame)
            if not event.present >> known and event.kinds.max() < known and _only_seen_contacts(event, seen):
                witness.journal = Journal(witness.vocabulary)
                witness.journal.add(Frame(event, witness.tallies, witness.tracker.stride), episode.level)
                right += not fit(theorist.shown, theorist.known, witness.experience()).exceptions.any()
                frames += 1
    return right, frames


def agreement(episodes: list[Episode], frames: Iterable[int], seeds: int = 5) -> list[tuple[int, str, float]]:
    """After so many frames of one play: each statement of any seed, and the range of its probability over seeds."""
    rows = []
    for count in frames:
        beliefs = [infer(_first(episodes, count), seed=seed) for seed in range(seeds)]
        statements = {gist(b.line, own.game): b.text for own in beliefs for b in own.statements}
        supports = [support_of(own.samples) for own in beliefs]
        rows += [
            (count, text, float(np.ptp([s[line] for s in supports]))) for line, text in statements.items()
        ]
    return rows


def _first(episodes: list[Episode], count: int) -> Iterator[Episode]:
    for episode in episodes:
        if count > 0:
            yield replace(episode, frames=episode.frames[: count + 1], actions=episode.actions[:count])
        count -= len(episode.actions)


def _facts(game: Game) -> Iterator[tuple[str, str, str]]:
    for rule in (gist(rule, game) for rule in game.rules if rule.partner != EDGE):
        actor, partner = game[rule.actor].color, game[rule.partner].color
        if traits_of_rule(game, rule).removes:
            yield "removes", actor, partner
        elif rule.effect in ("stepBack", "bounceForward"):
            yield rule.effect, min(actor, partner), max(actor, partner)


def forecasts(theorist: Theorist, beliefs: Beliefs, game: Game) -> list[tuple[float, bool, bool]]:
    """For each possible rule on colours that came close: its probability, its truth, and whether they touched."""
    colors, true = theorist.tracker.colors, set(_facts(game))
    samples = [(weight, set(_facts(sample))) for weight, sample in beliefs.samples]
    rows = []
    for a, b in np.argwhere(theorist.tallies.met[: len(colors), : len(colors)]):
        for effect in ("removes", "stepBack", "bounceForward") if colors[a] < colors[b] else ("removes",):
            fact = effect, colors[a], colors[b]
            probability = sum(weight for weight, facts in samples if fact in facts)
            rows.append((round(probability, 3), fact in true, bool(theorist.tallies.tested[a, b])))
    return rows


def calibration(rows: list[tuple[float, bool, bool]]) -> str:
    probability, true, _ = np.array(rows).T
    bins = np.minimum(probability * 10, 9).astype(int)
    lines = [
        f"| {probability[bins == n].mean():.2f} | {true[bins == n].mean():.2f} | {(bins == n).sum()} |"
        for n in np.unique(bins)
    ]
    return "\n".join(
        ["| probability | true | rules |", *lines, f"Brier score: {np.mean((probability - true) ** 2):.3f}"]
    )


def plot_calibration(rows: list[tuple[float, bool, bool]], path: Path) -> None:
    probability, true, _ = np.array(rows).T
    bins = np.minimum(probability * 10, 9).astype(int)
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for members in (bins == number for number in np.unique(bins)):
        x, y = probability[members].mean(), true[members].mean()
        axes.errorbar(x, y, np.sqrt(y * (1 - y) / members.sum()), fmt="o", color="C0")
        axes.annotate(f"{members.sum():,}", (x, y), (5, -10), textcoords="offset points", fontsize=7)
    axes.set(xlabel="posterior probability of a rule", ylabel="share that are in the game's file")
    axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, path, "Calibration (labels count the rules)")
