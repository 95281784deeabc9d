"""A sweep from start to report, with its progress on standard error."""

import contextlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import joblib

from ppl.models.folders import locked
from ppl.models.options import printable

from ..agent.variant import Variant
from . import store
from .designs import Job, Settings, Slot, plan, unserved
from .materials import Sources, gather
from .report import write_report
from .sweep import Step, sweep
from .trial import Outcome
from .workers import DaskWorkers, Failure, LocalWorkers, Workers, WorkersLost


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


def limits_for(
    settings: Settings, lives: int | None, max_frames: int | None, frames_per_key: int | None
) -> dict[str, int]:
    lives = settings.design.lives if lives is None else lives
    given = {"lives": lives, "max_frames": max_frames, "frames_per_key": frames_per_key}
    return {name: value for name, value in given.items() if value is not None}


@contextlib.contextmanager
def prepared(
    folder: Path,
    settings: Settings,
    sources: Sources,
    seeds: range,
    variant: Variant,
    only: Sequence[str] = (),
    also: Sequence[str] = (),
) -> Iterator[list[Job]]:
    """The jobs, with the folder held for them."""
    settings = replace(settings, changes=json.dumps(changes) if (changes := variant.changes()) else "")
    materials = gather(sources, lambda warning: say(f"warning: {warning}"))
    jobs = plan(settings, materials, seeds, only, also, variant)
    for condition, games in unserved(jobs):
        say(f"warning: the condition {condition!r} has no messages or finished play for {', '.join(games)}")
    with locked(folder):
        store.claim(folder, settings, materials, jobs)
        yield jobs


def run_experiment(
    name: str,
    out: str | Path,
    games: Sequence[str | Path] = (),
    *,
    seeds: int = 5,
    conditions: Sequence[str] = (),
    lives: int | None = None,
    max_frames: int | None = None,
    frames_per_key: int | None = None,
    limits: str | Path | None = None,
    human_messages: str | Path | None = None,
    model_messages: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **parts: Any,
) -> dict[str, Any]:
    """As `ppl experiment`, with `preset`, `prior`, `inference`, `exploration` and `planner`. Returns the summary."""
    variant, folder = Variant(**parts), Path(out)
    settings = Settings(name, variant.preset)
    human, model, limits_file = (
        Path(path) if path else None for path in (human_messages, model_messages, limits)
    )
    given = limits_for(settings, lives, max_frames, frames_per_key)
    sources = Sources(list(map(str, games)), None, None, human, model, (), limits_file, given)
    with prepared(folder, settings, sources, range(seeds), variant, conditions) as jobs:
        hands = DaskWorkers(scheduler) if scheduler else LocalWorkers(workers or joblib.cpu_count())
        tally = conduct(jobs, folder, hands)
        summary = write_report(folder, name, tally.failures)[1]
    if tally.interrupted:
        raise KeyboardInterrupt
    return summary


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
