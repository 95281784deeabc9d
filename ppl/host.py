"""Likelihoods and simulators that run outside JAX, in batches and behind a cache."""

import collections
import contextlib
import contextvars
import dataclasses
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution

from ppl.arrays import wrap_text
from ppl.captures import Path, fingerprint
from ppl.errors import InputError
from ppl.interpreter import currently_live
from ppl.jax_internals import call_back, staging, traced

Row = tuple[Any, ...]
T = TypeVar("T")


class Host:
    """A deterministic Python function that models can call, eagerly or under `jit` and `vmap`.

    `function` gets all the rows that are not yet cached, without duplicates or dead calls: each array
    with a leading axis of rows, and each string as a list. It returns one result for each row, of the given
    `shape` and `dtype`. The cache keeps the `cache_size` rows most recently used. There are no gradients.

    As a simulator, call `host(*args)`. As a likelihood, `function(values, *parameters)` returns log densities
    and the model has `sample("y", host.given(*parameters))`. To simulate such a site, also pass
    `sampler(rng, *parameters)`, which draws one value with a NumPy generator.

    A `vectorised` function is one so quick that finding duplicates would not pay. It gets every call, dead ones too,
    with any number of leading axes that broadcast together, and nothing is cached.
    """

    watches_its_own_state = (
        True  # compiled code calls it anew, so it need not compile again when that changes
    )

    def __init__(
        self,
        function: Callable[..., Any],
        shape: tuple[int, ...] = (),
        dtype: Any = float,
        *,
        sampler: Callable[..., Any] | None = None,
        cache_size: int = 100_000,
        vectorised: bool = False,
    ) -> None:
        self.function, self.sampler, self.cache_size = function, sampler, cache_size
        self.shape, self._dtype, self.vectorised = tuple(shape), dtype, vectorised
        self._cache: collections.OrderedDict[Hashable, np.ndarray] = collections.OrderedDict()
        self._lock = threading.RLock()
        self._reads: dict[Path, Any] = {}  # what the function's answers depend on, apart from its rows
        self._writes: set[Path] = set()  # what it changes itself, such as a counter

    @property
    def dtype(self) -> Any:
        return jnp.result_type(self._dtype)

    def _forget_if_stale(self) -> None:
        reads = fingerprint(self.function)
        if _changes(self._reads, reads) - self._writes:
            self._cache.clear()
        self._reads = reads

    def __call__(self, *args: Any) -> jax.Array:
        return self._evaluate(args, only_weighs=False)

    def given(self, *parameters: Any, shape: tuple[int, ...] = (), dtype: Any = float) -> Distribution:
        """The distribution whose log density is `function(value, *parameters)`.

        `shape` is that of one value, unless it is a string; `dtype` is that of the sampler's values.
        """
        return _HostDistribution(self, parameters, tuple(shape), jnp.result_type(dtype))

    def _evaluate(self, args: Row, only_weighs: bool) -> jax.Array:
        leaves, structure = jax.tree.flatten(wrap_text(args))
        live, result = currently_live(), jax.ShapeDtypeStruct(self.shape, self.dtype)
        if self.vectorised and (staging() or traced(*leaves)):
            return call_back(self.function, result, args, "expand_dims")
        if self.vectorised:
            return jnp.asarray(self.function(*jax.tree.map(np.asarray, args)), self.dtype)
        if not staging() and not traced(live, *leaves):
            return jnp.asarray(self._eager(args, only_weighs) if live else np.zeros(self.shape, self.dtype))

        def callback(live: Any, *leaves: Any) -> np.ndarray:
            live, arrays = np.asarray(live), [np.asarray(leaf) for leaf in leaves]
            places = [tuple(place) for place in np.argwhere(live)]
            answers = self._answer([jax.tree.unflatten(structure, [a[at] for a in arrays]) for at in places])
            results = np.zeros(live.shape + self.shape, result.dtype)
            for place, answer in zip(places, answers, strict=True):
                results[place] = answer
            return results

        return call_back(callback, result, (live, *leaves), "broadcast_all")

    def _eager(self, args: Row, only_weighs: bool) -> np.ndarray:
        row = jax.tree.map(lambda leaf: np.asarray(leaf, jnp.result_type(leaf)), wrap_text(args))
        requests, key = _requests.get(), _identify(row)
        if requests is not None and self not in requests.checked:
            requests.checked.add(self)
            self._forget_if_stale()
        if requests is None or key in self._cache:
            return self._answer([row])[0]
        if (self, key) in requests.answers:
            return requests.answers[self, key]
        requests.waiting.append((self, row))
        if only_weighs:  # the run can go on to its other requests, and is repeated later
            return np.zeros(self.shape, self.dtype)
        raise _Postponed

    def _answer(self, rows: Sequence[Row]) -> list[np.ndarray]:
        keys = [_identify(row) for row in rows]
        with self._lock:
            if _requests.get() is None:
                self._forget_if_stale()
            known: dict[Hashable, np.ndarray]
            known = {key: self._cache.pop(key) for key in dict.fromkeys(keys) if key in self._cache}
            self._cache.update(known)
            batches: dict[Hashable, dict[Hashable, Row]] = {}
            for key, row in zip(keys, rows, strict=True):
                if key not in known:
                    batches.setdefault(key[0], {})[key] = row
            for batch in batches.values():
                known.update(zip(batch, self._compute(list(batch.values())), strict=True))
            if batches:
                before, self._reads = self._reads, fingerprint(self.function)
                self._writes |= _changes(before, self._reads)
            self._cache.update(known)
            while len(self._cache) > self.cache_size:
                self._cache.popitem(last=False)
        return [known[key] for key in keys]

    def _compute(self, rows: list[Row]) -> np.ndarray:
        def column(*leaves: Any) -> Any:
            return [str(leaf) for leaf in leaves] if isinstance(leaves[0], str) else np.stack(leaves)

        results = np.array(self.function(*jax.tree.map(column, *rows, is_leaf=_is_text)), self._dtype)
        if results.shape != (len(rows), *self.shape):
            raise InputError(
                f"the host function was given {len(rows)} rows, so it must return shape "
                f"{(len(rows), *self.shape)}, not {results.shape}"
            )
        return results


