"""What a researcher may change in the agent: its prior, inference, exploration rule and planner."""

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppl import GenerativeFunction
from ppl.errors import InputError

from ..theory.prior import Prior
from ..theory.theorist import PAPER_INFERENCE, Inference
from .exploration import EXPLORATIONS, Exploration
from .genetic import GeneticPlanner
from .planner import Planner
from .policy import Policy

PLANNERS: dict[str, type[Planner | GeneticPlanner]] = {"search": Planner, "genetic": GeneticPlanner}
PRESETS = {"default": (Inference(), "search"), "paper": (PAPER_INFERENCE, "genetic")}
_OWN = "own"  # in a description, marks what is code of the user's


@dataclass(frozen=True)
class Variant:
    """A part that is None is the preset's. A planner of the user's is a function from a `Learner` to a key."""

    preset: str = "default"
    prior: Prior | GenerativeFunction | None = None
    inference: Inference | None = None
    exploration: str | Exploration | None = None
    planner: str | Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        _check("preset", self.preset, PRESETS)
        for part, names in (("exploration", EXPLORATIONS), ("planner", PLANNERS)):
            if (value := getattr(self, part)) is not None and not callable(value):
                _check(part, value, names)
        if not isinstance(self.prior, Prior | GenerativeFunction | None):
            raise InputError("a prior must be a Prior, or a generative function that calls theory_prior")
        if not isinstance(self.inference, Inference | None):
            raise InputError("the inference settings must be an Inference")

    @property
    def settings(self) -> Inference:
        return self.inference or PRESETS[self.preset][0]

    @property
    def rule(self) -> Exploration:
        return self.exploration if callable(self.exploration) else EXPLORATIONS[self.exploration or "curious"]

    def planning(self, rng: np.random.Generator, frames_per_key: int) -> Planner | GeneticPlanner:
        name = self.planner if isinstance(self.planner, str) else PRESETS[self.preset][1]
        return PLANNERS[name](rng, frames_per_key, self.rule)

    def changes(self) -> dict[str, Any]:
        """The parts that are set, as JSON values. The user's code is given by its name and a digest."""

        def described(part: Any) -> Any:
            if isinstance(part, Prior):
                return part.as_json()
            if isinstance(part, Inference | Policy):
                return dataclasses.asdict(part)
            return part if isinstance(part, str) else {_OWN: _name_and_digest(part)}

        return {name: described(part) for name, part in vars(self).items() if name != "preset" and part}

    @classmethod
    def restored(cls, preset: str, changes: dict[str, Any], own: dict[str, Any]) -> "Variant":
        """From `changes`, with the user's `own` code given again, since that is never stored."""
        readers: dict[str, Any] = {
            "prior": Prior.from_json,
            "inference": lambda r: Inference(**r),
            "planner": lambda r: Policy(**r),
        }
        parts: dict[str, Any] = {}
        for name, record in changes.items():
            is_code = isinstance(record, dict) and _OWN in record
            if is_code and own.get(name) is None:
                raise InputError(
                    f"its {name} was the function {record[_OWN].split()[0]}; pass that as {name}="
                )
            parts[name] = (
                own[name] if is_code else record if isinstance(record, str) else readers[name](record)
            )
        return cls(preset, **parts | {name: part for name, part in own.items() if part is not None})


def _check(part: str, name: Any, names: Collection[str]) -> None:
    if not isinstance(name, str) or name not in names:
        raise InputError(f"unknown {part} {name!r}; expected one of {', '.join(names)}")


def _name_and_digest(part: Any) -> str:
    """The digest is of its source and the numbers and texts that it names, so that an edited one counts as another."""
    function = getattr(part, "__wrapped__", None) or getattr(part, "func", part)
    plain = int, float, str, tuple, list, dict, Prior
    values = [getattr(part, "args", ()), getattr(part, "keywords", ())]
    if inspect.isfunction(function):
        named = inspect.getclosurevars(function)
        values += [function.__defaults__, *{**named.globals, **named.nonlocals}.values()]
        values.append((function.__code__.co_code.hex(), function.__code__.co_names))
        values += function.__code__.co_consts
    else:
        values += getattr(function, "__dict__", {}).values()
    digest = hashlib.sha256(repr([value for value in values if isinstance(value, plain)]).encode())
    return f"{getattr(function, '__name__', type(function).__name__)} {digest.hexdigest()[:16]}"
