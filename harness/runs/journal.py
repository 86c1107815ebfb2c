"""journal.jsonl: requests, replies, failures and batch tickets, appended as they happen."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

import msgspec

from ..core import UNASKED, Failure, Outcome, Photo, Reply, Request, Ticket

_RESERVE_PER_CALL = 8192
"""Bytes. They are random, since a file system might compress zeros."""


class _Line(msgspec.Struct, gc=False):
    """As much of a line as replay needs. The rest is there for people."""

    key: str
    reply: Reply | None = None
    failure: Failure | None = None
    ticket: Ticket | None = None


class Journal:
    """What is added before `writing()` is held back until then, so planning leaves no trace."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reserve = path.with_name(".reserve")
        self._file: FileIO | None = None
        self._held: list[bytes] = []
        self._torn = False
        self.replies: dict[str, Reply] = {}
        self.tickets: dict[str, Ticket] = {}
        self._failures: dict[str, Failure] = {}
        if path.exists():
            self._read()

    def outcome(self, key: str) -> Outcome:
        return self.replies.get(key) or self._failures.get(key, UNASKED)

    @contextmanager
    def writing(self, in_flight: int) -> Iterator[None]:
        """Raises OSError if the disk has no room for the replies of `in_flight` calls."""
        with self._path.open("ab", buffering=0) as self._file:
            try:
                for line in self._held:
                    self._write(self._file, line)
                self._held.clear()
                self._reserve.write_bytes(os.urandom(in_flight * _RESERVE_PER_CALL))
                yield
            finally:
                self.make_room()
                with suppress(OSError):
                    os.fsync(self._file.fileno())
                self._file = None

    def make_room(self) -> None:
        """Give up the space set aside so that a full disk still takes the replies in flight."""
        with suppress(OSError):
            self._reserve.unlink()

    def add_reply(
        self, key: str, reply: Reply, request: Request | None, sent: Sequence[Photo] | None = None
    ) -> None:
        """`sent` is None for a reply that this run did not have to ask for."""
        self.replies[key] = reply
        photos = None if sent is None else [_described(photo) for photo in sent]
        self._append({"key": key, "reply": reply, "request": request, "sent": photos})

    def add_failure(self, key: str, failure: Failure) -> None:
        self._failures[key] = failure
        self._append({"key": key, "failure": failure})

    def add_ticket(self, ticket: Ticket) -> None:
        self._note_ticket(ticket)
        self._append({"key": ticket.id, "ticket": ticket})

    def _note_ticket(self, ticket: Ticket) -> None:
        self.tickets[ticket.id] = ticket
        for key in () if ticket.closed else ticket.keys:  # They are being tried again.
            self._failures.pop(key, None)

    def _append(self, entry: dict[str, object]) -> None:
        line = msgspec.json.encode(entry) + b"\n"
        if self._file is None:
            self._held.append(line)
        else:
            self._write(self._file, line)

    def _write(self, file: FileIO, line: bytes) -> None:
        line = b"\n" * self._torn + line
        self._torn = True
        while line:
            line = line[file.write(line) :]
        self._torn = False

    def _read(self) -> None:
        decode = msgspec.json.Decoder(_Line).decode
        with self._path.open("rb") as file:
            for text in file:
                self._torn = not text.endswith(b"\n")
                try:
                    line = decode(text)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # Torn by a crash. Its sample is simply still unanswered.
                if line.reply:
                    self.replies.setdefault(line.key, line.reply)
                elif line.failure:
                    self._failures[line.key] = line.failure
                elif line.ticket:
                    self._note_ticket(line.ticket)


def _described(photo: Photo) -> dict[str, object]:
    return {
        "sha256": hashlib.sha256(photo.data).hexdigest(),
        "media_type": photo.media_type,
        "width": photo.width,
        "height": photo.height,
        "bytes": len(photo.data),
    }
