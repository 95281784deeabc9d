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
from jax.scipy.special import gammaln

from ppl import factor, gen, sample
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
_SORT_AXES = {"classes": 0, "avatars": 0, "time": 0, "wins": 1, "loses": 1, "contacts": 2}  # in rising order
_TIMES = "untimed", "time_wins", "time_loses"
Census = dict[str, Counter[tuple[tuple[int, ...], Any]]]  # for each table, how often some sorts had a value


class Cases(NamedTuple):
    """A row for each game, table, cell of sorts and value that has any cases."""

    usual: Any  # [table, value]
    places: Any  # [row, table or actor's sort or partner's sort or value]
    counts: Any
    totals: Any  # the game's cases in the cell, in just one of their rows


@gen
def games_model(cases: Cases) -> jax.Array:
    """Each sort shifts the usual rates, and so does each pair of sorts. A game has rates of its own around those."""
    (tables, values), sorts = cases.usual.shape, len(SORTS)
    logits = jnp.log(cases.usual)[:, None, None]
    for name, least_axes, shape, scale in (
        ("overall", 0, (1, 1), 1.5),
        ("actor", 1, (sorts, 1), 1.0),
        ("partner", 2, (1, sorts), 1.0),
        ("pair", 2, (sorts, sorts), 1.5),
    ):
        (which,) = np.nonzero(np.array(list(_SORT_AXES.values())) >= least_axes)
        shift = sample(name, dist.Normal(0.0, scale).expand((len(which), *shape, values)))
        logits = logits + jnp.pad(shift, ((tables - len(which), 0), (0, 0), (0, 0), (0, 0)))
    rates = jax.nn.softmax(logits)
    likeness = jnp.exp(sample("likeness", dist.Normal(1.5, 1.0).expand((tables,))))[cases.places[:, 0]]
    own = likeness * rates[tuple(cases.places.T)] + 1e-8
    # A Dirichlet-multinomial for each game and cell, without its constant, or the many terms of no cases.
    factor(
        "counts",
        gammaln(own + cases.counts) - gammaln(own) + gammaln(likeness) - gammaln(likeness + cases.totals),
    )
    return rates


@gen
def _guide(parameters: dict[str, Any], cases: Cases) -> None:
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


def _cases(usual: dict[str, Counter[Any]], games: list[Census]) -> Cases:
    rows, shares = [], np.full((len(_SORT_AXES), max(map(len, usual.values()))), 1e-20, np.float32)
    for number, name in enumerate(_SORT_AXES):
        values, shares[number, : len(usual[name])] = list(usual[name]), list(usual[name].values())
        for game in games:
            own = sorted(
                ((*cell, 0, 0)[:2], values.index(v), n) for (cell, v), n in game[name].items() if v in values
            )
            totals = Counter[tuple[int, ...]]()
            for cell, _, count in own:
                totals[cell] += count
            rows += [(number, *cell, value, count, totals.pop(cell, 0)) for cell, value, count in own]
    table = np.zeros((max(4096, 1 << len(rows).bit_length()), 6), np.int32)  # few sizes, few compilations
    table[: len(rows)] = rows
    return Cases(shares, table[:, :4], *table[:, 4:].T.astype(np.float32))


@on_cpu
def learn_prior(sources: Iterable[Game | Beliefs], seed: int = 0) -> Prior:
    """What to expect of one more game, after these games or beliefs about games."""
    games, usual = [census(source) for source in sources], _usual()
    if not games:
        raise InputError("there are no games to learn a prior from")
    cases, (fit_key, draw_key) = _cases(usual, games), jax.random.split(jax.random.key(seed))
    shapes = jax.eval_shape(lambda key: dict(games_model.simulate(key, (cases,)).choices), fit_key)
    start = {address: (np.zeros(like.shape), np.full(like.shape, -1.0)) for address, like in shapes.items()}
    fitted = fit_guide(fit_key, games_model, (cases,), None, _guide, start, STEPS, num_particles=2).parameters
    drawn = importance(
        draw_key, games_model, (cases,), None, DRAWS, proposal=_guide, proposal_args=(fitted, cases)
    )
    means = np.asarray(drawn.particles.retval).mean(0, dtype=float)
    rates = {
        name: table[(*[slice(None)] * axes, *[0] * (2 - axes), slice(len(usual[name])))]
        for (name, axes), table in zip(_SORT_AXES.items(), means, strict=True)
    }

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
