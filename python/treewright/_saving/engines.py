"""An engine apart from its record, as bytes."""

from typing import Any, Generic, TypeVar

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._saving.envelope import FORMAT_VERSION

EngineT = TypeVar("EngineT", bound=_core.Engine)


def to_payload(engine: _core.Engine) -> bytes:
    pieces: list[bytes] = []
    engine.save(pieces.append)
    return b"".join(pieces)


def from_payload(engine_type: Any, payload: bytes, schema: Schema) -> Any:
    return engine_type.load(np.frombuffer(payload, np.uint8), FORMAT_VERSION, schema)


class Portable(Generic[EngineT]):
    """An engine that pickles, for a function that may run on a cluster."""

    def __init__(self, engine: EngineT, schema: Schema) -> None:
        self.engine, self._schema = engine, schema

    def __getstate__(self) -> tuple[Any, bytes, Schema]:
        return type(self.engine), to_payload(self.engine), self._schema

    def __setstate__(self, state: tuple[Any, bytes, Schema]) -> None:
        self.engine, self._schema = from_payload(*state), state[2]
