"""A prior learned from other games: a hierarchical model of how often each class, effect and ending occurs.

It counts by sort, such as "wanderer", and never by name or colour.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import call, gen, observe, sample
from ppl.errors import InputError
from ppl.inference import fit_guide, importance

from ..engine.traits import shot_of
from ..native.scalar import on_cpu
from ..rules.catalogue import vocabulary_of
from ..rules.dialects import COLAS, EMPA
from ..rules.effects import NOTHING
from ..syntax.game import EDGE, Game
from .beliefs import Beliefs
from .prior import Prior
from .space import EDGE_SORT, PLAYER_SORT, SHOT_SORT, SORTS, Field, Part, sort_of, space_of

STEPS, DRAWS = 600, 400
_SORT_AXES = {"classes": 0, "avatars": 0, "time": 0, "wins": 1, "loses": 1, "contacts": 2}
_TIMES = "untimed", "time_wins", "time_loses"
Census = dict[str, Counter[tuple[tuple[int, ...], Any]]]  # for each table, how often some sorts had a value


class Table(NamedTuple):
    """One row for each game and each cell of sorts in which it has any cases."""

    usual: Any  # [value]
    cells: Any  # [row, axis]
    counts: Any  # [row, value]


@gen
def rates_across_games(table: Table) -> jax.Array:
    """Each sort shifts the usual rates, and so does each pair of sorts. A game has rates of its own around those."""
    values, axes = len(table.usual), table.cells.shape[1]
    logits = jnp.log(table.usual) + sample("overall", dist.Normal(0.0, 1.5).expand((values,)))
    for name, shape in (("actor", (-1, 1)), ("partner", (1, -1)))[:axes]:
        shift = sample(name, dist.Normal(0.0, 1.0).expand((len(SORTS), values)))
        logits += shift.reshape(*shape[:axes], values)
    if axes == 2:
        logits += sample("pair", dist.Normal(0.0, 1.5).expand(logits.shape))
    rates = jax.nn.softmax(logits)
    likeness = jnp.exp(sample("likeness", dist.Normal(1.5, 1.0)))
    own = likeness * rates[tuple(table.cells.T)] + 1e-8
    observe("counts", dist.DirichletMultinomial(own, table.counts.sum(-1)), table.counts)
    return rates


@gen
def games_model(tables: dict[str, Table]) -> dict[str, jax.Array]:
    return {name: call(name, rates_across_games, table) for name, table in tables.items()}


@gen
def _guide(parameters: dict[str, Any], tables: dict[str, Table]) -> None:
    for address, (centre, log_scale) in parameters.items():
        sample(address, dist.Normal(centre, jnp.exp(log_scale)))


def census(source: Game | Beliefs) -> Census:
    """Of beliefs, only what play has tested."""
    game = source if isinstance(source, Game) else source.game
    space, found = space_of(game.vocabulary), defaultdict[str, Counter[Any]](Counter)
    shots = {shot_of(game, name) for name in game.avatars}
    sorts = {name: sort_of(game.vocabulary, game.class_of(name)) for name in game.index}
    sorts |= dict.fromkeys(shots & sorts.keys(), SHOT_SORT) | dict.fromkeys(game.avatars, PLAYER_SORT)  # type: ignore[arg-type]
    knows_win = any(ending.win for ending in game.endings)
    for name, sort in sorts.items():
        cls, options = game.class_of(name), space.avatars if sort == PLAYER_SORT else space.classes
        alike = [cls] if cls in options else [o for o in options if space.traits(o) == space.traits(cls)]
        found["avatars" if sort == PLAYER_SORT else "classes"].update(((), own.name) for own in alike[:1])
        for table, win in (("wins", True), ("loses", False)) * (sort != PLAYER_SORT and knows_win):
            found[table][(sort,), any(e.win == win and name in e.types for e in game.endings)] += 1
    effects = {(r.actor, r.partner): r.effect for r in reversed(game.rules) if _acts(game, r.effect)}
    pairs = [(actor, partner) for actor in sorts for partner in (*sorts, EDGE)]
    for pair in pairs if isinstance(source, Game) else source.touched:
        cell = tuple(sorts.get(name, EDGE_SORT) for name in pair)
        found["contacts"][cell, effects.get(pair, NOTHING.name)] += 1
    if knows_win:
        found["time"][(), next((_TIMES[2 - e.win] for e in game.endings if not e.types), _TIMES[0])] += 1
    return found


def _acts(game: Game, name: str) -> bool:
    effect = game.vocabulary.effects[name]
    return bool(effect.weight and effect.step)


def _usual() -> dict[str, Counter[Any]]:
    """The default prior by name, averaged over the dialects."""
    usual: dict[str, Counter[Any]] = defaultdict(Counter)
    for space in (space_of(vocabulary_of(dialect.name)) for dialect in (COLAS, EMPA)):
        tables = Prior().tables(space, 16)
        for table, records, row in (
            ("classes", space.classes, tables.color[Field.CLASS]),
            ("avatars", space.avatars, tables.color[Field.AVATAR_CLASS]),
            ("contacts", [option.effect for option in space.options], tables.pair[0, Part.EFFECT]),
        ):
            for record, share in zip(records, row.tolist(), strict=False):  # type: ignore[call-overload]
                usual[table][record.name] += share / 2
    times = 1 - Prior.time_wins - Prior.time_loses, Prior.time_wins, Prior.time_loses
    usual["time"].update(dict(zip(_TIMES, times, strict=True)))
    for table in ("wins", "loses"):
        usual[table].update({False: 1 - getattr(Prior, table), True: getattr(Prior, table)})
    return usual


def _table(usual: Counter[Any], axes: int, games: list[Counter[Any]]) -> Table:
    rows = [(game, cell) for game in games for cell in sorted({cell for cell, _ in game})]
    size = max(64, 1 << len(rows).bit_length())  # so that other games seldom need compiling again
    cells, counts = np.zeros((size, axes), np.int32), np.zeros((size, len(usual)), np.int32)
    for number, (game, cell) in enumerate(rows):
        cells[number], counts[number] = cell, [game[cell, value] for value in usual]
    return Table(np.array(list(usual.values()), np.float32), cells, counts)


@on_cpu
def learn_prior(sources: Iterable[Game | Beliefs], seed: int = 0) -> Prior:
    """What to expect of one more game, after these games or beliefs about games."""
    games, usual = [census(source) for source in sources], _usual()
    if not games:
        raise InputError("there are no games to learn a prior from")
    tables = {
        name: _table(usual[name], axes, [game[name] for game in games]) for name, axes in _SORT_AXES.items()
    }
    fit_key, draw_key = jax.random.split(jax.random.key(seed))
    shapes = jax.eval_shape(lambda key: dict(games_model.simulate(key, (tables,)).choices), fit_key)
    start = {address: (np.zeros(like.shape), np.full(like.shape, -1.0)) for address, like in shapes.items()}
    fitted = fit_guide(
        fit_key, games_model, (tables,), None, _guide, start, STEPS, num_particles=2
    ).parameters
    drawn = importance(
        draw_key, games_model, (tables,), None, DRAWS, proposal=_guide, proposal_args=(fitted, tables)
    )
    rates = {name: np.asarray(draws, float).mean(0) for name, draws in drawn.particles.retval.items()}

    def named(table: str, shares: np.ndarray) -> dict[Any, float]:
        return {name: float(f"{0.999 * share:.4g}") for name, share in zip(usual[table], shares, strict=True)}

    actors = [(number, sort) for number, sort in enumerate(SORTS) if number != EDGE_SORT]
    overall = rates["contacts"][[number for number, _ in actors]].mean((0, 1))
    effects = named("contacts", overall / overall[1:].sum())
    return Prior(
        classes=named("classes", rates["classes"]),
        avatars=named("avatars", rates["avatars"]),
        interacts=float(f"{overall[1:].sum():.4g}"),
        effects={name: share for name, share in effects.items() if name != NOTHING.name},
        contacts={
            (actor, partner): named("contacts", rates["contacts"][a, b])
            for a, actor in actors
            for b, partner in enumerate(SORTS)
        },
        **{
            t: {sort: named(t, rates[t][n])[True] for n, sort in actors if n != PLAYER_SORT}
            for t in ("wins", "loses")
        },
        **{name: share for name, share in named("time", rates["time"]).items() if name != _TIMES[0]},
    )
