"""`ppl prior`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ppl.models.folders import check_free
from ppl.models.options import Json, Overwrite, Seed, printable

from .options import Dialect, configure_jax, open_game

if TYPE_CHECKING:
    from ..syntax.game import Game
    from ..theory.beliefs import Beliefs


def prior(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="GAME|RUN...", help="Games, folders of games, or folders with episodes below them."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="For `--prior FILE`.")],
    seed: Seed = 0,
    dialect: Dialect = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Learn a prior over games, from their files or from the beliefs that recorded runs support."""
    check_free([out], overwrite)
    configure_jax()
    from ..theory.transfer import learn_prior

    found = [own for source in sources for own in _read(source, dialect, seed)]
    learn_prior(found, seed).save(out)
    text = printable(f"Saved {out}, from {len(found)} game{'s' * (len(found) > 1)}")
    print(json.dumps({"games": len(found), "prior": str(out)}) if as_json else text)


def _read(source: str, dialect: str | None, seed: int) -> "list[Game | Beliefs]":
    from ..agent.run import infer
    from ..experiments.materials import games_under
    from ..people.recordings import load_recordings

    path = Path(source)
    if path.is_dir() and any(path.rglob("*.jsonl.gz")):
        beliefs: list[Game | Beliefs] = []
        for recording in load_recordings([path], advice=(), frames_per_key=1):
            print(printable(f"Inferring the rules that {recording.player} saw"), file=sys.stderr)
            beliefs.append(infer(recording.episodes, seed=seed))
        return beliefs
    places = games_under(path) if path.is_dir() else []
    return [open_game(str(place), dialect) for place in (places if len(places) > 1 else [source])]
