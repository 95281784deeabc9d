"""Descriptions that can be read in more than one way."""

from collections.abc import Callable
from functools import cache

from ppl.errors import InputError
from ppl.models.blockworld.conditions import Program
from ppl.models.blockworld.scene import varied_scenes

MAX_READINGS = 8
_WITNESSES = 10  # two programs mean the same if no random scene tells them apart, and this many fit them


class Doubts:
    """The points at which nothing decides between two readings, and the way that this reading goes at each."""

    def __init__(self, script: tuple[bool, ...] = ()) -> None:
        self.script, self.taken = script, list[bool]()

    def either(self) -> bool:
        """False in one reading, and True in another."""
        self.taken.append(len(self.taken) < len(self.script) and self.script[len(self.taken)])
        return self.taken[-1]


def only_reading(read: Callable[[Doubts], Program | None]) -> Program | None:
    """What `read` gives, however its doubts go. It gives None for a reading that contradicts itself."""
    scripts: list[tuple[bool, ...]] = [()]
    found = None
    for tried, script in enumerate(scripts):
        if tried == MAX_READINGS:
            raise InputError(
                "the description can be read in too many ways. Give each fact a sentence of its own"
            )
        doubts = Doubts(script)
        program = read(doubts)
        scripts += [(*doubts.taken[:n], True) for n in range(len(script), len(doubts.taken))]
        if found and program and not _alike(found, program):
            raise InputError(
                f'the description could mean "{found}" or "{program}". Reword it, or give the one you mean '
                "with --program"
            )
        found = found or program
    return found


_scenes = cache(lambda: varied_scenes(10_000))


def _alike(first: Program, second: Program) -> bool:
    if set(first.conditions) == set(second.conditions):
        return True
    fits = first.evaluate(_scenes())
    return fits.sum() >= _WITNESSES and (fits == second.evaluate(_scenes())).all()
