"""Exploration rules. Each scores a contact that the agent could try, in levels won; the best is tried first."""

import math
from collections.abc import Callable
from typing import NamedTuple

HALF_DISTANCE = 30  # cells


class Probe(NamedTuple):
    text: str  # such as "explore: touch red"
    lesson: float  # what it is expected to teach, in levels won
    risk: float  # what it is expected to cost, in the same
    distance: float  # in cells


Exploration = Callable[[Probe], float]  # -inf forbids it


def curious(probe: Probe) -> float:
    worth = probe.lesson - probe.risk
    return worth / (1 + probe.distance / HALF_DISTANCE) if worth > 0 else worth


def reckless(probe: Probe) -> float:
    return curious(probe._replace(risk=0.0))


def nearest(probe: Probe) -> float:
    return curious(probe._replace(lesson=0.2 * (probe.lesson > 0), risk=0.0))


def none(probe: Probe) -> float:
    return -math.inf


EXPLORATIONS: dict[str, Exploration] = {rule.__name__: rule for rule in (curious, reckless, nearest, none)}
