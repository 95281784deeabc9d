"""Reading users' text files and writing results."""

import os
import uuid
import zipfile
import zlib
from pathlib import Path

from ppl.errors import InputError

# What reading a zip of JSON and arrays raises if it is cut short, or is not what it should be.
DAMAGED_ARCHIVE = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    RuntimeError,
)


def read_text(path: str | Path, max_bytes: int) -> str:
    """A UTF-8 file's text, without its byte-order mark and with every line ending as a newline."""
    try:
        with open(path, "rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise InputError(f"{path}: the file is larger than the limit of {max_bytes:,} bytes")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None


def write_atomically(path: str | Path, data: bytes | str) -> None:
    """Write a whole file or leave it as it was. Missing folders are made."""
    path = Path(path)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data.encode() if isinstance(data, str) else data)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hearsay", name)
