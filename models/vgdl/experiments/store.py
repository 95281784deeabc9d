"""An experiment's folder: its configuration, and a file for each finished run."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from ppl.errors import InputError
from ppl.files import read_text, write_atomically

from ..agent.match import Attempt, Limits
from ..syntax.folder import MAX_LEVELS
from ..syntax.printer import game_digest
from .designs import MAX_GENERATIONS, Job, Settings, Slot
from .materials import Material
from .provenance import MadeBy, alike, describe, made_by
from .trial import ModelName, Outcome, Trust

EXPERIMENT_FORMAT, RUN_FORMAT = "hearsay-experiment", "hearsay-experiment-run"
SUMMARY_FORMAT = "hearsay-experiment-summary"
_VERSIONS = {EXPERIMENT_FORMAT: 1, RUN_FORMAT: 2, SUMMARY_FORMAT: 2}
_UNTESTED_IN_VERSION_1 = 0.8072
_MAX_BYTES = 10_000_000
_MANIFEST = "experiment.json"
_PRODUCTS = ("runs", "figures", "report.html", "results.csv", "curves.csv", "summary.json")


class StoredRun(NamedTuple):
    slot: Slot
    configuration: dict[str, Any]
    outcome: Outcome


def claim(folder: Path, settings: Settings, materials: Sequence[Material], jobs: Sequence[Job]) -> None:
    """Make the folder this experiment's. It may gain games, seeds and conditions, and nothing else may change."""
    games = {material.game.name: material.configuration() for material in materials}
    manifest = {"settings": _settings_record(settings), "games": games}
    runs, earlier = load_runs(folder), _manifest(folder)
    if earlier:
        if isinstance(earlier.get("settings"), dict):
            earlier["settings"].setdefault("changes", "")
        for key in manifest if runs else ():  # with no runs, there is nothing to mix with
            if difference := _difference(earlier.get(key), manifest[key], key):
                raise other_configuration(folder, difference)
    elif runs:
        _check_against_runs(folder, settings, materials, runs)
    elif not (folder / _MANIFEST).exists() and (taken := [n for n in _PRODUCTS if (folder / n).exists()]):
        raise InputError(f"{folder / taken[0]} exists, and is not from an experiment; choose another folder")
    maker = maker_of(folder, runs)
    if runs and not alike(maker, made_by()) and {job.slot for job in jobs} - {run.slot for run in runs}:
        raise InputError(
            f"{folder} holds runs by {describe(maker)}, and this is {describe(made_by())}. Their runs cannot be"
            " pooled: choose another folder, or add --report-only to report on the runs that are there"
        )
    write_record(folder / _MANIFEST, EXPERIMENT_FORMAT, manifest)


def maker_of(folder: Path, runs: Sequence[StoredRun]) -> MadeBy:
    """What made all of a folder's runs."""
    for run in runs:
        if not alike(first := runs[0].outcome.made_by, other := run.outcome.made_by):
            raise InputError(
                f"{_run_path(folder, runs[0].slot)} is by {describe(first)}, and {_run_path(folder, run.slot)} by"
                f" {describe(other)}. They cannot be pooled: move the runs of one version away"
            )
    return runs[0].outcome.made_by if runs else made_by()


def _settings_record(settings: Settings) -> dict[str, Any]:
    return asdict(settings) | {"lm": settings.lm and settings.lm.record}


def _manifest(folder: Path) -> dict[str, Any] | None:
    """None if it is missing or was cut short. The runs say enough to do without it."""
    if not (path := folder / _MANIFEST).exists():
        return None
    try:
        return _read(path, EXPERIMENT_FORMAT)
    except _NotJson:
        text, start = "".join(read_text(path, _MAX_BYTES).split()), f'{{"format":"{EXPERIMENT_FORMAT}"'
        if start.startswith(text[: len(start)].rstrip("\0")) or load_runs(folder):
            return None
        raise


def _check_against_runs(
    folder: Path, settings: Settings, materials: Sequence[Material], runs: Sequence[StoredRun]
) -> None:
    games = {m.game.name: {"rules": game_digest(m.game), "limits": asdict(m.limits)} for m in materials}
    found = _settings_record(_settings_from(folder, settings.experiment, runs))
    for key in ("preset", "lm", "changes"):
        if difference := _difference(found[key], _settings_record(settings)[key], key):
            raise other_configuration(folder, difference)
    for slot, configuration, _ in runs:
        was = {slot.game: {key: configuration.get(key) for key in ("rules", "limits")}}
        if difference := _difference(was, games, "games"):
            raise other_configuration(folder, difference)
        if slot.condition not in settings.design.conditions:
            raise other_configuration(folder, f"it has runs of the condition {slot.condition!r}")


def _settings_from(folder: Path, experiment: str, runs: Sequence[StoredRun]) -> Settings:
    conditions, configurations = {run.slot.condition for run in runs}, [run.configuration for run in runs]
    lm = next((ModelName(*each["lm"]) for each in configurations if each.get("lm")), None)
    settings = Settings(experiment, configurations[0].get("preset", ""), lm)
    own = [each.get("variant") for each in configurations if each.get("player") == "agent"]
    settings = replace(settings, changes=json.dumps(own[0]) if own and own[0] else "")
    if experiment == "generations":
        heard = max(len(run.outcome.heard) for run in runs)
        settings = replace(settings, generations=len(conditions), predecessors=max(heard, 1))
    if strange := sorted(conditions - settings.design.conditions.keys()):
        raise InputError(f"{folder} has runs of the condition {strange[0]!r}, which {experiment} lacks")
    return settings


