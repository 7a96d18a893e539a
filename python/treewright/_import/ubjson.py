"""Universal Binary JSON (ubjson.org), in which XGBoost saves by default."""

import struct
from typing import Any

_NUMBERS = {"i": "b", "U": "B", "I": "h", "l": "i", "L": "q", "d": "f", "D": "d"}
_CONSTANTS = {"Z": None, "T": True, "F": False}


def loads(saved: bytes) -> Any:
    reader = _Reader(saved)
    return reader.value(reader.marker())


class _Reader:
    def __init__(self, saved: bytes) -> None:
        self._saved, self._at = saved, 0

    def marker(self) -> str:
        self._at += 1
        return chr(self._saved[self._at - 1])

    def value(self, marker: str) -> Any:
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in "[{":
            return self._container(is_object=marker == "{")
        if marker in "SC":
            return self._text() if marker == "S" else self.marker()
        return self._unpack(1, _NUMBERS[marker])[0]

    def _container(self, *, is_object: bool) -> Any:
        kind = self.marker() if self._skips("$") else None
        count = self._count() if self._skips("#") else None
        if kind is not None and not is_object:
            return list(self._unpack(count, _NUMBERS[kind]))
        items: list[Any] = []
        while not self._skips("]}"[is_object]) if count is None else len(items) < count:
            key = self._text() if is_object else None
            item = self.value(kind or self.marker())
            items.append((key, item) if is_object else item)
        return dict(items) if is_object else items

    def _text(self) -> str:
        return str(self._unpack(self._count(), "s")[0].decode())

    def _count(self) -> int:
        return int(self._unpack(1, _NUMBERS[self.marker()])[0])

    def _skips(self, marker: str) -> bool:
        is_next = chr(self._saved[self._at]) == marker
        self._at += is_next
        return is_next

    def _unpack(self, count: int | None, code: str) -> tuple[Any, ...]:
        layout = struct.Struct(f">{count}{code}")
        self._at += layout.size
        return layout.unpack_from(self._saved, self._at - layout.size)
