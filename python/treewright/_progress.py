"""A progress bar that appears only once a fit has proved to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(
    progress: bool | None, total: int, unit: str
) -> Iterator[Callable[[int], None] | None]:
    """Yields a function to call with the number of steps done, or `None` if no bar is wanted."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if progress is None else progress):
        yield None
        return
    show_at = time.monotonic() + (0 if progress else QUIET_SECONDS)
    bar = None

    def report(done: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= show_at:
            from tqdm import tqdm

            bar = bars.enter_context(tqdm(total=total, initial=done, unit=unit))
        if bar is not None:
            bar.update(done - bar.n)

    with ExitStack() as bars:
        yield report
