"""Checkpoints as files, for a single daemon."""

import fcntl
import hashlib
import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from topowatchd.checkpoint.format import Damaged, Unusable, decode
from topowatchd.checkpoint.store import Entry
from topowatchd.errors import InputError
from topowatchd.sources.source import CannotRun

log = logging.getLogger(__name__)


class DirectoryStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._lock: BinaryIO | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The lock ends with the process, however that ends."""
        try:
            self._take_lock()
        except OSError as error:
            raise InputError(f"cannot use the state directory {self._directory}: {error.strerror}") from error
        try:
            yield
        finally:
            self._hold(None)

    def _take_lock(self) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (self._directory / "lock").open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise CannotRun(
                f"another topowatch is using the state directory {self._directory}. "
                "Stop it first. Replicas need a shared store: state: {topic: NAME}"
            ) from None
        self._hold(lock)

    def _hold(self, lock: BinaryIO | None) -> None:
        if self._lock is not None:
            self._lock.close()
        self._lock = lock

    def remake(self) -> bool:
        if self._lock is None:
            return False
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(self._lock.fileno()), (self._directory / "lock").stat()):
                return False
        self._take_lock()
        log.warning("the state directory %s was deleted or replaced, and is being written again", self._directory)
        return True

    def path(self, stream: str, slot: int) -> Path:
        # The hash keeps apart names that differ only in case, or in characters that a file name cannot hold.
        readable = re.sub(r"[^A-Za-z0-9_-]", "_", stream)[:64]
        return self._directory / f"{readable}-{hashlib.sha256(stream.encode()).hexdigest()[:12]}.{slot}.checkpoint"

    def refresh(self) -> None:
        """Nobody else writes here."""

    def read(self, stream: str, slot: int) -> bytes | None:
        path = self.path(stream, slot)
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error

    def stamp(self, stream: str) -> object:
        """Nobody else writes here."""
        return None

    def streams(self, besides: Collection[str]) -> set[str]:
        """A file's name does not give the stream's in full, so one file of each is read: the journal, if it can be."""
        seen, names = {_stem(self.path(stream, 0)) for stream in besides}, set()
        for path in sorted(self._directory.glob("*.checkpoint"), reverse=True):
            if _stem(path) not in seen:
                with suppress(OSError, Damaged, Unusable):
                    names.add(decode(path.read_bytes()).header.stream)
                    seen.add(_stem(path))
        return names.difference(besides)

    def write(self, entries: Sequence[Entry]) -> None:
        draft = self._directory / "draft"
        try:
            for entry in entries:
                with open(draft, "wb") as file:
                    file.write(entry.data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path(entry.stream, entry.slot))
        finally:
            draft.unlink(missing_ok=True)
        directory = os.open(self._directory, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
