"""`ppl play`. It imports what it needs, so that `--help` stays quick."""

import contextlib
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from ppl.errors import InputError
from ppl.models.options import Seed, printable

from ..commands import GameName, configure_jax, open_game


def play(
    game: GameName,
    advice: Annotated[str, typer.Option(help="A message to keep in view.", show_default=False)] = "",
    advice_file: Annotated[Path | None, typer.Option(help="The same, from a text file.")] = None,
    out: Annotated[Path, typer.Option(help="Each player gets a new folder in here.")] = Path("out/play"),
    seed: Seed = 0,
    lives: Annotated[int, typer.Option(help="A life ends with a loss, or at the frame cap.")] = 15,
    max_frames: Annotated[int, typer.Option(help="The frame cap of one attempt at a level.")] = 3000,
    frames_per_key: Annotated[int, typer.Option(help="The frames that a key press takes.")] = 4,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="By default, any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Play a game in your browser and write advice, or teach the agent and watch it learn."""
    from ..language.reading import check_length, read_advice_file

    if advice and advice_file:
        raise InputError("a player reads one message: give --advice or --advice-file, not both")
    heard = read_advice_file(advice_file) if advice_file else advice.encode(errors="replace").decode().strip()
    check_length(heard)
    loaded = open_game(game)
    configure_jax()
    from ..match import Limits
    from ..views.results import claim_folder
    from .arcade import Arcade
    from .server import Server

    arcade = Arcade(loaded, Limits(lives, max_frames, frames_per_key), seed, heard, out)
    claim_folder(out, (), overwrite=False)
    with Server(arcade, port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Open {server.url} to play. Play is saved in {printable(str(out))}. Ctrl-C stops.", flush=True)
        if browser:
            # A browser that runs in the terminal would block, and find no server.
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()
