"""What made a run, so that the runs of different agents are never pooled."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path

import ppl

MadeBy = dict[str, str]  # empty for a run stored before this was recorded

_VGDL = Path(__file__).resolve().parents[1]
# These show results, keep them or hand out work. A change to them changes no run.
_BYSTANDERS = (
    *("web/*", "web/*/*", "views/*", "games/*/*", "commands/*", "native/compiling.py"),
    *(f"experiments/{name}.*" for name in ("plots", "report", "statistics", "store", "study", "tables")),
)


@functools.cache
def made_by() -> MadeBy:
    """`code` is a digest of the source and the trained listener, and alone decides whether runs are alike."""
    from ppl import inference

    roots = Path(ppl.__file__).parent, Path(inference.__file__).parent
    paths = [*roots[0].glob("*.py"), *roots[0].glob("lm/*.py"), *roots[1].glob("*.py")]
    paths += [_VGDL.parent / "spelling.py", *_VGDL.rglob("*")]
    return {"code": code_digest(paths), **{name: _version(name) for name in ("hearsay-ppl", "jax", "numpy")}}


def code_digest(paths: list[Path]) -> str:
    """The same wherever the files lie, and with either kind of line ending."""
    digests = [
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
        for path in paths
        if path.suffix in (".py", ".txt", ".npz") and path.name[0] != "."
        if not any(path.match(f"vgdl/{pattern}") for pattern in _BYSTANDERS)
    ]
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]


def alike(one: MadeBy, other: MadeBy) -> bool:
    return one.get("code") == other.get("code")


def describe(maker: MadeBy) -> str:
    if not maker:
        return "an earlier Hearsay, which did not record its version"
    return f"Hearsay {maker.get('hearsay-ppl')} (code {maker.get('code')})"


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"
