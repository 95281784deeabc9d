"""Whether a learner's beliefs are right: its predictions of fresh play, and the calibration of its probabilities."""

import copy
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ppl.models.figures import save_figure
from ppl.models.vgdl import Beliefs, Episode, Game
from ppl.models.vgdl.engine.traits import traits_of_rule
from ppl.models.vgdl.perception.clips import clip_of, size_for
from ppl.models.vgdl.perception.records import Record
from ppl.models.vgdl.perception.tallies import kinds_in
from ppl.models.vgdl.perception.tracker import Transition
from ppl.models.vgdl.syntax.game import EDGE
from ppl.models.vgdl.theory import likelihood
from ppl.models.vgdl.theory.beliefs import gist
from ppl.models.vgdl.theory.learner import Learner
from ppl.models.vgdl.theory.space import Part


def _only_seen_contacts(event: Transition, seen: np.ndarray) -> bool:
    """Whether the frame has a contact, and none of a kind that the learner never saw."""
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


def predictions(learner: Learner, episodes: Iterable[Episode]) -> tuple[int, int]:
    """Of the frames with a contact in fresh play, how many the best theory can produce exactly, and their number."""
    assert learner.best is not None
    tracker, known, capacity = copy.deepcopy(learner.tracker), len(learner.tracker.colors), learner.capacity
    seen = learner.tallies.tested > 0
    seen[:capacity, :capacity] |= learner.best.rules[:, :capacity, :, Part.EFFECT].any(-1)
    seen |= seen.T
    clips = []
    for episode in episodes:
        tracker.begin(episode.frames[0])
        for action, frame in zip(episode.actions, episode.frames[1:], strict=True):
            event = tracker.advance(action, frame)
            if not event.present >> known and event.kinds.max() < known and _only_seen_contacts(event, seen):
                clips.append(clip_of(event, learner.tallies))
    wrong = 0
    for batch in (clips[start : start + 32] for start in range(0, len(clips), 32)):
        experience = likelihood.experience_of(
            batch,
            learner.tallies,
            capacity,
            size_for(batch, learner.space.vocabulary, len(tracker.resources)),
            None,
            0,
        )
        wrong += int(np.count_nonzero(likelihood.fit(learner.best, learner.known, experience).mistaken))
    return len(clips) - wrong, len(clips)


def _facts(game: Game) -> Iterator[tuple[str, str, str]]:
    for rule in (gist(rule, game) for rule in game.rules if rule.partner != EDGE):
        actor, partner = game[rule.actor].color, game[rule.partner].color
        if traits_of_rule(game, rule).removes:
            yield "removes", actor, partner
        elif rule.effect in ("stepBack", "bounceForward"):
            yield rule.effect, min(actor, partner), max(actor, partner)


def forecasts(learner: Learner, beliefs: Beliefs, game: Game) -> list[tuple[float, bool, bool]]:
    """For each possible rule on colours that came close: its probability, its truth, and whether they touched."""
    colors, true = learner.tracker.colors, set(_facts(game))
    samples = [(weight, set(_facts(sample))) for weight, sample in beliefs.samples]
    rows = []
    for a, b in np.argwhere(learner.tallies.met[: len(colors), : len(colors)]):
        for effect in ("removes", "stepBack", "bounceForward") if colors[a] < colors[b] else ("removes",):
            fact = effect, colors[a], colors[b]
            probability = sum(weight for weight, facts in samples if fact in facts)
            rows.append((round(probability, 3), fact in true, bool(learner.tallies.tested[a, b])))
    return rows


def plot_calibration(rows: list[tuple[float, bool, bool]], path: Path) -> None:
    probability, true, _ = np.array(rows).T
    bins = np.digitize(probability, [0.025, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95])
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
