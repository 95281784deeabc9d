"""What compiling costs a process, and the upkeep of JAX's cache of compiled code."""

import functools
import gc
import os
import time
from pathlib import Path
from typing import Any

import jax

from ppl.files import cache_folder


@functools.cache
def mend_cache_on_reading() -> None:
    """Delete any entry that cannot be read, so that it is written afresh.

    JAX writes an entry in place and never replaces one, so one that a killed process cut short would cost a
    warning and a compile in every later run. It has no public hook for this.
    """
    from jax._src import compilation_cache

    read = compilation_cache.get_executable_and_time

    def read_or_delete(key: str, *args: Any, **options: Any) -> Any:
        try:
            return read(key, *args, **options)
        except Exception:
            # If there is no such file to delete, JAX reports that instead, and compiles.
            Path(jax.config.values["jax_compilation_cache_dir"], f"{key}-cache").unlink()
            return None, None

    compilation_cache.get_executable_and_time = read_or_delete  # type: ignore[assignment]


def configure_jax(cache: bool = True, one_core: bool = False) -> None:
    """Settings for a process that only plays games. The library never makes them by itself."""
    mend_cache_on_reading()
    # Tracing makes many lasting objects, which would be searched again and again.
    gc.set_threshold(100_000, 50, 50)
    if one_core:
        os.environ["PJRT_NPROC"] = "1"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # every call is short, and waited for
    if cache and "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("jax")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


class CompileClock:
    """Within a `with` block, adds up the CPU time of tracing, compiling and loading compiled code."""

    def __init__(self) -> None:
        self.seconds = self._since = 0.0
        self._depth = 0  # a function that is being traced may trace others

    def __enter__(self) -> "CompileClock":
        jax.monitoring.register_scalar_listener(self._begin)
        jax.monitoring.register_event_duration_secs_listener(self._end)
        return self

    def __exit__(self, *_: object) -> None:
        jax.monitoring.unregister_scalar_listener(self._begin)
        jax.monitoring.unregister_event_duration_listener(self._end)

    def _begin(self, event: str, value: float, **_: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            self._since = self._since if self._depth else time.process_time()
            self._depth += 1

    def _end(self, event: str, duration_secs: float, **_: str | int) -> None:
        if event.startswith("/jax/core/compile/") and self._depth:
            self._depth -= 1
            self.seconds += 0 if self._depth else time.process_time() - self._since
