"""Sharing direct calls of a kernel among the cores. A kernel lets go of Python's lock while it runs."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

T = TypeVar("T")


@functools.cache
def _pool(process: int) -> tuple[ThreadPoolExecutor, int]:
    """As many threads as XLA has, so that one setting limits both. A forked child needs threads of its own."""
    wanted = os.environ.get("PJRT_NPROC", "")
    count = max(int(wanted), 1) if wanted.isdigit() else joblib.cpu_count()
    return ThreadPoolExecutor(count, "kernel"), count


def in_shares(work: Callable[[int, int], T], count: int, least: int) -> list[T]:
    """`work(start, stop)` over ranges that cover `range(count)`, each of at least `least` if there are several."""
    pool, threads = _pool(os.getpid())
    shares = max(min(threads, count // max(least, 1)), 1)
    bounds = [count * share // shares for share in range(shares + 1)]
    others = [pool.submit(work, *bounds[share : share + 2]) for share in range(1, shares)]
    return [work(*bounds[:2]), *(other.result() for other in others)]
