"""What ten times the steps or particles costs, in time and in the memory of the compiled program."""

import dataclasses

import jax

from ppl.inference import benchmark
from ppl.printing import text_table

CASES = {  # each is a task, with its particles and steps, for a scale of 1 or 10
    "filter, particles": lambda scale: (benchmark.filter_task(), 10_000 * scale, 1),
    "filter, series": lambda scale: (benchmark.filter_task(100 * scale), 10_000, 1),
    "tempering, particles": lambda scale: (benchmark.tempering_task(), 10_000 * scale, 20),
    "tempering, powers": lambda scale: (benchmark.tempering_task(), 10_000, 20 * scale),
    "single-site, sweeps": lambda scale: (benchmark.single_site_task(), 1, 250 * scale),
    "single-site, series": lambda scale: (benchmark.single_site_task(200 * scale), 1, 250),
}


def cost(task, particles, steps):
    program = (
        jax.jit(lambda key: task.run(task.kernel, key, particles, steps)).lower(jax.random.key(0)).compile()
    )
    alone = dataclasses.replace(task, run=lambda _, key, *size: program(key), baselines={})
    (row,) = benchmark.compare(alone, seeds=5).rows
    return row.seconds, row.cpu_seconds, program.memory_analysis().temp_size_in_bytes


if __name__ == "__main__":
    rows = [["ten times the", "time", "CPU time", "memory"]]
    for name, case in CASES.items():
        pairs = zip(cost(*case(1)), cost(*case(10)), strict=True)
        rows.append([name, *(f"x{large / small:.1f}" for small, large in pairs)])
    print(text_table(rows))
