"""`ppl play`."""

import contextlib
import signal
import threading
import webbrowser
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ppl.errors import InputError
from ppl.models.folders import check_writable
from ppl.models.options import Seed, printable

from .options import Dialect, GameName, configure_jax, open_game


def play(
    game: GameName,
    dialect: Dialect = None,
    advice: Annotated[str, typer.Option(help="A message to keep in view.", show_default=False)] = "",
    advice_file: Annotated[Path | None, typer.Option(help="The same, from a text file.")] = None,
    out: Annotated[Path, typer.Option(help="Each participant gets a new folder in here.")] = Path("out/play"),
    seed: Seed = 0,
    lives: Annotated[int, typer.Option(help="A life ends with a loss, or at the frame cap.")] = 15,
    max_frames: Annotated[int, typer.Option(help="The frame cap of one attempt at a level.")] = 3000,
    frames_per_key: Annotated[int, typer.Option(help="The frames that a key press takes.")] = 4,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="By default, the same one each time, if it is free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Play a game in your browser and write advice, or teach the agent and watch it learn."""
    from ..language.listening.reading import check_length, read_advice_file

    if advice and advice_file:
        raise InputError("a player reads one message: give --advice or --advice-file, not both")
    heard = read_advice_file(advice_file) if advice_file else advice.encode(errors="replace").decode().strip()
    check_length(heard)
    loaded = open_game(game, dialect)
    configure_jax()
    from ..agent.match import Limits
    from ..web.arcade import Arcade
    from ..web.recording import Terms
    from ..web.server import Server

    arcade = Arcade(Terms(loaded, Limits(lives, max_frames, frames_per_key), seed, heard), out)
    check_writable(out)
    try:
        server = Server(arcade, _usual_port(out, loaded.name, heard) if port is None else port)
    except InputError:
        if port is not None:
            raise
        server = Server(arcade)
    with _stopping_on_signals(), server, contextlib.suppress(KeyboardInterrupt):
        print(f"Open {server.url} to play, in the {loaded.dialect} dialect. Ctrl-C stops.")
        print(f"Play is saved in {printable(str(out))}.")
        print(f"To watch the agent without playing first, open {server.url}#{arcade.host_key}", flush=True)
        if browser:
            # A browser that runs in the terminal would block, and find no server.
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()


def _usual_port(out: Path, game: str, heard: str) -> int:
    """The same command gets the same port, so that open pages find a restarted server."""
    return 20_000 + zlib.crc32(ascii((str(out.resolve()), game, heard)).encode()) % 10_000


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """A closed terminal or a `kill` stops the server as Ctrl-C does. Any further signal lets it finish saving."""

    def stop(*_: object) -> None:
        for number in before:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored already, as under nohup, stays so.
    before = {n: signal.signal(n, stop) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
