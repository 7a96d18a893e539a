"""Checks of arguments, whose errors name the argument and the values it may take."""

import difflib
import importlib
import inspect
import math
import numbers
import reprlib
import secrets
import warnings
from collections.abc import Collection, Iterable

import numpy as np

from treewright import _core

# More rows, leaves or levels than any fit can have, so a larger limit means the same.
NO_LIMIT = 2**32 - 1
MAX_THREADS = 1024
_TOO_LITTLE_TO_CHECK = 2**22
# As in pyproject.toml. Messages name these, since "treewright[...]" on PyPI would not be ours.
EXTRAS = {
    "plot": ["matplotlib>=3.9"],
    "app": ["matplotlib>=3.9", "shiny>=1.4"],
    "sklearn": ["scikit-learn>=1.9"],
    "onnx": ["onnx>=1.17"],
    "dask": ["dask[distributed,dataframe]>=2025.1"],
}


def whole(name: str, value: object, least: int = 0, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {reprlib.repr(value)}")
    if not least <= int(value) <= most:
        bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {bounds}, not {value}")
    return int(value)


def limit(name: str, value: object, least: int = 0) -> int:
    """A limit on size or depth; `None` sets none."""
    return NO_LIMIT if value is None else min(whole(name, value, least), NO_LIMIT)


def optional_limit(name: str, value: object, least: int = 0) -> int | None:
    return None if value is None else limit(name, value, least)


def real(
    name: str,
    value: object,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    below: float | None = None,
) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {reprlib.repr(value)}")
    number = float(value)
    fits = (
        math.isfinite(number)
        and (least is None or number >= least)
        and (above is None or number > above)
        and (most is None or number <= most)
        and (below is None or number < below)
    )
    if not fits:
        bounds = {"at least": least, "above": above, "at most": most, "below": below}
        words = " and ".join(f"{word} {at:g}" for word, at in bounds.items() if at is not None)
        raise ValueError(f"{name} must be a finite number{words and ', ' + words}, not {value}")
    return number


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def threads(n_jobs: int | None) -> int:
    """`None` is this process's share of the cores, -1 all of them, and -2 all but one."""
    if n_jobs is None:
        return _core.usable_cores()
    count = whole("n_jobs", n_jobs, -MAX_THREADS, MAX_THREADS)
    if count == 0:
        raise ValueError("n_jobs must be at least 1, or -1 for every core, not 0")
    return count if count > 0 else max(_core.all_cores() + 1 + count, 1)


def seed(value: int | None) -> int:
    """The seed given, or a new one."""
    return secrets.randbits(31) if value is None else whole("seed", value, 0, 2**64 - 1)


def memory(n_bytes: float, cause: str, advice: str = "ask for less") -> None:
    """Refuses work that needs more memory than the process can still take."""
    if n_bytes > _TOO_LITTLE_TO_CHECK and n_bytes > (left := _core.available_memory()):
        raise MemoryError(
            f"{cause} would need about {_size(n_bytes)} of memory, and {_size(left)} is free; "
            f"{advice}"
        )


def _size(n_bytes: float) -> str:
    return f"{n_bytes // 10**9:,.0f} GB" if n_bytes >= 1e10 else f"{n_bytes / 1e6:,.0f} MB"


def extra(module: str, name: str) -> None:
    """Imports the module that an optional feature needs."""
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        packages = " ".join(f'"{requirement}"' for requirement in EXTRAS[name])
        raise ImportError(
            f"this needs {module}; install it with: pip install {packages}"
        ) from error


def nearest(name: str, names: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    by_folded = {known.casefold(): known for known in names}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"; did you mean {by_folded[close[0]]!r}?"
    shown = list(map(repr, by_folded.values()))
    return f"; the names are {', '.join(shown[:8])}{', ...' * (len(shown) > 8)}"


def warn(message: str) -> None:
    """Warns at the user's call, which lies at a different depth for each way into the library."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "treewright":
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, stacklevel=depth)
