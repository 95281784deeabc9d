"""Hearsay: probabilistic programs that learn from what they see and from what they are told."""

from pathlib import Path as _Path
from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports as _lazy_exports

# In a checkout, `inference/` and `models/` lie beside this package; a wheel has them inside it.
_root = _Path(__file__).resolve().parent.parent
if (_root / "pyproject.toml").is_file():
    __path__.append(str(_root))

if TYPE_CHECKING:
    from ppl.choices import ChoiceError, Partial, at, optional
    from ppl.combinators import Mask, Scan, Switch, Vmap
    from ppl.generative import GenerativeFunction, from_numpyro, gen
    from ppl.host import Host
    from ppl.interpreter import ControlFlowError
    from ppl.statements import call, condition, factor, observe, sample
    from ppl.trace import Trace

__all__ = [
    "ChoiceError",
    "ControlFlowError",
    "GenerativeFunction",
    "Host",
    "Mask",
    "Partial",
    "Scan",
    "Switch",
    "Trace",
    "Vmap",
    "at",
    "call",
    "condition",
    "factor",
    "from_numpyro",
    "gen",
    "observe",
    "optional",
    "sample",
]

if not TYPE_CHECKING:
    __getattr__ = _lazy_exports(
        __name__,
        __all__,
        ("choices", "trace", "interpreter", "statements", "generative", "combinators", "host"),
    )
