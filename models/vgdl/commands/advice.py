"""The `ppl advice` commands."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppl.errors import InputError
from ppl.models.options import Json, Lm, LmDeviceMap, LmDtype, LmServer, Seed, load_language_model, printable

from .options import Dialect, GameName, configure_jax, open_game

if TYPE_CHECKING:
    from ..language.listening.reading import Reading

advice = typer.Typer(help="Read and write advice about a game.", no_args_is_help=True)


@advice.command()
def read(
    game: GameName,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Text files, one message in each.")],
    dialect: Dialect = None,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    as_json: Json = False,
) -> None:
    """Show what is understood of advice. The listener is told the game's colours, and none of its rules."""
    from ..language.claims import colors_of
    from ..language.listening.advice import listener_for
    from ..language.listening.reading import read_advice_file

    colors = colors_of(open_game(game, dialect))
    messages = [read_advice_file(path) for path in files]
    listener = listener_for(load_language_model(lm, lm_dtype, lm_device_map, lm_server))
    for path, message in zip(files, messages, strict=True):
        reading = listener.read(message, colors)
        _show(json.dumps(_record(path, reading)) if as_json else _report(path, reading))


def _show(text: str) -> None:
    """A message may hold characters that the terminal's encoding lacks."""
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)


def _record(path: Path, reading: "Reading") -> dict[str, Any]:
    return {
        "file": str(path),
        "colors": reading.facts,
        "claims": [
            {**claim._asdict(), "text": str(claim), "confidence": confidence}
            for claim, confidence in reading.claims.items()
        ],
        "not_understood": reading.not_understood,
        "unmatched": reading.unmatched,
        "waiting": reading.waiting,
        "unseen": [str(claim) for claims in reading.unseen.values() for claim in claims],
    }


def _report(path: Path, reading: "Reading") -> str:
    lines = [f"{path}:"]
    for sentence, claims in reading.sentences:
        understood = [f"    {confidence:4.0%}  {claim}" for claim, confidence in claims.items()]
        if sentence in reading.waiting:
            understood.append("          applies to whatever is seen to move")
        understood += [
            f"          {claim} (no such colour here)" for claim in reading.unseen.get(sentence, ())
        ]
        lines += [f"  {' '.join(sentence.split())}", *(understood or ["          not understood"])]
    if reading.unmatched:
        lines.append(f"  No one colour of this game fits: {', '.join(reading.unmatched)}.")
    if not (reading.claims or reading.waiting or reading.unseen):
        lines.append("  Nothing here was understood as advice about this game, so it would change nothing.")
    return "\n".join(map(printable, lines))


@advice.command()
def write(
    game: GameName,
    episodes: Annotated[
        list[Path] | None, typer.Argument(metavar="[EPISODE...]", help="Episode files, after --from.")
    ] = None,
    from_play: Annotated[
        bool, typer.Option("--from", help="Advise from the episodes that follow, not from the true rules.")
    ] = False,
    seed: Seed = 0,
    dialect: Dialect = None,
    lm: Lm = None,
    lm_dtype: LmDtype = None,
    lm_device_map: LmDeviceMap = None,
    lm_server: LmServer = None,
    as_json: Json = False,
) -> None:
    """Write advice from a game's true rules, or from someone's play of it."""
    if from_play != bool(episodes):
        raise InputError("to advise from play, give the episode files after --from: --from EPISODE...")
    loaded = open_game(game, dialect)
    from ..language.speaking.writer import write_advice

    model, beliefs = load_language_model(lm, lm_dtype, lm_device_map, lm_server), None
    if episodes:
        configure_jax()
        from ..agent.run import infer
        from ..perception.episodes import load_episode

        played = [load_episode(path) for path in episodes]
        for path, episode in zip(episodes, played, strict=True):
            if episode.game != loaded.name:
                raise InputError(f"{path}: this is an episode of {episode.game!r}, not of {loaded.name!r}")
        beliefs = infer(played, seed=seed)
    message = write_advice(beliefs or loaded, seed=seed, model=model)
    _show(json.dumps({"advice": message}) if as_json else printable(message))
