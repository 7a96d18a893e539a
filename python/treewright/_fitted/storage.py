"""The saved form of a model. docs/file-format.md describes it."""

import hashlib
import json
import os
import shutil
import struct
import uuid
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
MAGIC = b"\x89TREEWR\n"
# The magic bytes, the format version, and the lengths of the header and the payload.
_PREFIX = struct.Struct("<8sIQQ")
_CHECKSUM_BYTES = 32


def pack(header: dict[str, Any], payload: bytes) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    parts = [_PREFIX.pack(MAGIC, FORMAT_VERSION, len(text), len(payload)), text, payload]
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return b"".join([*parts, checksum.digest()])


def unpack(saved: bytes) -> tuple[int, Any, bytes]:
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
    try:
        return version, json.loads(saved[_PREFIX.size : payload_start]), saved[payload_start:end]
    except (ValueError, RecursionError):
        raise damaged("its header is not JSON") from None


def damaged(fault: str) -> ValueError:
    return ValueError(f"the saved model is damaged: {fault}")


def write_atomically(path: Path, contents: bytes) -> None:
    """Readers, and a crash, see either the old file or the new one."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to save in")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
