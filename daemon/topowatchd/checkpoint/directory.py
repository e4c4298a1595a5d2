"""Checkpoints as files, for a single daemon."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from topowatchd.checkpoint.store import Entry
from topowatchd.errors import InputError
from topowatchd.formats.records import Partition


class DirectoryStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The lock ends with the process, however that ends."""
        with ExitStack() as held:
            try:
                self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                fcntl.flock(held.enter_context(open(self._directory / "lock", "ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"another topowatch is using the state directory {self._directory}. "
                    "Stop it first. Replicas need a shared store: state: {topic: NAME}"
                ) from None
            except OSError as error:
                raise InputError(f"cannot use the state directory {self._directory}: {error.strerror}") from error
            yield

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

    def write(self, entries: Sequence[Entry], offsets: Mapping[Partition, int]) -> None:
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
