"""Getting each of an experiment's runs: from its folder, from another's, or by playing it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from . import store
from .designs import Job, Slot
from .provenance import alike, describe, made_by
from .trial import Outcome, Trial
from .workers import Failure, Workers


class Step(NamedTuple):
    slot: Slot
    result: Outcome | Failure
    reused: bool


def sweep(jobs: Sequence[Job], folder: Path, workers: Workers, reuse: Sequence[Path] = ()) -> Iterator[Step]:
    """Each job once it is settled and saved. A job starts when the runs that it learns from have ended."""
    own = store.load_runs(folder)
    stored = {run.slot: run for run in own}
    others = (run for path in reuse for run in store.load_runs(path) if alike(run.outcome.made_by, made_by()))
    known = {_key(run.configuration): run.outcome for run in (*others, *own)}
    results: dict[Slot, Outcome | Failure] = {}
    pending, running = dict(enumerate(jobs)), dict[int, Trial]()

    def settle(slot: Slot, trial: Trial, result: Outcome | Failure, reused: bool) -> Step:
        if isinstance(result, Outcome) and slot not in stored:
            store.save_run(folder, store.StoredRun(slot, trial.configuration(), result))
        results[slot] = result
        return Step(slot, result, reused)

    while pending or running:
        for number, (slot, trial, teachers) in list(pending.items()):
            if not all(teacher in results for teacher in teachers):
                continue
            del pending[number]
            lessons = [lesson.written for t in teachers if isinstance(lesson := results[t], Outcome)]
            if len(lessons) < len(teachers):
                yield settle(slot, trial, Failure("a run that it was to learn from failed"), False)
                continue
            trial = replace(trial, messages=(*trial.messages, *lessons))
            key = _key(trial.configuration())
            if slot in stored and _key(stored[slot].configuration) != key:
                raise store.other_configuration(folder, f"the run ({slot}) had other inputs")
            if key in known:
                yield settle(slot, trial, known[key], True)
            else:
                running[number] = trial
                workers.submit(number, trial)
        if running:
            number, result = workers.collect()
            if isinstance(result, Outcome) and not alike(result.made_by, made_by()):
                result = Failure(
                    f"its worker has {describe(result.made_by)}, and this is {describe(made_by())}"
                )
            yield settle(jobs[number].slot, running.pop(number), result, False)


def _key(configuration: dict[str, Any]) -> str:
    return json.dumps(configuration, sort_keys=True)
