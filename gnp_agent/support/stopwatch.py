"""Measures a run's time. Compiling is left out, since it happens once on a machine and not once in a run."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from numba.core import event


class Stopwatch(event.Listener):
    """Wall seconds, counted on from the given ones, and CPU seconds, counted from 0."""

    def __init__(self, seconds: float = 0.0) -> None:
        self._thread = threading.current_thread()
        # Off the main thread, as on a Dask worker, the process's other threads run other trials.
        self._cpu_clock = time.process_time if self._thread is threading.main_thread() else time.thread_time
        self._wall_origin = time.perf_counter() - seconds
        self._cpu_origin = self._cpu_clock()
        # Both clocks' readings at the start of each nested compilation.
        self._compiling: list[tuple[float, float]] = []

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._wall_origin

    @property
    def cpu_seconds(self) -> float:
        return self._cpu_clock() - self._cpu_origin

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Within this block, both clocks stand still while numba compiles a kernel or loads one."""
        with event.install_listener("numba:compiler_lock", self):
            yield

    def on_start(self, event: Any) -> None:
        if threading.current_thread() is self._thread:
            self._compiling.append((self.seconds, self.cpu_seconds))

    def on_end(self, event: Any) -> None:
        if threading.current_thread() is self._thread:
            seconds, cpu_seconds = self._compiling.pop()
            self._wall_origin += self.seconds - seconds
            self._cpu_origin += self.cpu_seconds - cpu_seconds
