"""Episodes on disk: gzipped JSON lines, a header and then one line for each frame."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ppl.errors import InputError
from ppl.files import write_atomically

from ..engine.observation import Episode, KeyEvent, Observation
from ..engine.session import parse_action
from ..rules.dialects import dialect_named
from ..rules.grid import CELL
from ..syntax.game import MAX_SIDE, MAX_SPRITES

FORMAT, VERSION = "hearsay-episode", 2
MAX_BYTES = 1 << 30  # once unpacked
MAX_LINE_BYTES = 1 << 20
MAX_FRAMES = 1_000_000
MAX_FRAMES_PER_KEY = 100

_GZIP = 31  # zlib then writes no time stamp, so the same play gives the same bytes
_COLOR = re.compile(r"[A-Z][A-Z0-9_]{0,39}")
_MAX_INTEGER = 2**31 - 1


def episode_path(folder: Path, number: int, level: int) -> Path:
    """Where a run's or a participant's folder has its attempt of this number."""
    return folder / "episodes" / f"{number:04}_lvl{level}.jsonl.gz"


def save_episode(episode: Episode, path: str | Path) -> None:
    EpisodeWriter(episode).save(path)


class EpisodeWriter:
    """Saves a growing episode again and again, and packs each frame only once."""

    def __init__(self, episode: Episode) -> None:
        self._episode, self._num_packed, self._packed = episode, 0, b""
        self._packer = zlib.compressobj(wbits=_GZIP)

    def save(self, path: str | Path) -> None:
        write_atomically(path, self.packed())

    def packed(self) -> bytes:
        episode = self._episode
        lines = (_line(_frame(episode, n)) for n in range(self._num_packed, len(episode.frames)))
        self._packed += b"".join(map(self._packer.compress, lines))
        self._num_packed = len(episode.frames)
        # The header counts the frames, so it is a gzip member of its own. Readers see one stream.
        header = zlib.compress(_line(_header(episode)), wbits=_GZIP)
        return header + self._packed + self._packer.copy().flush()


def _header(episode: Episode) -> dict[str, Any]:
    width, height = episode.frames[0].shape
    header = {"format": FORMAT, "version": VERSION, "game": episode.game, "dialect": episode.dialect}
    header |= {
        "level": episode.level,
        "seed": episode.seed,
        "width": width,
        "height": height,
        "frames": len(episode.frames),
    }
    return header | ({"frames_per_key": episode.frames_per_key} if episode.frames_per_key else {})


def _frame(episode: Episode, number: int) -> dict[str, Any]:
    frame = episode.frames[number]
    columns = frame.ids.tolist(), frame.colors, (frame.x / CELL).tolist(), (frame.y / CELL).tolist()
    record: dict[str, Any] = {
        "action": episode.actions[number - 1].name.lower() if number else None,
        "sprites": list(zip(*columns, strict=True)),
    }
    record |= {key: getattr(frame, key) for key in ("avatar", "held", "reward", "won", "lost", "cut_off")}
    if episode.times:
        record["time"] = episode.times[number]
        record["keys"] = [event._asdict() | {"key": event.key.name.lower()} for event in episode.keys[number]]
    return record


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def load_episode(path: str | Path) -> Episode:
    """Read a file that `save_episode` wrote. `InputError` names any line at fault."""
    episode, number = None, 1
    try:
        _check_size(path)
        for number, record in _records(path):  # noqa: B007 (the handlers below name the line)
            if episode is None:
                episode, shape, length = _read_header(record)
            elif episode.frames and episode.frames[-1].over:
                raise InputError("a frame after the episode's end")
            else:
                episode.actions += [parse_action(record["action"])] if episode.frames else []
                episode.frames.append(_read_frame(record, episode.frames, shape))
                if episode.times or ("time" in record and len(episode.frames) == 1):
                    episode.times.append(_seconds(record))
                    episode.keys.append(_read_keys(record["keys"]))
    except InputError as error:
        raise InputError(f"{path}:{number}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path}:{number}: the field {error} is missing") from None
    except gzip.BadGzipFile:
        raise InputError(f"{path}: this is not an intact gzip file, as episodes are") from None
    except (EOFError, zlib.error):
        raise InputError(f"{path}: the file is truncated or damaged") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if episode is None:
        raise InputError(f"{path}:1: the file is empty")
    if len(episode.frames) != length:
        problem = "the episode is truncated: " * (len(episode.frames) < length)
        raise InputError(f"{path}:{number}: {problem}it has {len(episode.frames)} frames, not {length}")
    return episode


def _check_size(path: str | Path) -> None:
    with gzip.open(path) as file:
        while file.read(1 << 24):
            if file.tell() > MAX_BYTES:
                raise InputError(f"the file unpacks to more than the limit of {MAX_BYTES:,} bytes")


def _records(path: str | Path) -> Iterator[tuple[int, Any]]:
    with gzip.open(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), start=1):
            if number > 2 * MAX_FRAMES or len(line) > MAX_LINE_BYTES:
                yield (
                    number,
                    _Unreadable(f"past the limit of {MAX_FRAMES:,} lines of {MAX_LINE_BYTES:,} bytes"),
                )
            elif line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                yield number, record if isinstance(record, dict) else _Unreadable("this is not a JSON object")


class _Unreadable(dict[str, Any]):
    """Stands for a bad line, and raises once the reader has noted which line it is."""

    def __init__(self, problem: str) -> None:
        self.problem = problem

    def __missing__(self, key: str) -> Any:
        raise InputError(self.problem)


def _integer(record: dict[str, Any], key: str, low: int, high: int) -> int:
    if type(record[key]) is not int or not low <= record[key] <= high:
        raise InputError(f"{key} must be a whole number from {low:,} to {high:,}")
    return record[key]


def _seconds(record: dict[str, Any]) -> float:
    if type(record["time"]) not in (int, float) or not 0 <= record["time"] < 1e12:
        raise InputError("time must be a number of seconds since 1970")
    return float(record["time"])


def _read_keys(keys: Any) -> tuple[KeyEvent, ...]:
    if not isinstance(keys, list) or not all(
        isinstance(k, dict) and type(k.get("down")) is bool for k in keys
    ):
        raise InputError("keys must be a list, with key, down (true or false) and time for each")
    return tuple(KeyEvent(parse_action(event["key"]), event["down"], _seconds(event)) for event in keys)


def _read_header(record: dict[str, Any]) -> tuple[Episode, tuple[int, int], int]:
    if record.get("format") != FORMAT:
        raise InputError("this is not the header of an episode, such as `ppl learn --out` writes")
    if record["version"] not in (1, VERSION):
        raise InputError(
            f"format version {record['version']!r} is unknown; this release reads versions 1 and {VERSION}"
        )
    episode = Episode(
        str(record["game"]), _integer(record, "level", 0, 999), _integer(record, "seed", -(2**64), 2**64), []
    )
    if record["version"] > 1:
        episode.dialect = dialect_named(record["dialect"]).name
    if record.get("frames_per_key") is not None:
        episode.frames_per_key = _integer(record, "frames_per_key", 1, MAX_FRAMES_PER_KEY)
    shape = _integer(record, "width", 1, MAX_SIDE), _integer(record, "height", 1, MAX_SIDE)
    return episode, shape, _integer(record, "frames", 1, MAX_FRAMES + 1)


def _read_frame(record: dict[str, Any], earlier: list[Observation], shape: tuple[int, int]) -> Observation:
    sprites, held = record["sprites"], record["held"]
    try:
        if len(sprites) > 2 * MAX_SPRITES:
            raise InputError(f"more sprites than the limit of {MAX_SPRITES:,}")
        ids, colors, xs, ys = zip(*sorted(sprites), strict=True) if sprites else [()] * 4
        numbers = np.array([ids, xs, ys], float) * [[1], [CELL], [CELL]]
        named = all(_COLOR.fullmatch(color) for color in {*colors, *held.keys()})
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        message = "sprites must be a list of [id, colour, x, y], and held a count for each colour"
        raise (error if isinstance(error, InputError) else InputError(message)) from None
    if not named:
        raise InputError("a colour must be a name in capitals, such as RED")
    limits = np.array([[0, -CELL, -CELL], [_MAX_INTEGER, shape[0] * CELL, shape[1] * CELL]])[..., None]
    if not ((numbers >= limits[0]) & (numbers <= limits[1])).all():
        raise InputError("a sprite is off the board, or its id is negative")
    ids, x, y = numbers.round().astype(np.int32)
    if (np.diff(ids) == 0).any():
        raise InputError("two sprites have the same id")
    if record["avatar"] is not None and _integer(record, "avatar", 0, _MAX_INTEGER) not in ids:
        raise InputError("the avatar is not among the sprites")
    if record["avatar"] is None and not earlier:
        raise InputError("the first frame has no avatar")
    flags = {key: record[key] for key in ("won", "lost", "cut_off")}
    if not all(isinstance(flag, bool) for flag in flags.values()) or sum(flags.values()) > 1:
        raise InputError("won, lost and cut_off must be true or false, and at most one of them true")
    counts = {color: count for color in held if (count := _integer(held, color, -1, _MAX_INTEGER))}
    if type(reward := record["reward"]) not in (int, float) or not abs(reward) <= _MAX_INTEGER:
        raise InputError(f"reward must be a number from {-_MAX_INTEGER:,} to {_MAX_INTEGER:,}")
    frame = Observation(
        len(earlier), shape, ids, tuple(colors), x, y, record["avatar"], counts, reward, **flags
    )
    return frame.sharing(earlier[-1]) if earlier else frame
