"""Python threads, for tasks that spend their time in the engine."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

T = TypeVar("T")
# The engine calls it now and then with its progress. It raises to stop the engine.
Check: TypeAlias = Callable[[int], None] | None


def side_by_side(tasks: Sequence[Callable[[Check], T]], threads: int) -> list[T]:
    """Only the main thread hears of Ctrl-C, so it stops the others through their checks."""
    if min(threads, len(tasks)) == 1:
        return [task(None) for task in tasks]
    is_over = threading.Event()

    def check(_: int) -> None:
        if is_over.is_set():
            raise KeyboardInterrupt

    with ThreadPoolExecutor(min(threads, len(tasks))) as pool:
        try:
            return list(pool.map(lambda task: task(check), tasks))
        finally:
            is_over.set()
