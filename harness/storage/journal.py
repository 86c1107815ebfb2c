"""journal.jsonl: requests, replies, failures and batch tickets, appended as they happen."""

import hashlib
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from io import FileIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

import msgspec

from ..core import UNASKED, EncodedPhoto, Failure, Outcome, Reply, Request, Ticket

_RESERVE_PER_CALL = 8192
"""Bytes. They are random, since a file system might compress zeros."""
_HELD_IN_MEMORY = 64_000_000


class _Line(msgspec.Struct, gc=False):
    """As much of a line as replay needs. The rest is there for people."""

    key: str
    reply: Reply | None = None
    failure: Failure | None = None
    ticket: Ticket | None = None
    receipt: Annotated[str, msgspec.Meta(pattern=r"^(/\w[\w/%.~-]*)?$")] | None = None
    """A path on the provider's server, and never another address. Empty once it is of no use."""


class _Asked(msgspec.Struct):
    request: Request | None = None


_decode_line = msgspec.json.Decoder(_Line).decode


class Journal:
    """A run's replies, failures and batch tickets, in a file that is only ever appended to.

    Replies stay on the disk, and only where each lies is kept in memory. What is added before
    `writing()` is held back until then, so planning leaves no trace.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._reserve = path, path.with_name(".reserve")
        self._file: FileIO | None = None
        self._torn = False
        self._size = 0
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        self._held: IO[bytes] | None = None
        self._places: dict[str, int] = {}
        self._unwritten: dict[str, Reply] = {}
        """Replies that the disk refused."""
        self._failures: dict[str, Failure] = {}
        self._tries: dict[str, list[Failure]] = {}
        self.receipts: dict[str, str] = {}
        self.tickets: dict[str, Ticket] = {}
        if path.exists():
            self._read()

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def reply(self, key: str) -> Reply | None:
        if key in self._places:
            return self._line_at(self._places[key]).reply
        return self._unwritten.get(key)

    def request(self, key: str) -> Request | None:
        """The one that a stored reply answers, if it was kept."""
        if key not in self._places:
            return None
        return msgspec.json.decode(self._text_at(self._places[key]), type=_Asked).request

    @property
    def reply_count(self) -> int:
        return len(self._places) + len(self._unwritten)

    @property
    def size(self) -> int:
        """The bytes that have been read or written. Another command may have added more since."""
        return self._size

    def forget(self) -> None:
        """Free the memory that finding replies takes. None can be found after this."""
        self._places = {}

    def reply_keys(self) -> Iterator[str]:
        """In the order that they were stored."""
        return iter(self._places)

    def failures(self, key: str) -> list[Failure]:
        """A request's latest failures, back to one that was not worth another try."""
        return self._tries.get(key, [])

    def replies(self) -> Iterator[Reply]:
        yield from filter(None, (self._line_at(place).reply for place in self._places.values()))
        yield from self._unwritten.values()

    def exchanges(self) -> Iterator[tuple[Request, Reply]]:
        """Each stored reply whose request was kept, after that request."""
        for key in self._places:
            if (request := self.request(key)) and (reply := self.reply(key)):
                yield request, reply

    def outcome(self, key: str) -> Outcome:
        return self.reply(key) or self._failures.get(key, UNASKED)

    @contextmanager
    def writing(self, in_flight: int) -> Iterator[None]:
        """Raises OSError if the disk has no room for the replies of `in_flight` calls."""
        with self._path.open("ab", buffering=0) as self._file:
            try:
                self._release_held(self._file)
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
        self,
        key: str,
        reply: Reply,
        request: Request | None,
        sent: Sequence[EncodedPhoto] | None = None,
    ) -> None:
        """`sent` is None for a reply that this run did not have to ask for."""
        self._unwritten[key] = reply
        photos = None if sent is None else [_described(photo) for photo in sent]
        place = self._append({"key": key, "reply": reply, "request": request, "sent": photos})
        self._note_reply(key, reply, place)
        del self._unwritten[key]

    def _note_reply(self, key: str, reply: Reply, place: int) -> None:
        """A model's first reply stands. A strategy's outcome gives way to a later one."""
        if reply.steps is not None or key not in self._places:
            self._places[key] = place

    def add_failure(self, key: str, failure: Failure) -> None:
        self._note_failure(key, failure)
        self._append({"key": key, "failure": failure})

    def _note_failure(self, key: str, failure: Failure) -> None:
        self._failures[key] = failure
        self._tries[key] = [*self.failures(key), failure] if failure.kind == "transient" else []

    def add_receipt(self, key: str, path: str) -> None:
        self.receipts[key] = path
        self._append({"key": key, "receipt": path})

    def add_ticket(self, ticket: Ticket) -> None:
        self._note_ticket(ticket)
        self._append({"key": ticket.id, "ticket": ticket})

    def _note_ticket(self, ticket: Ticket) -> None:
        self.tickets[ticket.id] = ticket
        for key in () if ticket.closed else ticket.keys:  # They are being tried again.
            self._failures.pop(key, None)

    def _append(self, entry: dict[str, object]) -> int:
        """Returns where in the file the line starts, or will once it is no longer held."""
        line = msgspec.json.encode(entry) + b"\n"
        if self._file:
            self._write(self._file, line)
            return self._size - len(line)
        if self._held is None:
            self._held = self._files.enter_context(SpooledTemporaryFile(_HELD_IN_MEMORY))  # noqa: SIM115
        place = self._end + self._held.seek(0, os.SEEK_END)
        self._held.write(line)
        return place

    @property
    def _end(self) -> int:
        return self._size + self._torn

    def _release_held(self, file: FileIO) -> None:
        if self._held:
            self._held.seek(0)
            while lines := self._held.read(_HELD_IN_MEMORY // 16):
                self._write(file, lines)
            self._held.close()
            self._held = None

    def _write(self, file: FileIO, line: bytes) -> None:
        if self._torn:
            line = b"\n" + line
        self._torn = True
        while line:
            written = file.write(line)
            self._size, line = self._size + written, line[written:]
        self._torn = False

    @cached_property
    def _reader(self) -> IO[bytes]:
        return self._files.enter_context(self._path.open("rb"))

    def _line_at(self, place: int) -> _Line:
        return _decode_line(self._text_at(place))

    def _text_at(self, place: int) -> bytes:
        if self._held and place >= self._end:
            file, place = self._held, place - self._end
        else:
            file = self._reader
        file.seek(place)
        return file.readline()

    def _read(self) -> None:
        with self._path.open("rb") as file:
            for text in file:
                place, self._size = self._size, self._size + len(text)
                self._torn = not text.endswith(b"\n")
                try:
                    line = _decode_line(text)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # Torn by a crash. Its sample is simply still unanswered.
                if line.reply:
                    self._note_reply(line.key, line.reply, place)
                elif line.failure:
                    self._note_failure(line.key, line.failure)
                elif line.ticket:
                    self._note_ticket(line.ticket)
                elif line.receipt is not None:
                    self.receipts[line.key] = line.receipt


def _described(photo: EncodedPhoto) -> dict[str, object]:
    return {
        "sha256": hashlib.sha256(photo.data).hexdigest(),
        "media_type": photo.media_type,
        "width": photo.width,
        "height": photo.height,
        "bytes": len(photo.data),
    }
