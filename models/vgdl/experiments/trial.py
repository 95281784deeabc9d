"""One run of an experiment. A trial holds all that it needs, so a worker needs no shared disk."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from ppl.errors import InputError
from ppl.lm import version_of
from ppl.models.options import check_server, load_language_model

from ..agent.match import Limits, Match, Record, attempt_of
from ..agent.variant import Variant
from ..baselines import baseline_player
from ..engine.observation import Episode
from ..language.claims import colors_of
from ..language.listening.listener import built_in_listener
from ..native.compiling import CompileClock
from ..syntax.game import Game
from ..theory.transfer import learn_prior
from .deaths import deadly_colors, killer
from .materials import Play, game_digest
from .provenance import MadeBy, made_by

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

OUR_AGENT = "agent"


class ModelName(NamedTuple):
    name: str
    dtype: str | None = None
    version: str | None = None  # the commit and the real dtype, or what a server runs; early runs have none
    device_map: str | None = None
    server: str | None = None

    @property
    def record(self) -> list[str | None]:
        """What a run's outcome depends on."""
        return [self.name, None, self.version] if self.version else [self.name, self.dtype]


def model_named(
    name: str | None, dtype: str | None, device_map: str | None, server: str | None
) -> ModelName | None:
    check_server(name, server)
    return ModelName(name, dtype, version_of(name, dtype, server), device_map, server) if name else None


@dataclass(frozen=True)
class Trial:
    """`player` is our agent, "oracle", a baseline's name, or "person" to score `play` as it was recorded.

    Any other player, given `play`, reads the advice that our agent writes after watching it.
    """

    game: Game
    limits: Limits
    seed: int
    player: str = OUR_AGENT
    messages: tuple[str, ...] = ()
    language_likelihood: bool = True
    language_proposals: bool = True
    variant: Variant = field(default_factory=Variant)
    lm: ModelName | None = None
    play: Play | None = None
    sources: tuple[Game, ...] = ()  # the games to learn a prior from

    def configuration(self) -> dict[str, Any]:
        """All that the outcome depends on, as JSON values."""
        optional = {"variant": self.variant.changes(), "sources": sorted(map(game_digest, self.sources))}
        record = {name: value for name, value in vars(self).items() if name not in optional}
        return (
            record
            | {name: value for name, value in optional.items() if value}
            | {
                "preset": self.variant.preset,
                "game": self.game.name,
                "rules": game_digest(self.game),
                "limits": asdict(self.limits),
                "messages": list(self.messages),
                "lm": self.lm and self.lm.record,
                "play": self.play and self.play.digest,
            }
        )


class Trust(NamedTuple):
    """What the agent made of one teacher."""

    reliability: float | None  # None if play tested none of the claims
    claims: tuple[str, ...]
    refuted: tuple[str, ...]
    confirmed: tuple[str, ...] | None = None  # runs of version 1 do not tell these from the untested

    @property
    def untested(self) -> tuple[str, ...] | None:
        if self.confirmed is None:
            return None
        return tuple(claim for claim in self.claims if claim not in (*self.confirmed, *self.refuted))


@dataclass(frozen=True)
class Outcome(Record):
    heard: tuple[str, ...]
    written: str
    trust: tuple[Trust, ...]  # for each message that our agent heard
    deaths: dict[str, int]  # for each deadly colour
    warned: tuple[str, ...]  # the colours that a message called deadly, to the built-in listener
    compile_seconds: float | None = None  # left out of `cpu_seconds`; runs of version 1 have it in there
    made_by: MadeBy = field(default_factory=made_by)


def run_trial(trial: Trial) -> Outcome:
    killers: Counter[str | None] = Counter()

    def on_episode(episode: Episode) -> None:
        killers[killer(trial.game, episode)] += 1

    if trial.sources:
        prior = _learn_once(tuple(sorted(trial.sources, key=game_digest)))
        trial = replace(trial, variant=replace(trial.variant, prior=prior))
    heard, written, trust = _heard(trial), "", tuple[Trust, ...]()
    listener = built_in_listener()  # loaded before the run's clock starts
    # A worker compiles in whichever run first needs the code, which says nothing of that run's condition.
    with CompileClock() as compiling:
        if trial.player == "person":
            assert trial.play
            record, written = (
                recorded_match(trial.game, trial.limits, trial.play, on_episode),
                trial.play.message,
            )
        elif trial.player in (OUR_AGENT, "oracle"):
            record, written, trust = _learn(trial, heard, on_episode)
        else:
            player = baseline_player(trial.player, trial.seed, heard, _model(trial.lm))
            record = Match(trial.game, player, trial.limits, trial.seed).play(on_episode=on_episode)
    claims = [claim for text in heard for claim in listener.read(text, colors_of(trial.game)).claims]
    return Outcome(
        **vars(replace(record, cpu_seconds=max(record.cpu_seconds - compiling.seconds, 0.0))),
        compile_seconds=compiling.seconds,
        heard=heard,
        written=written,
        trust=trust,
        deaths={color: killers[color] for color in deadly_colors(trial.game)},
        warned=tuple(sorted({claim.colors[0] for claim in claims if claim.predicate == "kills"})),
    )


def recorded_match(
    game: Game, limits: Limits, play: Play, on_episode: Callable[[Episode], None] | None = None
) -> Record:
    """A person's play, as far as the lives allowed."""
    record = Record(game.name, len(game.levels), limits.lives, (), 0.0, 0.0)
    for episode in play.episodes:
        if record.lives_lost < limits.lives and episode.level == record.levels_won:
            record = replace(record, attempts=(*record.attempts, attempt_of(episode)))
            if on_episode:
                on_episode(episode)
    return record


_learn_once = functools.lru_cache(maxsize=128)(learn_prior)
_load_once = functools.lru_cache(maxsize=1)(load_language_model)


def _model(name: ModelName | None) -> "LanguageModel | None":
    model = _load_once(name.name, name.dtype, name.device_map, name.server) if name else None
    if name and model and name.version not in (None, model.version):
        raise InputError(
            f"this worker's {name.name} is {model.version}, and the experiment's is {name.version}"
        )
    return model


def _heard(trial: Trial) -> tuple[str, ...]:
    if trial.play is None or trial.player == "person":
        return trial.messages
    from ..agent.run import infer
    from ..language.speaking.writer import write_advice

    variant = trial.variant
    beliefs = infer(
        trial.play.episodes,
        seed=trial.seed,
        preset=variant.preset,
        prior=variant.prior,
        inference=variant.inference,
    )
    return (write_advice(beliefs, seed=trial.seed, model=_model(trial.lm)),)


def _learn(
    trial: Trial, heard: tuple[str, ...], on_episode: Callable[[Episode], None]
) -> tuple[Record, str, tuple[Trust, ...]]:
    from ..agent.run import learn

    result = learn(
        trial.game,
        **asdict(trial.limits),
        seed=trial.seed,
        **vars(trial.variant),
        oracle=trial.player == "oracle",
        advice=heard,
        lm=_model(trial.lm),
        language_likelihood=trial.language_likelihood,
        language_proposals=trial.language_proposals,
        on_episode=on_episode,
    )
    record = Record(**{name: getattr(result, name) for name in Record.__dataclass_fields__})
    trust = (Trust(t.reliability, t.claims, t.refuted, t.confirmed) for t in result.teachers)
    return record, result.advice, tuple(trust)
