"""What the game commands share."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from ppl.models.options import printable

if TYPE_CHECKING:
    from ..syntax.game import Game

GameName = Annotated[
    str, typer.Argument(metavar="GAME", help="A bundled game's name, a game's folder, or FOLDER/NAME.")
]
Dialect = Annotated[
    str | None,
    typer.Option(metavar="colas|empa", help="The frame rules, in place of those that the files imply."),
]
Preset = Annotated[str, typer.Option(help="'default', or 'paper' for the paper's inference and planner.")]

INTERRUPTED = 130


def open_game(name: str, dialect: str | None) -> "Game":
    from ..syntax.folder import load_game

    game = load_game(name, dialect)
    for warning in game.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return game


def configure_jax(cache: bool = True) -> None:
    from ..native import compiling

    compiling.configure_jax(cache)