def other_configuration(folder: Path, difference: str) -> InputError:
    return InputError(
        f"{folder} holds another configuration: {difference}. Choose another folder; with --reuse {folder},"
        " runs that are identical are copied"
    )


def _difference(earlier: Any, now: Any, name: str) -> str | None:
    if not (isinstance(earlier, dict) and isinstance(now, dict)):
        return None if earlier == now else f"{name} was {json.dumps(earlier)}, and is now {json.dumps(now)}"
    for key in earlier:
        if key not in now:
            return f"{key} is no longer among the {name}"
        if difference := _difference(earlier[key], now[key], f"{name}: {key}"):
            return difference
    return None


def load_settings(folder: Path, experiment: str) -> Settings:
    if (manifest := _manifest(folder)) is None:
        if runs := load_runs(folder):
            return _settings_from(folder, experiment, runs)
        raise InputError(f"{folder} is not an experiment's folder: it has no runs, and no whole {_MANIFEST}")
    try:
        lm = manifest["settings"]["lm"]
        settings = Settings(**manifest["settings"] | {"lm": lm and ModelName(*lm)})
        if not 1 <= settings.generations <= MAX_GENERATIONS or settings.predecessors < 1:
            raise TypeError
    except (KeyError, TypeError):
        raise InputError(
            f"{folder / _MANIFEST}: its settings are damaged; delete it, and the runs are used"
        ) from None
    if settings.experiment != experiment:
        raise InputError(f"{folder} holds the experiment {settings.experiment!r}, not {experiment!r}")
    return settings


def _run_path(folder: Path, slot: Slot) -> Path:
    return folder / "runs" / "{}_{}_{}.json".format(*slot)


def save_run(folder: Path, run: StoredRun) -> None:
    outcome = run.outcome
    result = vars(outcome) | {
        "attempts": [attempt._asdict() for attempt in outcome.attempts],
        "trust": [teacher._asdict() for teacher in outcome.trust],
    }
    measures = {name: getattr(outcome, name) for name in ("levels_won", "lives_lost", "nauc", "frames")}
    record = {**run.slot._asdict(), "configuration": run.configuration, **measures, "result": result}
    write_record(_run_path(folder, run.slot), RUN_FORMAT, record)


def load_runs(folder: Path) -> list[StoredRun]:
    paths = sorted(path for path in (folder / "runs").glob("*.json") if not path.name.startswith("."))
    runs: dict[Slot, StoredRun] = {}
    for path, run in zip(paths, map(_load_run, paths), strict=True):
        if runs.setdefault(run.slot, run) is not run:
            raise InputError(f"{path}: another file here holds the same run ({run.slot}); keep one")
    return [runs[slot] for slot in sorted(runs)]


def _load_run(path: Path) -> StoredRun:
    record = _read(path, RUN_FORMAT)
    try:
        result = record["result"]
        outcome = Outcome(
            str(result["game"]),
            int(result["levels"]),
            Limits(int(result["lives"])).lives,
            tuple(Attempt(**attempt) for attempt in result["attempts"]),
            float(result["seconds"]),
            float(result["cpu_seconds"]),
            tuple(map(str, result["heard"])),
            str(result["written"]),
            tuple(map(_load_trust, result["trust"])),
            {color: int(count) for color, count in result["deaths"].items()},
            tuple(result["warned"]),
            None if result.get("compile_seconds") is None else float(result["compile_seconds"]),
            dict(result.get("made_by", {})),
        )
        if not 1 <= outcome.levels <= MAX_LEVELS or (outcome.nauc, outcome.frames) != (
            record["nauc"],
            record["frames"],
        ):
            raise ValueError
        slot = Slot(str(record["game"]), str(record["condition"]), int(record["seed"]))
        return StoredRun(slot, dict(record["configuration"]), outcome)
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError, InputError):
        raise InputError(
            f"{path}: this run's file is damaged; delete it, and the run is done again"
        ) from None


def _load_trust(record: dict[str, Any]) -> Trust:
    reliability = None if record["reliability"] is None else float(record["reliability"])
    confirmed = record.get("confirmed")
    # Version 1 stored the prior's mean for a teacher whom nothing had tested.
    if confirmed is None and reliability and math.isclose(reliability, _UNTESTED_IN_VERSION_1, abs_tol=1e-4):
        reliability = None
    return Trust(
        reliability, (*record["claims"],), (*record["refuted"],), None if confirmed is None else (*confirmed,)
    )


def write_record(path: Path, kind: str, record: dict[str, Any]) -> None:
    write_atomically(
        path, json.dumps({"format": kind, "version": _VERSIONS[kind], **record}, indent=1) + "\n"
    )


class _NotJson(InputError):
    pass


def _read(path: Path, kind: str) -> dict[str, Any]:
    remedy = "delete it, and the run is done again" if kind == RUN_FORMAT else "move it away"
    text = read_text(path, _MAX_BYTES)
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _NotJson(f"{path}:{getattr(error, 'lineno', 1)}: this is not JSON; {remedy}") from None
    if not isinstance(record, dict) or record.get("format") != kind:
        raise InputError(f"{path}: this is not a {kind} file; move it away")
    if record.get("version") not in range(1, _VERSIONS[kind] + 1):
        raise InputError(
            f"{path}: format version {record.get('version')!r} is unknown; this release reads up to {_VERSIONS[kind]}"
        )
    return record
