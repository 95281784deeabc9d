"""Scalar JAX code as machine code: a jaxpr is lowered to LLVM, cached on disk, and called with or without XLA."""

from .kernel import kernel

__all__ = ["kernel"]
