"""Episodes as the play of particular people: who played them, what they had been told, and when they could choose."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ppl.errors import InputError
from ppl.files import read_text

from ..agent.learner import Learner
from ..agent.match import Limits, frames_of_key
from ..engine.observation import Episode
from ..experiments.materials import HEARD_FILE, episode_files, episode_folders, note_in
from ..perception.episodes import load_episode
from ..rules.grid import Action

_MAX_BYTES = 10_000_000


@dataclass(frozen=True)
class Recording:
    """One player's episodes of one game, in order. `frames_per_key` is for those whose header lacks it."""

    episodes: Sequence[Episode]
    advice: Sequence[str] = ()
    frames_per_key: int = 4
    player: str = ""
    files: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.episodes:
            raise InputError("there are no episodes")
        first = self.episodes[0]
        paces = [
            e.frames_per_key or Limits(frames_per_key=self.frames_per_key).frames_per_key
            for e in self.episodes
        ]
        object.__setattr__(self, "frames_per_key", paces[0])
        for number, (episode, pace) in enumerate(zip(self.episodes, paces, strict=True)):
            if (episode.game, episode.dialect, pace) != (first.game, first.dialect, paces[0]):
                raise InputError(
                    f"{self.name(number)}: its game, dialect or frames per key differ from the first's"
                )
            self.decisions(number)

    def name(self, number: int) -> str:
        return self.files[number] if self.files else f"episode {number}"

    def decisions(self, number: int) -> set[int]:
        """The frames of an episode that a choice of key led to, no key included."""
        frames, due = set(), 1
        for frame, action in enumerate(self.episodes[number].actions, 1):
            if frame == due:
                frames.add(frame)
                due += len(frames_of_key(action, self.frames_per_key))
            elif action != Action.NOOP:
                raise InputError(
                    f"{self.name(number)}:{frame + 2}: a key is pressed at frame {frame}, which {self.frames_per_key}"
                    " frames per key would not allow; give the player's reaction time with --frames-per-key"
                )
        return frames

    def learner(self, seed: int, **settings: Any) -> Learner:
        terms: dict[str, Any] = {
            "dialect": self.episodes[0].dialect,
            "frames_per_key": self.frames_per_key,
            "advice": self.advice,
        }
        return Learner(seed, memory=False, **terms | settings)

    def replay(self, learner: Learner) -> Iterator[tuple[int, int, Any]]:
        """Show it each frame. Yields the episode, the frame, and what each key had been worth if it was a decision."""
        for number, episode in enumerate(self.episodes):
            learner.begin(episode.frames[0], episode.level)
            yield number, 0, None
            decisions = self.decisions(number)
            for frame, action in enumerate(episode.actions, 1):
                worths = learner.key_worths() if frame in decisions else None
                learner.observe(action, episode.frames[frame])
                yield number, frame, worths


def load_recordings(
    paths: Sequence[str | Path], advice: Sequence[str] | None = None, frames_per_key: int = 4
) -> list[Recording]:
    """From episode files, and from folders with any below them. Each folder of episodes is one sitting.

    Unless it is given, the advice is what `ppl play` or `ppl learn` noted beside the episodes. Sittings with one
    participant's id are of one player.
    """
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        for file in [f for d in episode_folders(path) for f in episode_files(d)] if path.is_dir() else [path]:
            if files.setdefault(file.resolve(), file) is not file:
                raise InputError(f"{file}: this episode is given twice")
    sittings: dict[tuple[Path, str], list[tuple[str, Episode]]] = {}
    for file in files.values():
        episode = load_episode(file)
        sittings.setdefault((file.absolute().parent, episode.game), []).append((str(file), episode))
    homes = {folder: folder.parent if folder.name == "episodes" else folder for folder, _ in sittings}
    names = [home.name for home in homes.values()]
    recordings = []
    for (folder, _), entries in sittings.items():
        home, (own_files, episodes) = homes[folder], zip(*entries, strict=True)
        player = _field(home / "session.json", "id", str) or (
            home.name if names.count(home.name) == 1 else str(home)
        )
        heard = _heard(home) if advice is None else advice
        recordings.append(Recording(episodes, heard, frames_per_key, player, own_files))
    return recordings


def _heard(home: Path) -> list[str]:
    if message := note_in(home, HEARD_FILE).strip():
        return [message]
    teachers = _field(home / "result.json", "teachers", list)
    return [str(teacher.get("message", "")) for teacher in teachers if isinstance(teacher, dict)]


def _field(path: Path, name: str, kind: type) -> Any:
    if not path.is_file():
        return kind()
    try:
        record = json.loads(read_text(path, _MAX_BYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}:{getattr(error, 'lineno', 1)}: this is not JSON") from None
    return record[name] if isinstance(record, dict) and isinstance(record.get(name), kind) else kind()
