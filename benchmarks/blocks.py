"""PiLoT from the stimuli's text to people's ratings, timed against the physics within the same run.

python benchmarks/blocks.py DATA [OUT]
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from joblib.externals.loky import get_reusable_executor

from ppl.models.blockworld import predict, story, translate
from ppl.models.blockworld.evaluation import fits
from ppl.models.blockworld.human_data import load_stimuli
from ppl.models.blockworld.pictures import draw_scatter


def main(data, out=None):
    simulate, physics = story.physics.function, np.zeros(3)

    def timed_physics(scenes, *knocks):
        wall, cpu = time.perf_counter(), time.process_time()
        fallen = simulate(scenes, *knocks)
        physics[:] += time.perf_counter() - wall, time.process_time() - cpu, len(fallen)
        return fallen

    story.physics.function = timed_physics
    stimuli, wall, cpu = load_stimuli(data), time.perf_counter(), time.process_time()
    ratings = np.array([predict(translate(s.text), seed=seed).ratings for seed, s in enumerate(stimuli)])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    get_reusable_executor(reuse=True).shutdown()  # the workers' CPU time is counted when they exit
    workers = os.times().children_user + os.times().children_system
    for fit in fits(stimuli, ratings):
        print(
            f"{fit.group:12} {fit.stimuli:3} stimuli   R² {fit.r2 or np.nan:.3f}   distance "
            f"{fit.distance:.3f}"
        )
    print(f"whole    {wall:6.1f} s  {cpu + workers:6.1f} CPU s")
    print(f"physics  {physics[0]:6.1f} s  {physics[1] + workers:6.1f} CPU s  ({physics[2]:,.0f} simulations)")
    print(f"ratio    {wall / physics[0]:6.2f}    {(cpu + workers) / (physics[1] + workers):6.2f}")
    if out:
        draw_scatter(stimuli, ratings, "PiLoT", Path(out) / "scatter.png")
        np.savetxt(Path(out) / "ratings.csv", ratings, "%.4f", ",")


if __name__ == "__main__":
    main(*sys.argv[1:])
