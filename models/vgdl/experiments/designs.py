"""The experiments, each as a set of conditions, and the runs that they call for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ppl.errors import InputError

from ..agent.variant import Variant
from ..syntax.game import Game
from ..syntax.lines import suggestion
from . import teachers
from .materials import Material
from .trial import ModelName, Trial, recorded_match

ALONE = "alone"
MAX_GENERATIONS = 200


class Slot(NamedTuple):
    """A run's place in an experiment."""

    game: str
    condition: str
    seed: int

    def __str__(self) -> str:
        return f"{self.game}, {self.condition}, seed {self.seed}"


class Job(NamedTuple):
    slot: Slot
    trial: Trial
    teachers: tuple[Slot, ...] = ()  # the runs whose messages it is to read


class Setup(NamedTuple):
    """How a condition changes the trial of our agent alone."""

    changes: dict[str, Any]
    teachers: tuple[str, ...] = ()  # conditions, on the same game and seed


class Condition(NamedTuple):
    description: str
    setup: Callable[[Material, int], Setup | None]  # None where the material has nothing for it
    needs: str = ""
    default: bool = True


@dataclass(frozen=True)
class Design:
    """Every condition is compared with the first, and so is each pair of `contrasts`."""

    title: str
    conditions: dict[str, Condition]
    contrasts: tuple[tuple[str, str], ...] = ()
    lives: int | None = None  # in place of the games' own


@dataclass(frozen=True)
class Settings:
    """What every run in an experiment's folder has in common."""

    experiment: str
    preset: str = "default"
    lm: ModelName | None = None
    generations: int = 10
    predecessors: int = 1
    changes: str = ""  # to the preset, as JSON

    @property
    def design(self) -> Design:
        if self.experiment == "generations":
            return _generations(self.generations, self.predecessors)
        if self.experiment not in _DESIGNS:
            names = [*_DESIGNS, "generations"]
            hint = suggestion(self.experiment, names) or f"; expected one of {', '.join(names)}"
            raise InputError(f"unknown experiment {self.experiment!r}{hint}")
        return _DESIGNS[self.experiment]


def _reading(messages: Sequence[str], seed: int, **changes: Any) -> Setup | None:
    return Setup({"messages": (messages[seed % len(messages)],), **changes}) if messages else None


def _own_message(**changes: Any) -> Setup:
    return Setup(changes, (ALONE,))


def _any_message(**changes: Any) -> Callable[[Material, int], Setup]:
    return lambda material, seed: (
        _reading(material.human_messages or material.model_messages, seed, **changes)
        or _own_message(**changes)
    )


def _from_play(material: Material, seed: int) -> Setup | None:
    return Setup({"play": material.plays[seed % len(material.plays)]}) if material.plays else None


def _people(advised: bool) -> Callable[[Material, int], Setup | None]:
    """Each person who played to the end is one run."""

    def setup(material: Material, person: int) -> Setup | None:
        game, limits = material.game, material.limits
        records = [(play, recorded_match(game, limits, play)) for play in material.plays]
        ended = [play for play, r in records if r.finished]
        plays = [play for play in ended if bool(play.heard) == advised]
        if person >= len(plays):
            return None
        return Setup(
            {"player": "person", "play": plays[person], "messages": (plays[person].heard,) * advised}
        )

    return setup


def _baseline(player: str, description: str) -> Condition:
    return Condition(description, lambda material, seed: Setup({"player": player}), default=False)


def _taught_by(description: str, *writers: Callable[[Game, int], str]) -> Condition:
    return Condition(
        description,
        lambda material, seed: Setup({"messages": tuple(write(material.game, seed) for write in writers)}),
    )


def _generations(count: int, predecessors: int) -> Design:
    names = [f"generation-{number}" for number in range(1, count + 1)]

    def condition(index: int) -> Condition:
        earlier = tuple(names[max(index - predecessors, 0) : index])
        return Condition(
            f"a fresh agent that reads the message of {', '.join(earlier)}" if earlier else "no message",
            lambda material, seed: Setup(
                {"seed": int(np.random.default_rng([seed, index]).integers(2**31))}, earlier
            ),
        )

    return Design("Generations", {name: condition(index) for index, name in enumerate(names)}, lives=2)


_ALONE = {ALONE: Condition("our agent, with no message", lambda material, seed: Setup({}))}
_PEOPLE = {"people": Condition("people, with no message", _people(False), "--play")}
_ADVISED_PEOPLE = {"people-advised": Condition("people, with a message", _people(True), "--play")}
_LM_AGENT = {"lm": _baseline("lm", "a language model with a scratchpad, and no message")}
_HUMAN_MESSAGES = "--release, --human-messages or --play"

