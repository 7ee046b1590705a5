"""Writing a file so that it is either whole and new, or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lmos.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` once the block has ended well.

    An exception, a kill or a full disk leaves the old file whole. A link is followed, and a replaced file keeps its
    permissions. A pipe or a device cannot be replaced, so it is written in place.

    Raises:
        InputError: the operating system refused the write.
    """
    target = Path(path).expanduser()
    try:
        in_place = target.exists() and not target.is_file()
        with target.open("wb") if in_place else _draft(Path(os.path.realpath(target))) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def make_folder(folder: Path) -> None:
    """And those above it, unless they are there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error


@contextmanager
def _draft(target: Path) -> Iterator[BinaryIO]:
    # A rename is atomic only within one file system, so the draft lies beside its target.
    draft = target.with_name(f".lmos-{secrets.token_hex(8)}.part")
    file = draft.open("xb")
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
