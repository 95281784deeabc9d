"""Hearsay: probabilistic programs that learn from what they see and from what they are told."""

from pathlib import Path as _Path

# In a checkout, `inference/` and `models/` lie beside this package; a wheel has them inside it.
_root = _Path(__file__).resolve().parent.parent
if (_root / "pyproject.toml").is_file():
    __path__.append(str(_root))