_DESIGNS = {
    "experience": Design(
        "Learning from experience",
        {
            **_ALONE,
            "oracle": _baseline("oracle", "our planner, on the true rules"),
            "dqn": _baseline("dqn", "double DQN"),
            "random": _baseline("random", "random keys"),
            **_LM_AGENT,
            **_PEOPLE,
        },
    ),
    "advice": Design(
        "Learning from advice",
        {
            **_ALONE,
            "human": Condition(
                "our agent, with a person's message",
                lambda material, seed: _reading(material.human_messages, seed),
                _HUMAN_MESSAGES,
            ),
            "model": Condition(
                "our agent, with a given message by a model",
                lambda material, seed: _reading(material.model_messages, seed),
                "--release or --model-messages",
            ),
            "own": Condition(
                "our agent, with the message that it wrote after playing alone",
                lambda material, seed: _own_message(),
            ),
            "from-play": Condition(
                "our agent, with the message that it wrote after watching a person", _from_play, "--play"
            ),
            **_LM_AGENT,
            "lm-human": Condition(
                "a language model with a scratchpad, and a person's message",
                lambda material, seed: _reading(material.human_messages, seed, player="lm"),
                _HUMAN_MESSAGES,
                default=False,
            ),
            **_PEOPLE,
            **_ADVISED_PEOPLE,
        },
        (
            *((name, "human") for name in ("model", "own", "from-play")),
            ("lm-human", "lm"),
            ("people-advised", "people"),
        ),
    ),
    "ablation": Design(
        "Advice as evidence, and as a guide to proposals",
        {
            **_ALONE,
            "full": Condition("a message, in the likelihood and in the proposals", _any_message()),
            "no-proposals": Condition(
                "a message, in the likelihood only", _any_message(language_proposals=False)
            ),
            "no-likelihood": Condition(
                "a message, in the proposals only", _any_message(language_likelihood=False), default=False
            ),
        },
        (("no-proposals", "full"), ("no-likelihood", "full")),
    ),
    "transfer": Design(
        "A prior learned from other games",
        {
            **_ALONE,
            "transfer": Condition(
                "our agent, with a prior learned from the games of the other families",
                lambda material, seed: Setup({"sources": material.strangers}) if material.strangers else None,
                "games of two or more families",
            ),
        },
    ),
    "trust": Design(
        "Wrong and conflicting teachers",
        {
            **_ALONE,
            "right": _taught_by("a teacher who knows the true rules", teachers.right_advice),
            "wrong": _taught_by("a teacher who has the colours mixed up", teachers.wrong_advice),
            "conflicting": _taught_by(
                "the right teacher, then the wrong one", teachers.right_advice, teachers.wrong_advice
            ),
            "other-game": _taught_by("a teacher who speaks of another game", teachers.irrelevant_advice),
        },
        (("conflicting", "wrong"), ("conflicting", "right")),
    ),
}


def plan(
    settings: Settings,
    materials: Sequence[Material],
    seeds: range,
    only: Sequence[str] = (),
    also: Sequence[str] = (),
    variant: Variant | None = None,
) -> list[Job]:
    """Seed by seed, so that a sweep that is stopped early is balanced. A job comes after its teachers'.

    The conditions are `only` or else the defaults, with `also`, and with any that they learn from.
    """
    conditions = settings.design.conditions
    for name in (*only, *also):
        if name not in conditions:
            raise InputError(
                f"{settings.experiment} has no condition {name!r}; it has {', '.join(conditions)}"
            )
    chosen = {*also, *(only or (name for name in conditions if conditions[name].default))}
    people = chosen & {*_PEOPLE, *_ADVISED_PEOPLE}
    rounds = [(person, people) for person in range(max(len(material.plays) for material in materials))]
    jobs: dict[Slot, Job] = {}
    variant = variant or Variant(settings.preset)
    for seed, names in [*rounds, *((seed, chosen - people) for seed in seeds)]:
        for material in materials:
            for name in (name for name in conditions if name in names):
                _add_job(jobs, Slot(material.game.name, name, seed), material, settings, variant)
    for name in {*only, *also, *chosen & {"transfer"}} - {slot.condition for slot in jobs}:
        raise InputError(
            f"there is nothing for the condition {name!r} to read; it needs {conditions[name].needs}"
        )
    if settings.lm is None and any(job.trial.player == "lm" for job in jobs.values()):
        raise InputError("the language-model agent needs a model: add --lm MODEL")
    return list(jobs.values())


def _add_job(
    jobs: dict[Slot, Job], slot: Slot, material: Material, settings: Settings, variant: Variant
) -> None:
    if (
        slot in jobs
        or (setup := settings.design.conditions[slot.condition].setup(material, slot.seed)) is None
    ):
        return
    earlier = tuple(slot._replace(condition=name) for name in setup.teachers)
    for teacher in earlier:
        _add_job(jobs, teacher, material, settings, variant)
    trial = Trial(material.game, material.limits, slot.seed, variant=variant, lm=settings.lm)
    trial = replace(trial, **setup.changes)
    if trial.player != "agent":  # the changes are to our learner
        trial = replace(trial, variant=Variant(variant.preset))
    jobs[slot] = Job(slot, trial if trial.player in ("agent", "lm") else replace(trial, lm=None), earlier)


def unserved(jobs: Sequence[Job]) -> Iterator[tuple[str, list[str]]]:
    """Each condition that only some of the games have, with the games that lack it."""
    cells = {job.slot[:2] for job in jobs}
    games = list(dict.fromkeys(job.slot.game for job in jobs))
    for name in dict.fromkeys(job.slot.condition for job in jobs):
        if lacking := [game for game in games if (game, name) not in cells]:
            yield name, lacking
