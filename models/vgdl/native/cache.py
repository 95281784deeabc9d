"""Machine code on disk, so that a new process neither traces a kernel nor compiles it."""

import contextlib
import functools
import hashlib
import inspect
import json
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from llvmlite import binding as llvm

from ppl.errors import InputError
from ppl.files import cache_folder, write_atomically

MAX_BYTES = 50_000_000  # past this, the entries that were used longest ago are deleted
SOURCE = Path(__file__).parents[1]
_VERSION = 1
_forgone = False


def forgo() -> None:
    """From now on a kernel may trace code from elsewhere, which no key covers."""
    global _forgone
    _forgone = True


def covers(function: Callable[..., Any]) -> bool:
    return not _forgone and Path(inspect.getfile(function)).is_relative_to(SOURCE)


def folder() -> Path:
    return cache_folder("native")


@functools.cache
def _surroundings() -> list[Any]:
    """All that machine code depends on, besides its kernel's name and arguments."""
    sources = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(SOURCE.rglob("*.py"))]
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return [_VERSION, *sources, *map(version, ("jax", "jaxlib", "llvmlite", "numpy")), *processor]


def key_of(description: str) -> str:
    return hashlib.sha256(repr([description, *_surroundings()]).encode()).hexdigest()[:32]


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).hexdigest().encode()


def fetch(key: str) -> tuple[Any, bytes] | None:
    """The header and the code, unless the entry is missing or damaged."""
    try:
        checksum, _, content = (path := folder() / f"{key}.kernel").read_bytes().partition(b"\n")
    except (OSError, RuntimeError):  # the latter if there is no home folder
        return None
    if checksum != _checksum(key, content):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    header, _, code = content.partition(b"\n")
    return json.loads(header), code


def keep(key: str, header: Any, code: bytes) -> None:
    """Where the cache cannot be written, each process compiles for itself."""
    content = json.dumps(header).encode() + b"\n" + code
    with contextlib.suppress(OSError, RuntimeError, InputError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(folder() / f"{key}.kernel", _checksum(key, content) + b"\n" + content)
        entries, total = [(path.stat(), path) for path in folder().glob("*.kernel")], 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if (total := total + status.st_size) > MAX_BYTES:
                path.unlink(missing_ok=True)
