"""Tells a sound model that cannot be imported from a file that is no model."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

# What reading a document of the wrong shape can raise.
_FAULTS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    struct.error,
)


class Refusal(Exception):
    """Its message is for the user as it stands."""


@contextmanager
def reading(library: str) -> Iterator[None]:
    """Whatever goes wrong within is a `ValueError` that names the cause."""
    try:
        yield
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None
    except _FAULTS as error:
        raise ValueError(
            f"this is not a whole {library} model ({type(error).__name__}: {error!s:.200})"
        ) from None
