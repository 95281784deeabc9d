"""Folders of results: one command writes in each at a time, and old results stay until the new are whole."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ppl.errors import InputError

_LOCK, _UNFINISHED, _WHOLE, _STALE = ".hearsay-lock", ".unfinished", ".whole", ".stale"


@contextlib.contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turns the system's refusals into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None


def check_writable(folder: Path) -> None:
    """Fail now, and not when the work is done."""
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def check_free(files: Sequence[Path], overwrite: bool) -> None:
    """The same for single files, which must not replace others unasked."""
    for path in files:
        check_writable(path.parent)
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file is to be written")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists already; choose another name, or add --overwrite")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a folder and hold it. The system frees the lock when its process ends, in whatever way."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK, thread_local=False)
    check_writable(folder)
    with writing_in(folder):
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another command is writing in {folder}; wait for it to end, or choose another folder"
            ) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def results_in(
    folder: Path | None, names: Sequence[str], overwrite: bool, keep_partial: bool = False
) -> Iterator[Path | None]:
    """Where to write a command's results, if it has a `folder`. Refuses at once to replace others unasked.

    With `keep_partial`, what a stopped command wrote stays: in place, or beside any earlier results.
    """
    if folder is None:
        yield None
        return
    with locked(folder):
        with writing_in(folder):
            _install(folder)
            old = _named(folder, names)
        if old and not overwrite:
            raise InputError(f"{old[0]} exists already; choose another folder, or add --overwrite")
        if keep_partial and not old:
            yield folder
        else:
            with replacing(folder, names, keep_partial) as draft:
                yield draft


@contextlib.contextmanager
def replacing(folder: Path, names: Sequence[str], keep_partial: bool = False) -> Iterator[Path]:
    """A draft folder, whose files replace all those of `names` in `folder` if the block ends well.

    A name is a path within the folder, in which `*` stands for a number. Other files are left alone.
    """
    draft = folder / _UNFINISHED
    with writing_in(folder):
        _install(folder)
        for path in filter(Path.is_dir, _named(folder, names)):
            raise InputError(f"{path} is a folder, where a file is to be written; move it away")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
    try:
        yield draft
        with writing_in(folder):
            for name in (path.relative_to(folder) for path in _named(folder, names)):
                if not (draft / name).exists():
                    (draft / _STALE / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / _STALE / name).touch()
            draft.rename(folder / _WHOLE)
            _install(folder)
    finally:
        if not (keep_partial and _files(draft)):
            shutil.rmtree(draft, ignore_errors=True)


def _install(folder: Path) -> None:
    """Move a whole draft into place. If that is cut short, the next command to use the folder completes it."""
    if not (whole := folder / _WHOLE).is_dir():
        return
    for name in _files(whole / _STALE):
        (folder / name).unlink(missing_ok=True)
        (whole / _STALE / name).unlink()
    for name in _files(whole):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(whole / name, folder / name)
    shutil.rmtree(whole)


def _files(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def _named(folder: Path, names: Sequence[str]) -> list[Path]:
    found = []
    for name in map(Path, names):
        form = re.compile(re.escape(name.name).replace(r"\*", "[0-9]+"), re.IGNORECASE)
        found += sorted(path for path in (folder / name.parent).glob("*") if form.fullmatch(path.name))
    return found
