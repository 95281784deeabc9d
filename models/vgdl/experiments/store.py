"""An experiment's folder: its configuration, and a file for each finished run."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ppl.errors import InputError
from ppl.files import read_text, write_atomically

from ..match import Attempt
from .designs import Settings, Slot
from .materials import Material
from .trial import ModelName, Outcome, Trust

VERSION = 1
EXPERIMENT_FORMAT, RUN_FORMAT = "hearsay-experiment", "hearsay-experiment-run"
_MANIFEST = "experiment.json"
_PRODUCTS = ("runs", "figures", "report.html", "results.csv", "curves.csv", "summary.json")


class StoredRun(NamedTuple):
    slot: Slot
    configuration: dict[str, Any]
    outcome: Outcome


def claim(folder: Path, settings: Settings, materials: Sequence[Material]) -> None:
    """Make the folder this experiment's. It may gain games, seeds and conditions, and nothing else may change."""
    lm = settings.lm and [settings.lm.name, settings.lm.dtype]
    games = {material.game.name: material.configuration() for material in materials}
    manifest = {"settings": asdict(settings) | {"lm": lm}, "games": games}
    if (folder / _MANIFEST).exists():
        earlier = _read(folder / _MANIFEST, EXPERIMENT_FORMAT)
        for key in manifest if load_runs(folder) else ():  # with no runs, there is nothing to mix with
            if difference := _difference(earlier.get(key), manifest[key], key):
                raise other_configuration(folder, difference)
    elif taken := [name for name in _PRODUCTS if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} exists, and is not from an experiment; choose another folder")
    write_record(folder / _MANIFEST, EXPERIMENT_FORMAT, manifest)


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


def load_settings(folder: Path) -> Settings:
    if not (folder / _MANIFEST).exists():
        raise InputError(f"{folder} is not an experiment's folder: it has no {_MANIFEST}")
    manifest = _read(folder / _MANIFEST, EXPERIMENT_FORMAT)
    try:
        lm = manifest["settings"]["lm"]
        return Settings(**manifest["settings"] | {"lm": lm and ModelName(*lm)})
    except (KeyError, TypeError):
        raise InputError(f"{folder / _MANIFEST}: its settings are damaged") from None


def save_run(folder: Path, run: StoredRun) -> None:
    outcome = run.outcome
    result = vars(outcome) | {
        "attempts": [attempt._asdict() for attempt in outcome.attempts],
        "trust": [teacher._asdict() for teacher in outcome.trust],
    }
    measures = {name: getattr(outcome, name) for name in ("levels_won", "lives_lost", "nauc", "frames")}
    record = {**run.slot._asdict(), "configuration": run.configuration, **measures, "result": result}
    write_record(folder / "runs" / "{}_{}_{}.json".format(*run.slot), RUN_FORMAT, record)


def load_runs(folder: Path) -> list[StoredRun]:
    runs = (_load_run(path) for path in (folder / "runs").glob("*.json") if not path.name.startswith("."))
    return sorted(runs, key=lambda run: run.slot)


def _load_run(path: Path) -> StoredRun:
    record = _read(path, RUN_FORMAT)
    try:
        result = record["result"]
        outcome = Outcome(
            str(result["game"]),
            int(result["levels"]),
            int(result["lives"]),
            tuple(Attempt(**attempt) for attempt in result["attempts"]),
            float(result["seconds"]),
            float(result["cpu_seconds"]),
            tuple(map(str, result["heard"])),
            str(result["written"]),
            tuple(Trust(float(t["reliability"]), (*t["claims"],), (*t["refuted"],)) for t in result["trust"]),
            {color: int(count) for color, count in result["deaths"].items()},
            tuple(result["warned"]),
        )
        if (outcome.nauc, outcome.frames) != (record["nauc"], record["frames"]):
            raise ValueError
        slot = Slot(str(record["game"]), str(record["condition"]), int(record["seed"]))
        return StoredRun(slot, dict(record["configuration"]), outcome)
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise InputError(
            f"{path}: this run's file is damaged; delete it, and the run is done again"
        ) from None


def write_record(path: Path, kind: str, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"format": kind, "version": VERSION, **record}, indent=1) + "\n")


def _read(path: Path, kind: str) -> dict[str, Any]:
    try:
        record = json.loads(read_text(path, max_bytes=10_000_000))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: this is not JSON ({error.msg}); move it away") from None
    if not isinstance(record, dict) or record.get("format") != kind:
        raise InputError(f"{path}: this is not a {kind} file; move it away")
    if record.get("version") != VERSION:
        raise InputError(
            f"{path}: format version {record.get('version')!r} is unknown; this release reads version {VERSION}"
        )
    return record
