"""Measures the time that a run spends in some methods."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock


@contextlib.contextmanager
def time_in(owner: type, *names: str) -> Iterator[list[float]]:
    """Its one number grows by the seconds on the clock that these methods of a class take."""
    seconds = [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            answer = method(*arguments, **options)
            seconds[0] += time.perf_counter() - started
            return answer

        return call

    with mock.patch.multiple(owner, **{name: timed(getattr(owner, name)) for name in names}):
        yield seconds
