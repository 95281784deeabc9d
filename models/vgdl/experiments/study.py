"""A sweep from start to report, with its progress on standard error."""

import contextlib
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from ppl.models.options import printable

from .designs import Job, Slot
from .sweep import Step, sweep
from .trial import Outcome
from .workers import Failure, Workers, WorkersLost


@dataclass
class Tally:
    outcomes: dict[Slot, Outcome] = field(default_factory=dict)
    failures: dict[Slot, str] = field(default_factory=dict)
    reused: int = 0
    interrupted: bool = False
    lost_workers: bool = False

    @property
    def settled(self) -> int:
        return len(self.outcomes) + len(self.failures)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def conduct(jobs: Sequence[Job], folder: Path, workers: Workers, reuse: Sequence[Path] = ()) -> Tally:
    """Ctrl-C ends it early, and loses only the runs under way."""
    tally, start = Tally(), time.monotonic()
    say(f"{len(jobs)} runs, to be saved in {folder}")
    try:
        with contextlib.closing(workers):
            for step in sweep(jobs, folder, workers, reuse):
                if isinstance(step.result, Failure):
                    tally.failures[step.slot] = step.result.reason
                else:
                    tally.outcomes[step.slot] = step.result
                tally.reused += step.reused
                if not step.reused:
                    pace = (time.monotonic() - start) / (tally.settled - tally.reused)
                    left = timedelta(seconds=round(pace * (len(jobs) - tally.settled)))
                    say(f"[{tally.settled}/{len(jobs)}, {left} left] {step.slot}: {_describe(step)}")
    except KeyboardInterrupt:
        tally.interrupted = True
        say("Stopped. The same command carries on from here.")
    except WorkersLost as error:
        tally.lost_workers = True
        say(f"error: {error}. The finished runs are saved, and the same command carries on from here.")
    return tally


def _describe(step: Step) -> str:
    if isinstance(result := step.result, Failure):
        return f"FAILED: {result.reason}"
    return f"won {result.levels_won} of {result.levels} levels, lives lost: {result.lives_lost}"
