"""The envelope of a saved model. docs/file-format.md describes it."""

import hashlib
import io
import json
import struct
from collections.abc import Callable
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright import _checks

# Hands a payload to a function, piece by piece.
Payload: TypeAlias = Callable[[Callable[[bytes], object]], object]

FORMAT_VERSION = 3
MAGIC = b"\x89TREEWR\n"
# The magic bytes, the format version, and the lengths of the header and the payload.
_PREFIX = struct.Struct("<8sIQQ")
_CHECKSUM_BYTES = 32


def pack(header: dict[str, Any], payload: Payload, file: IO[bytes]) -> None:
    """The payload is made twice, first to learn its length, so that it is never held whole."""
    text = json.dumps(header, separators=(",", ":")).encode()
    lengths: list[int] = []
    payload(lambda piece: lengths.append(len(piece)))
    if isinstance(file, io.BytesIO):
        # The buffer grows by copying, and pickle copies it once more.
        _checks.memory(2 * sum(lengths), "the model as bytes", "save it to a path instead")
    checksum = hashlib.sha256()

    def write(piece: bytes) -> None:
        checksum.update(piece)
        file.write(piece)

    write(_PREFIX.pack(MAGIC, FORMAT_VERSION, len(text), sum(lengths)) + text)
    payload(write)
    file.write(checksum.digest())


def unpack(saved: bytes) -> tuple[int, Any, NDArray[np.uint8]]:
    """The format's version, the header and the payload."""
    if not saved or not MAGIC.startswith(saved[: len(MAGIC)]):
        raise ValueError("this is not a saved treewright model")
    if len(saved) < _PREFIX.size:
        raise damaged("it is cut short")
    _, version, header_bytes, payload_bytes = _PREFIX.unpack_from(saved)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"the model was saved in a newer format ({version}) than this treewright reads"
            f" ({FORMAT_VERSION}); upgrade treewright"
        )
    payload_start = _PREFIX.size + header_bytes
    end = payload_start + payload_bytes
    if len(saved) < end + _CHECKSUM_BYTES:
        raise damaged("it is cut short")
    if hashlib.sha256(memoryview(saved)[:end]).digest() != saved[end:]:
        raise damaged("its checksum does not match")
    payload = np.frombuffer(saved, np.uint8)[payload_start:end]
    try:
        return version, json.loads(saved[_PREFIX.size : payload_start]), payload
    except (ValueError, RecursionError):
        raise damaged("its header is not JSON") from None


def damaged(fault: str) -> ValueError:
    return ValueError(f"the saved model is damaged: {fault}")
