"""One person's play on disk, as `ppl infer`, `ppl advice write` and `ppl experiment --play` read it."""

import itertools
from pathlib import Path

from ppl.errors import InputError
from ppl.files import write_atomically

from ..episodes import save_episode
from ..experiments.materials import HEARD_FILE, MESSAGE_FILE
from ..observation import Episode


class Recording:
    """It takes the first free folder of GAME_0, GAME_1, ..., so nobody's play is ever replaced."""

    def __init__(self, root: Path, game: str, heard: str) -> None:
        for number in itertools.count():
            try:
                (folder := root / f"{game}_{number}").mkdir(parents=True)
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise InputError(f"{root}: cannot be written: {error.strerror}") from None
        self.folder, self._num_episodes = folder, 0
        if heard:
            write_atomically(folder / HEARD_FILE, heard + "\n")

    def add_episode(self, episode: Episode) -> None:
        name = f"{self._num_episodes:04}_lvl{episode.level}.jsonl.gz"
        save_episode(episode, self.folder / "episodes" / name)
        self._num_episodes += 1

    def save_message(self, message: str) -> None:
        write_atomically(self.folder / MESSAGE_FILE, message + "\n")
