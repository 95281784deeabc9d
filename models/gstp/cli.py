"""`ppl goal` and `ppl walk`."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from ppl.errors import InputError
from ppl.models.folders import results_in
from ppl.models.gstp.grid import PAPER_GRID, Grid, load_grid
from ppl.models.options import (
    Json,
    Lm,
    LmDeviceMap,
    LmDtype,
    LmServer,
    Overwrite,
    Seed,
    load_language_model,
    printable,
)

Map = Annotated[Path | None, typer.Option("--map", help="A text file: . floor, # wall, A start, 1-9 goals.")]
Prior = Annotated[str | None, typer.Option(help="A weight for each goal, as in 1,1,2,1.")]


def _grid(path: Path | None, prior: str | None) -> Grid:
    grid = load_grid(path) if path else PAPER_GRID
    if prior is None:
        return grid
    try:
        weights = [float(weight) for weight in re.split(r"\s*[,;\s]\s*", prior.strip())]
    except ValueError:
        raise InputError(f"--prior needs numbers separated by commas, not {prior!r}") from None
    return grid.with_prior(weights)


def goal(
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="Descriptions of walks.")],
    finished: Annotated[bool, typer.Option("--finished", help="The walk is known to be over.")] = False,
    map_file: Map = None,
    prior: Prior = None,
    reader: Annotated[str, typer.Option(help="paper (three-word phrases), everyday, or auto.")] = "auto",
    particles: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="Use a particle filter; the paper has 200.")
    ] = None,
    rejuvenation: Annotated[int, typer.Option(min=0, max=1000, help="MH sweeps after each phrase.")] = 0,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Ask the --lm model directly instead.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for one picture of each description.")] = None,
    overwrite: Overwrite = False,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Infer where a walker is heading from a description of the walk."""
    from ppl.models.gstp.listener import infer_goal

    grid = _grid(map_file, prior)
    if baseline and (lm is None or out or particles or prior or finished):
        raise InputError("--baseline needs --lm, and goes without --out, --particles, --prior and --finished")
    model = load_language_model(lm, lm_dtype, lm_device_map, lm_server)
    with results_in(out, ["goal-*.png"], overwrite) as folder:
        for number, text in enumerate(texts, 1):
            if baseline and model:
                from ppl.models.gstp.baseline import ask_directly

                posterior, steps, details = ask_directly(text, grid, model), [], {}
            else:
                result = infer_goal(
                    text,
                    grid,
                    finished=finished,
                    lm=model,
                    reader=reader,
                    particles=particles,
                    rejuvenation=rejuvenation,
                    seed=seed,
                )
                posterior, details = (
                    result.posterior,
                    {"phrases": result.phrases, "history": result.history.tolist()},
                )
                steps = list(zip([*result.phrases, "(arrived)"], result.history[1:], strict=False))
                if not result.phrases:
                    print(
                        f'warning: no move was found in "{printable(text)}", so this is the prior',
                        file=sys.stderr,
                    )
                if folder:
                    from ppl.models.gstp.pictures import draw_posterior

                    draw_posterior(text, grid, result, folder / f"goal-{number}.png")
            if as_json:
                print(json.dumps({"text": text, "posterior": posterior.tolist(), **details}))
                continue
            print(printable(text))
            print(" " * 32 + "".join(f"  goal {goal}" for goal in range(1, len(grid.goals) + 1)))
            for label, row in steps or [("", posterior)]:
                print(f"  {printable(label):30}" + "".join(f"{p:8.3f}" for p in row))


def walk(
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many walks.")] = 5,
    map_file: Map = None,
    prior: Prior = None,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run the model of `ppl goal` forward: sample goals, walks and noisy descriptions."""
    import jax

    from ppl.models.gstp.story import speaker

    args = _grid(map_file, prior), load_language_model(lm, lm_dtype, lm_device_map, lm_server)
    for key in jax.random.split(jax.random.key(seed), count):
        said = speaker.simulate(key, args).retval
        runs = " ".join(f"{'NESW'[direction]}{length}" for direction, length in said.runs)
        record = {"text": said.text, "goal": said.goal + 1, "runs": runs}
        print(json.dumps(record) if as_json else f"goal {said.goal + 1}  {runs:24}  {printable(said.text)}")