def _changes(before: dict[Path, Any], after: dict[Path, Any]) -> set[Path]:
    return {path for path, _ in before.items() ^ after.items()}


def _is_text(node: Any) -> bool:
    return isinstance(node, str)


def _identify(row: Row) -> tuple[Hashable, Hashable]:
    """A row's layout, which rows in one batch share, and its content."""
    leaves, structure = jax.tree.flatten(row, is_leaf=_is_text)
    layout = tuple(None if _is_text(leaf) else (leaf.shape, leaf.dtype) for leaf in leaves)
    return (structure, layout), tuple(leaf if _is_text(leaf) else leaf.tobytes() for leaf in leaves)


class _HostDistribution(Distribution):
    pytree_data_fields = ("parameters",)
    pytree_aux_fields = ("host", "dtype")

    def __init__(self, host: Host, parameters: Row, shape: tuple[int, ...], dtype: Any) -> None:
        self.host, self.parameters, self.dtype = host, wrap_text(parameters), dtype
        super().__init__(event_shape=shape, validate_args=False)

    def log_prob(self, value: Any, intermediates: Any = None) -> jax.Array:
        return self.host._evaluate((value, *self.parameters), only_weighs=True)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        sampler = self.host.sampler
        if sampler is None or sample_shape:
            raise NotImplementedError

        def one(seed: Any, parameters: Row) -> Any:
            value = sampler(np.random.default_rng(np.asarray(seed)), *jax.tree.map(np.asarray, parameters))
            return wrap_text(value) if _is_text(value) else np.asarray(value, self.dtype)

        seed = jax.random.key_data(key)
        if not staging():
            return one(seed, self.parameters)
        result = jax.ShapeDtypeStruct(self.event_shape, self.dtype)
        return call_back(one, result, (seed, self.parameters), "sequential")


class _Postponed(BaseException):
    """Stops an eager run that needs a simulator's answer. A model's `except Exception` must not catch it."""


@dataclasses.dataclass
class _Requests:
    waiting: list[tuple[Host, Row]] = dataclasses.field(default_factory=list)
    checked: set[Host] = dataclasses.field(default_factory=set)
    answers: dict[tuple[Host, Hashable], np.ndarray] = dataclasses.field(default_factory=dict)


_requests: contextvars.ContextVar[_Requests | None] = contextvars.ContextVar("requests", default=None)


def run_together(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Run repeatable eager jobs so that their host calls share batches.

    A job that needs an answer that is not cached leaves a request, and runs again once all are answered.
    """
    requests, results = _Requests(), dict[int, T]()
    while len(results) < len(jobs):
        token = _requests.set(requests)
        try:
            for number, job in enumerate(jobs):
                if number not in results:
                    asked = len(requests.waiting)
                    with contextlib.suppress(_Postponed):
                        result = job()
                        if len(requests.waiting) == asked:
                            results[number] = result
        finally:
            _requests.reset(token)
        for host in dict.fromkeys(host for host, _ in requests.waiting):
            rows = [row for asker, row in requests.waiting if asker is host]
            for row, answer in zip(rows, host._answer(rows), strict=True):
                requests.answers[host, _identify(row)] = answer
        requests.waiting.clear()
    return [results[number] for number in range(len(jobs))]
