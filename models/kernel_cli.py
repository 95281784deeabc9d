"""`ppl bench kernels`. It lives here, above the harness, because some tasks come from the case studies."""

import pkgutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ppl.errors import InputError
from ppl.models.options import Json

TASKS = {
    "filter": "ppl.inference.benchmark:filter_task",
    "tempering": "ppl.inference.benchmark:tempering_task",
    "single-site": "ppl.inference.benchmark:single_site_task",
    "trans-dimensional": "ppl.inference.benchmark:trans_dimensional_task",
    "goal": "ppl.models.kernel_tasks:goal_task",
    "blocks": "ppl.models.kernel_tasks:blocks_task",
    "rules": "ppl.models.vgdl.theory.kernel_task:rules_task",
}
MAX_PARTICLE_STEPS = 100_000_000


def kernels(
    task: Annotated[list[str] | None, typer.Option(help=f"One of {', '.join(TASKS)}. Default: all.")] = None,
    particles: Annotated[list[int] | None, typer.Option(min=1, help="Repeat to compare several.")] = None,
    steps: Annotated[list[int] | None, typer.Option(min=1, help="Repeat to compare several.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=10_000)] = 10,
    plot: Annotated[Path | None, typer.Option(help="Write a PNG of error over time and particles.")] = None,
    json: Json = False,
) -> None:
    """Time inference on tasks with known answers, beside the same algorithms in plain JAX."""
    if wrong := [name for name in task or () if name not in TASKS]:
        raise InputError(f"there is no task {wrong[0]!r}; the tasks are {', '.join(TASKS)}")
    from ppl.inference.benchmark import Results, compare
    from ppl.models.figures import save_figure

    results = Results([])
    for name in dict.fromkeys(task or TASKS):
        chosen = pkgutil.resolve_name(TASKS[name])()
        counts, lengths = particles or [chosen.num_particles], steps or [chosen.num_steps]
        if max(counts) * max(lengths) > MAX_PARTICLE_STEPS:
            raise InputError(f"{name}: particles times steps may be at most {MAX_PARTICLE_STEPS:,}")
        print(f"running {name}", file=sys.stderr)
        measured = compare(chosen, particles=counts, steps=lengths, seeds=seeds)
        results.rows.extend(measured.rows)
        if json:
            print(measured.to_json(), end="", flush=True)
    if not json:
        print(results)
    if plot:
        save_figure(results.plot(), plot)
