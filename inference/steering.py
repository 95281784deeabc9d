"""Steering a language model: SMC over tokens, for the posterior over the texts that meet a constraint."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, softmax

from ppl.errors import InputError
from ppl.inference.branching import Fork, branching_filter
from ppl.inference.execution import check_count
from ppl.keys import Key, derive
from ppl.lm import Grammar, LanguageModel, Regex
from ppl.lm.tokens import Prompt

LONGEST = 256  # tokens, unless a limit is given
CHECKED, MOST_CHECKED = (
    20_000,
    400,
)  # spellings that are checked before thinning: in a step, and of one particle
Potential = Callable[[str, bool], float]


class Steered(NamedTuple):
    log_evidence: float
    posterior: dict[str, float]  # the likeliest text first
    exact: bool  # there were particles enough for every text that matters


@dataclass(eq=False)
class _Prefix:
    draft: Any
    parent: "_Prefix | None"
    potential: float
    choices: Any = None  # the tokens that may follow
    few: int = 0  # if there are no more than this, each has been checked
    log_mass: float = -np.inf  # of those and of ending here
    children: dict[int, "_Prefix | None"] = field(default_factory=dict)


class _Writer:
    """The steps of the filter, and a Metropolis move on whole texts."""

    def __init__(
        self,
        lm: LanguageModel,
        prompt: Prompt,
        constraint: Any,
        potentials: Sequence[Potential],
        longest: int,
        stop: str | None = None,
    ) -> None:
        self._speller, self._branch = lm._guided(prompt, constraint, stop)
        self._ends, self._potentials, self._longest = np.array(self._speller.ends), potentials, longest
        self.root = _Prefix(self._speller.start, None, 0.0)

    def potential(self, text: str, complete: bool) -> float:
        total = sum(float(potential(text, complete)) for potential in self._potentials)
        if not total < np.inf:
            raise InputError(f"a potential is {total} for {text!r}")
        return total

    def options(self, prefixes: list[_Prefix]) -> list[tuple[np.ndarray, float, list[str]]]:
        """For each, the log probabilities of its choices and of ending, and the texts that it would then be."""
        texts = [self._speller.finished(prefix.draft) for prefix in prefixes]
        for prefix in (prefix for prefix in prefixes if prefix.choices is None):
            prefix.few = few = prefix.few or max(min(CHECKED // len(prefixes), MOST_CHECKED), 1)
            prefix.choices = self._speller.choices(prefix.draft, few)[
                : None if len(prefix.draft.tokens) < self._longest else 0
            ]
        wanted = [
            np.append(p.choices, self._ends[: None if own else 0])
            for p, own in zip(prefixes, texts, strict=True)
        ]
        options = []
        for prefix, scores, own in zip(
            prefixes, self._branch([p.draft.tokens for p in prefixes], wanted), texts, strict=True
        ):
            onward, ending = (
                scores[: len(prefix.choices)],
                np.logaddexp.reduce(scores[len(prefix.choices) :], initial=-np.inf),
            )
            prefix.log_mass = float(np.logaddexp(_log_sum(onward), ending + np.log(max(len(own), 1))))
            options.append((onward, float(ending), own))
        return options

    def fork(self, prefixes: list[_Prefix]) -> list[Fork]:
        for prefix in (prefix.parent for prefix in prefixes if prefix.parent):
            if prefix.choices is not None and len(prefix.choices) > MOST_CHECKED:
                prefix.choices = None  # large, and quick to find again
        return [
            Fork(onward, [((p, text), ending + self.potential(text, True) - p.potential) for text in texts])
            for p, (onward, ending, texts) in zip(prefixes, self.options(prefixes), strict=True)
        ]

    def extended(self, prefix: _Prefix, branch: int) -> _Prefix | None:
        if branch not in prefix.children:
            draft = self._speller.extended(prefix.draft, int(prefix.choices[branch]))
            sound = self._speller.may_go_on(draft.tokens, draft.spelt)
            prefix.children[branch] = _Prefix(draft, prefix, 0.0) if sound else None
        return prefix.children[branch]

    def follow(self, prefix: _Prefix, branch: int) -> tuple[_Prefix, float] | None:
        if (longer := self.extended(prefix, branch)) is None:
            return None
        longer.potential = self.potential(self._speller.text(longer.draft), False)
        return longer, longer.potential - prefix.potential

    def move(self, rng: np.random.Generator, ends: list[tuple[_Prefix, str]]) -> list[tuple[_Prefix, str]]:
        """Cut each text at random, and propose a new ending from the masked model."""
        paths = [_path(prefix) for prefix, _ in ends]
        cuts = [int(rng.integers(len(path))) for path in paths]
        growing, moved = (
            {n: path[cut] for n, (path, cut) in enumerate(zip(paths, cuts, strict=True))},
            list(ends),
        )

        def log_odds(end: tuple[_Prefix, str], cut: int) -> float:
            path = _path(end[0])
            return sum(p.log_mass for p in path[cut:]) + self.potential(end[1], True) - np.log(len(path))

        while growing:
            distinct = list(dict.fromkeys(growing.values()))
            options = dict(zip(distinct, self.options(distinct), strict=True))
            for number, prefix in list(growing.items()):
                (onward, ending, texts), _ = options[prefix], growing.pop(number)
                if prefix.log_mass == -np.inf:
                    continue
                odds = softmax(np.append(onward, [ending] * len(texts)))
                if (branch := rng.choice(len(odds), p=odds)) >= len(onward):
                    new = prefix, texts[branch - len(onward)]
                    gain = log_odds(new, cuts[number]) - log_odds(ends[number], cuts[number])
                    moved[number] = new if np.log(rng.random()) < gain else ends[number]
                elif longer := self.extended(prefix, branch):
                    growing[number] = longer
        return moved


def _log_sum(logs: np.ndarray) -> float:
    top = logs.max(initial=-np.inf)
    return float(top + np.log(np.exp(logs - top).sum())) if top > -np.inf else -np.inf


def _path(prefix: _Prefix | None) -> list[_Prefix]:
    path = []
    while prefix:
        path.append(prefix)
        prefix = prefix.parent
    return path[::-1]


def steer(
    key: Key,
    lm: LanguageModel,
    prompt: Prompt,
    constraint: Regex | Grammar,
    num_particles: int = 200,
    *,
    potentials: Sequence[Potential] = (),
    rejuvenation: int = 0,
    max_tokens: int | None = None,
    stop: str | None = None,
    negligible: float = 1e-7,
) -> Steered:
    """The target is `lm.score(prompt, text, complete=True)` over the constraint's texts, of up to `max_tokens`.

    Each `potential(text, complete)` adds to the log weight of a complete text. Of a beginning it is only a guide, and
    -inf rules that out. `rejuvenation` is a number of Metropolis moves on each finished text. A text may also
    end at a token that contains `stop`. Beginnings with a `negligible` share of the evidence so far are thinned.
    """
    if not isinstance(constraint, Regex | Grammar):
        raise InputError("the constraint must be a Regex or a Grammar")
    if not 0 < negligible < 1:
        raise InputError(f"negligible must be between 0 and 1, not {negligible}")
    check_count("rejuvenation", rejuvenation, 0)
    check_count("max_tokens", longest := LONGEST + 1 if max_tokens is None else max_tokens, 0)
    writer = _Writer(lm, prompt, constraint, potentials, longest, stop)
    found = branching_filter(
        key,
        writer.root,
        writer.fork,
        writer.follow,
        num_particles,
        longest + (max_tokens is not None),
        negligible,
    )
    if found.unfinished and logsumexp([weight for _, weight in found.unfinished]) > found.log_evidence - 7:
        raise InputError(
            f"likely texts go on past {LONGEST} tokens; bound them in the constraint, or give max_tokens"
        )
    if not found.results:
        limit = "" if max_tokens is None else f" within {max_tokens} tokens"
        raise InputError(
            f"the model can spell no text that meets the constraint{limit}"
            if found.exact
            else f"no particle reached a text that meets the constraint{limit}; use more particles"
        )
    ends, weights = found.results, softmax(found.log_weights)
    if rejuvenation and not found.exact:
        rng = np.random.default_rng(np.asarray(jax.random.key_data(derive(key, "rejuvenate"))))
        picks = weights.cumsum().searchsorted((np.arange(num_particles) + rng.random()) / num_particles)
        ends, weights = (
            [ends[min(n, len(ends) - 1)] for n in picks],
            np.full(num_particles, 1 / num_particles),
        )
        for _ in range(rejuvenation):
            ends = writer.move(rng, ends)
    posterior: Any = Counter()
    for (_, text), weight in zip(ends, weights.tolist(), strict=True):
        posterior[text] += weight
    return Steered(found.log_evidence, dict(posterior.most_common()), found.exact)
