"""`ppl blocks` and `ppl blocks-eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ppl.errors import InputError
from ppl.models.folders import results_in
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

if TYPE_CHECKING:
    from ppl.lm import LanguageModel
    from ppl.models.blockworld.conditions import Program

Runs = Annotated[int, typer.Option(min=1, max=20_000, help="Simulated bumps in which some block falls.")]


def _translate(text: str, lm: "LanguageModel | None", seed: int) -> "dict[Program, float]":
    from ppl.models.blockworld.translation import translate

    if lm is None:
        return {translate(text): 1.0}
    from ppl.models.blockworld.prompting import translate_with

    return translate_with(lm, text, seed)


def blocks(
    texts: Annotated[
        list[str], typer.Argument(metavar="TEXT...", help="Descriptions of red and yellow blocks on a table.")
    ],
    written: Annotated[bool, typer.Option("--program", help="Each TEXT is a program, not English.")] = False,
    runs: Runs = 400,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the scenes, the histogram and a GIF.")
    ] = None,
    overwrite: Overwrite = False,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Predict whether more red or more yellow blocks fall when a described table is bumped."""
    from ppl.models.blockworld.notation import parse_program

    if written and lm:
        raise InputError("--program needs no translation, so it goes without --lm")
    model = load_language_model(lm, lm_dtype, lm_device_map, lm_server)
    programs = [{parse_program(text): 1.0} if written else _translate(text, model, seed) for text in texts]

    from ppl.models.blockworld.prediction import predict

    with results_in(out, ["blocks-*.png", "bump-*.gif"], overwrite) as folder:
        for number, (text, readings) in enumerate(zip(texts, programs, strict=True), 1):
            result = predict(readings, runs, seed)
            if folder:
                from ppl.models.blockworld.pictures import animate_bump, draw_prediction

                draw_prediction(text, result, folder / f"blocks-{number}.png")
                animate_bump(result.bumps[int(result.fallen.any(-1).argmax())], folder / f"bump-{number}.gif")
            if as_json:
                record = {
                    "text": text,
                    "program": str(next(iter(readings))),
                    "programs": {str(program): share for program, share in readings.items()},
                    "ratings": result.ratings.tolist(),
                    "mean": result.mean,
                }
                print(json.dumps(record | {"prior_probability": result.prior_probability}), flush=True)
                continue
            print(printable(text))
            for program, share in readings.items():
                print(f"  program  {program}" + f"  ({share:.0%})" * (len(readings) > 1))
            print(f"  fits 1 scene in {1 / result.prior_probability:,.0f}")
            for rating, p in enumerate(result.ratings, 1):
                label = {1: "more red", 7: "more yellow"}.get(rating, "")
                print(f"  {label:>11} {rating}  {p:.3f} {'#' * round(40 * p)}")
            print(f"  mean rating {result.mean:.2f}")


def blocks_eval(
    data: Annotated[
        Path, typer.Argument(help="The authors' data folder, or a CSV of counts for each stimulus.")
    ],
    baseline: Annotated[
        str | None, typer.Option(help="zero-shot or few-shot: ask the --lm model for the rating.")
    ] = None,
    runs: Runs = 400,
    out: Annotated[Path | None, typer.Option(help="A folder for the scatter plot.")] = None,
    overwrite: Overwrite = False,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare the predictions of `ppl blocks` with people's ratings."""
    import numpy as np
    from rich.console import Console
    from rich.progress import track

    from ppl.models.blockworld.evaluation import fits, held_out_examples
    from ppl.models.blockworld.human_data import load_stimuli
    from ppl.models.blockworld.prediction import predict
    from ppl.models.blockworld.prompting import ask_for_rating

    if baseline not in (None, "zero-shot", "few-shot") or (baseline and not lm):
        raise InputError("--baseline must be zero-shot or few-shot, and needs --lm")
    stimuli, model = load_stimuli(data), load_language_model(lm, lm_dtype, lm_device_map, lm_server)
    with results_in(out, ["scatter.png"], overwrite) as folder:
        rng, rows = np.random.default_rng(seed), []
        for index, stimulus in enumerate(
            track(stimuli, "Rating", console=Console(stderr=True), transient=True)
        ):
            try:
                if baseline and model:
                    examples = held_out_examples(stimuli, index, rng) if baseline == "few-shot" else []
                    rows.append(ask_for_rating(model, stimulus.text, examples))
                else:
                    rows.append(
                        predict(
                            _translate(stimulus.text, model, seed), runs, int(rng.integers(2**31))
                        ).ratings
                    )
            except InputError as error:
                raise InputError(f"{data}: stimulus {stimulus.id}: {error}") from None
        results = fits(stimuli, np.array(rows))
        for fit in results:
            r2 = "none" if fit.r2 is None else f"{fit.r2:.3f}"
            line = (
                f"{printable(fit.group):12} {fit.stimuli:3} stimuli   R² {r2}   distance {fit.distance:.3f}"
            )
            print(json.dumps(fit._asdict()) if as_json else line)
        if folder:
            from ppl.models.blockworld.pictures import draw_scatter

            draw_scatter(stimuli, np.array(rows), baseline or "PiLoT", folder / "scatter.png")
