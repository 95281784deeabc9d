"""Scalar JAX code as machine code: a jaxpr is lowered to LLVM, cached on disk, and called with or without XLA."""

from .gpu import device_named
from .kernel import kernel

__all__ = ["device_named", "kernel"]
