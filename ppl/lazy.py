"""Exports that are imported on first use. JAX takes a second to import, which `ppl --help` should not pay."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any


def lazy_exports(package: str, names: Sequence[str], modules: Sequence[str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. It looks for one of the `names` in each of the `modules`, lightest first."""

    def find(name: str) -> Any:
        for module in modules if name in names else ():
            if hasattr(source := import_module(f"{package}.{module}"), name):
                return vars(sys.modules[package]).setdefault(name, getattr(source, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
