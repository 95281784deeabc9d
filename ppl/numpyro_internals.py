"""All that the core needs from NumPyro beyond its distributions. Nothing here acts outside a running model."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

from numpyro import handlers, primitives
from numpyro.distributions import Distribution

Message = dict[str, Any]
_listener: contextvars.ContextVar[Callable[[Message], None] | None] = contextvars.ContextVar(
    "on", default=None
)


class _Relay(primitives.Messenger):
    def process_message(self, message: Message) -> None:
        # A NumPyro model that is being traced, as `log_density` does, has its sites counted by the tracer.
        watched = any(isinstance(handler, handlers.trace) for handler in primitives._PYRO_STACK)
        if (listener := _listener.get()) is not None and not watched:
            listener(message)
            message["stop"] = True


@contextlib.contextmanager
def listening(listener: Callable[[Message], None]) -> Iterator[None]:
    """Hear NumPyro's statements in this thread, after its own handlers have."""
    _spare_models_validation()
    relay, token = _Relay(), _listener.set(listener)
    primitives._PYRO_STACK.insert(0, relay)
    try:
        yield
    finally:
        primitives._PYRO_STACK.remove(relay)
        _listener.reset(token)


@functools.cache
def _spare_models_validation() -> None:
    """NumPyro raises only eagerly, and on things that inference does on purpose, such as trying a negative scale.

    Its setting is one for all threads, so it is left alone, and the two methods ask whether a model is running.
    """
    of_args, of_sample = Distribution.validate_args, Distribution._validate_sample

    def validate_args(self: Any, strict: bool = True) -> None:
        if strict or _listener.get() is None:
            of_args(self, strict)

    def validate_sample(self: Any, value: Any) -> Any:
        return of_sample(self, value) if _listener.get() is None else self.support(value)

    Distribution.validate_args = functools.wraps(of_args)(validate_args)  # type: ignore[method-assign]
    Distribution._validate_sample = validate_sample  # type: ignore[method-assign]


def within_plates(address: str, distribution: Distribution) -> tuple[Distribution, Any]:
    """A distribution, and the scale on its density if any, under the enclosing `plate`, `mask` and `scale`."""
    message: Message = {"type": "sample", "name": address, "fn": distribution, "scale": None}
    message |= {"kwargs": {}, "cond_indep_stack": []}
    for handler in reversed(primitives._PYRO_STACK):
        if isinstance(handler, primitives.plate | handlers.mask | handlers.scale):
            handler.process_message(message)
    return message["fn"], message["scale"]


def scan_result(carry: Any, outputs: Any) -> Any:
    """What NumPyro's `scan` expects of its handlers, with no sites left for it to report."""
    from numpyro.ops.pytree import PytreeTrace

    return (None, None, carry), (PytreeTrace({}), outputs)
