"""PiLoT from the stimuli's text to people's ratings, and the translator alone on labelled descriptions.

python benchmarks/blocks.py ratings DATA [--out DIR]
python benchmarks/blocks.py labelled FILE.tsv
python benchmarks/blocks.py steered DATA MODEL [--every 2]

A row of FILE.tsv has a description and then, each after a tab, the programs that are fair readings of it. The
word `refuse` among them says that refusing it is right. Lines that start with # are skipped.
"""

import os
import time
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from joblib.externals.loky import get_reusable_executor

from ppl.errors import InputError
from ppl.files import read_text
from ppl.models.blockworld import parse_program, predict, story, translate
from ppl.models.blockworld.evaluation import fits
from ppl.models.blockworld.human_data import load_stimuli
from ppl.models.blockworld.pictures import draw_scatter
from ppl.models.blockworld.prompting import translate_with
from ppl.models.blockworld.scene import varied_scenes
from ppl.models.options import LmDtype, LmServer, load_language_model

app = typer.Typer()


@app.command()
def ratings(data: Path, out: Path | None = None):
    """Timed against the physics within the same run."""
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
        draw_scatter(stimuli, ratings, "PiLoT", out / "scatter.png")
        np.savetxt(out / "ratings.csv", ratings, "%.4f", ",")


@app.command()
def steered(data: Path, model: str, every: int = 1, lm_dtype: LmDtype = None, lm_server: LmServer = None):
    """A program is right if it agrees with the grammar's on each of 20,000 varied scenes."""
    lm, scenes, shares, start = (
        load_language_model(model, lm_dtype, None, lm_server),
        varied_scenes(20_000),
        [],
        time.process_time(),
    )
    stimuli, best = load_stimuli(data)[::every], 0
    for stimulus in stimuli:
        truth = translate(stimulus.text).evaluate(scenes)
        try:
            programs = translate_with(lm, stimulus.text)
        except InputError:
            print(f"refused  {stimulus.text}", flush=True)
            continue
        right = [(program.evaluate(scenes) == truth).all() for program in programs]
        shares.append(np.dot(right, list(programs.values())))
        best += right[0]
        print(f"{shares[-1]:7.2f}  {stimulus.text}  {next(iter(programs))}", flush=True)
    print(
        f"{len(stimuli) - len(shares)} of {len(stimuli)} refused; the likeliest program is right for {best}"
    )
    print(
        f"share on right programs {np.mean(shares):.2f}; {(time.process_time() - start) / len(stimuli):.1f} CPU s each"
    )


def verdicts(path, scenes):
    """Each row's verdict, text and reading. A reading is right if it agrees with a label on every scene."""
    for number, line in enumerate(read_text(path, max_bytes=10**7).split("\n"), 1):
        if not line.strip() or line.startswith("#"):
            continue
        text, *labels = line.strip().split("\t")
        try:
            fair = [parse_program(label).evaluate(scenes) for label in labels if label != "refuse"]
        except InputError as error:
            raise typer.BadParameter(f"{path}:{number}: {error}") from None
        if not labels or not all(label.any() for label in fair):
            raise typer.BadParameter(
                f"{path}:{number}: the row needs labels that some of the random scenes fit"
            )
        try:
            program = translate(text)
        except InputError as error:
            yield "right" if "refuse" in labels else "refused", text, str(error)
        else:
            read = program.evaluate(scenes)
            yield "right" if any((read == label).all() for label in fair) else "misread", text, str(program)


@app.command()
def labelled(file: Path):
    counts = Counter()
    for verdict, text, reading in list(verdicts(file, varied_scenes(100_000))):  # bad labels show first
        counts[verdict] += 1
        if verdict != "right":
            print(f"{verdict}: {text}\n    {reading}")
    for verdict in ("right", "misread", "refused"):
        print(
            f"{verdict}: {counts[verdict]} of {counts.total()} ({counts[verdict] / max(counts.total(), 1):.1%})"
        )


if __name__ == "__main__":
    app()
