"""Where models are saved: a path or an open binary file."""

import errno
import io
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from treewright import _checks

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

SMALLER_MODEL = "free some memory, or fit a smaller model (lower n_trees or max_depth)"


def read(file: File) -> bytes:
    if isinstance(file, str | os.PathLike):
        path = Path(file).expanduser()
        _checks.memory(path.stat().st_size, f"reading {str(path)!r}", SMALLER_MODEL)
        return path.read_bytes()
    return _binary(file).read()


@contextmanager
def writing(file: File) -> Iterator[IO[bytes]]:
    if not isinstance(file, str | os.PathLike):
        yield _binary(file)
        return
    path = Path(file).expanduser()
    # A pipe or a device cannot be replaced, only written to.
    is_stream = path.exists() and not path.is_file()
    with path.open("wb") if is_stream else _replacing(path.resolve()) as opened:
        yield opened


def _binary(file: IO[bytes]) -> IO[bytes]:
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(f"give a path, or a file opened in binary mode, not {type(file).__name__}")
    return file


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Readers, and a crash, see either the old file or the new one."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to save in")
    old = path.stat() if path.exists() else None
    # Renaming asks nothing of the old file's permissions, and root's access ignores them.
    if old and not (os.access(path, os.W_OK) and old.st_mode & 0o222):
        raise PermissionError(errno.EACCES, "the file is read-only", str(path))
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            can_replace = old is None or _inherit(draft, old)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if can_replace:
            draft.replace(path)
            _sync_folder(path.parent)
        else:
            shutil.copyfile(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _inherit(draft: Path, old: os.stat_result) -> bool:
    """Whether the draft could take the old file's owner and group, as well as its mode."""
    draft.chmod(stat.S_IMODE(old.st_mode))
    new = draft.stat()
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except PermissionError:
            return False
    return True


def _sync_folder(folder: Path) -> None:
    """Makes the rename last. Windows cannot open a folder, and needs no such step."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
