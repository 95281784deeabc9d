"""What the game commands share."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppl.models.options import printable

if TYPE_CHECKING:
    from ..agent.variant import Variant
    from ..syntax.game import Game

GameName = Annotated[
    str, typer.Argument(metavar="GAME", help="A bundled game's name, a game's folder, or FOLDER/NAME.")
]
Dialect = Annotated[
    str | None,
    typer.Option(metavar="colas|empa", help="The frame rules, in place of those that the files imply."),
]
Preset = Annotated[str, typer.Option(help="'default', or 'paper' for the paper's inference and planner.")]
AdviceTexts = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="A message from one teacher. May be repeated.")
]
AdviceFiles = Annotated[list[Path] | None, typer.Option(help="The same, from a text file.")]

_AGENT = "Changing the agent"
PriorFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A prior, as `ppl prior` writes it.", rich_help_panel=_AGENT),
]
Particles = Annotated[int | None, typer.Option(help="By default 20.", rich_help_panel=_AGENT)]
Moves = Annotated[
    int | None,
    typer.Option(help="For each particle and colour in a step; by default 12.", rich_help_panel=_AGENT),
]
Exploration = Annotated[
    str | None,
    typer.Option(
        metavar="RULE", help="curious (default), reckless, nearest or none.", rich_help_panel=_AGENT
    ),
]
Planner = Annotated[
    str | None, typer.Option(metavar="NAME", help="search (default) or genetic.", rich_help_panel=_AGENT)
]

INTERRUPTED = 130


def open_game(name: str, dialect: str | None) -> "Game":
    from ..syntax.folder import load_game

    game = load_game(name, dialect)
    for warning in game.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return game


def variant_of(
    preset: str,
    prior: Path | None,
    particles: int | None,
    moves: int | None,
    exploration: str | None = None,
    planner: str | None = None,
) -> "Variant":
    from ..agent.variant import Variant
    from ..theory.prior import Prior

    given: dict[str, Any] = {
        name: n for name, n in (("particles", particles), ("moves", moves)) if n is not None
    }
    inference = dataclasses.replace(Variant(preset).settings, **given) if given else None
    return Variant(preset, Prior.load(prior) if prior else None, inference, exploration, planner)


def configure_jax(cache: bool = True) -> None:
    from ..native import compiling

    compiling.configure_jax(cache)
