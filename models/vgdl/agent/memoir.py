"""A learner on disk: a zip of its settings and its episodes. No internal state is in it, so any release can read it."""

import io
import json
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ppl.errors import InputError
from ppl.files import DAMAGED_ARCHIVE, write_atomically

from ..engine.observation import Episode
from ..language.listening.advice import Advice
from ..perception.episodes import MAX_BYTES, EpisodeWriter, load_episode
from .variant import Variant

FORMAT, VERSION = "hearsay-learner", 1
_OUTLINE = "learner.json"


class Chapter(NamedTuple):
    episode: Episode
    calls: list[tuple[int, str]]  # the frames at which it was made to "act", or to "appraise" the keys


class Memoir(NamedTuple):
    seed: int
    dialect: str
    frames_per_key: int
    advice: Advice
    variant: Variant
    chapters: list[Chapter]


def _member(number: int) -> str:
    return f"episodes/{number:04}.jsonl.gz"


def write_memoir(path: str | Path, memoir: Memoir) -> None:
    advice = memoir.advice
    outline = {"format": FORMAT, "version": VERSION, **dict(zip(Memoir._fields[:3], memoir, strict=False))}
    outline |= {
        "advice": vars(advice) | {"lm": advice.lm is not None},
        "preset": memoir.variant.preset,
        "variant": memoir.variant.changes(),
        "calls": [chapter.calls for chapter in memoir.chapters],
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(_OUTLINE), json.dumps(outline), zipfile.ZIP_DEFLATED)
        for number, chapter in enumerate(memoir.chapters):
            archive.writestr(zipfile.ZipInfo(_member(number)), EpisodeWriter(chapter.episode).packed())
    write_atomically(path, buffer.getvalue())


def read_memoir(path: str | Path, lm: Any, own: dict[str, Any]) -> Memoir:
    if unknown := own.keys() - vars(Variant()).keys() | own.keys() & {"preset"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_BYTES:,} bytes")
            outline = json.loads(archive.read(_OUTLINE))
            if (outline["format"], outline["version"]) != (FORMAT, VERSION):
                raise InputError(f"this release reads only version {VERSION} of {FORMAT}")
            if outline["advice"]["lm"] and lm is None:
                raise InputError("its advice was read by a language model; pass that as lm=")
            chapters = [
                _chapter(load_episode(archive.extract(_member(number), scratch)), calls)
                for number, calls in enumerate(outline["calls"])
            ]
        advice = replace(Advice(**outline["advice"]), lm=lm)
        variant = Variant.restored(outline["preset"], outline["variant"], own)
        return Memoir(
            int(outline["seed"]),
            outline["dialect"],
            int(outline["frames_per_key"]),
            advice,
            variant,
            chapters,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except DAMAGED_ARCHIVE:
        raise InputError(f"{path}: this is not a saved learner, or it is damaged") from None


def _chapter(episode: Episode, calls: Any) -> Chapter:
    chapter = Chapter(episode, [(int(time), call) for time, call in calls])
    if not all(
        0 <= time < len(episode.frames) and call in ("act", "appraise") for time, call in chapter.calls
    ):
        raise ValueError
    return chapter
