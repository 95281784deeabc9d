"""Comparing kernels on tasks with known answers."""

from ppl.inference.benchmark.harness import Results, Task, compare
from ppl.inference.benchmark.tasks import (
    filter_task,
    single_site_task,
    tempering_task,
    trans_dimensional_task,
)

__all__ = [
    "Results",
    "Task",
    "compare",
    "filter_task",
    "single_site_task",
    "tempering_task",
    "trans_dimensional_task",
]
