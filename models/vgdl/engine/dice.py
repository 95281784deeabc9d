"""Random numbers as a hash of seed, frame and sprite, so that they do not depend on the order of drawing.

The same code runs on Python integers and on JAX's unsigned 32-bit ones, and gives the same numbers.
"""

from typing import Any

import numpy as np

BITS = 24
MOVE, SPAWN, EXIT = 0, 1, 2  # what a number is for; an exit adds its own serial number


def _times(x: Any, factor: int) -> Any:
    return x * factor & 0xFFFFFFFF if isinstance(x, int) else x * np.uint32(factor)


def roll(seed: Any, time: Any, serial: Any, purpose: Any) -> Any:
    """A number in [0, 2**BITS)."""
    x = _times(seed, 0x9E3779B1) ^ _times(time, 0x85EBCA77)
    x = _times(x ^ (x >> 15), 0x2C1B3C6D) ^ _times(serial, 0xC2B2AE3D) ^ _times(purpose, 0x27D4EB2F)
    x = _times(x ^ (x >> 16), 0x7FEB352D)
    x = _times(x ^ (x >> 15), 0x846CA68B)
    return x >> (32 - BITS)


def threshold(probability: float) -> int:
    """A roll below this has the given probability."""
    return round(probability * 2**BITS)
